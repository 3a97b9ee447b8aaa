// Sends the files of a sync's plan. Each is stored whole, or not at all.

import { createHash } from "node:crypto";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { Client, Params } from "../protocol/client";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { hashStart, readStart, stampOf, unlessMissing, WINDOWS } from "./local-files";

/** Unanswered writes, which keep a slow link full. */
const WINDOW = 32;

type Part = Omit<Params<"fs.write">, "path">;

/** Only files that were `listed`, and the oldest first, so that the daemon can keep their order of times for `make`. */
export async function upload(
  client: Client,
  root: string,
  listed: wire.LocalFile[],
  { sync, send }: wire.SyncPlan,
  signal: AbortSignal,
): Promise<void> {
  const timeOf = (file: wire.LocalFile) => file.modified ?? file.mtime;
  const wanted = new Set(send);
  const files = listed.filter(({ path }) => wanted.delete(path)).sort((a, b) => timeOf(a) - timeOf(b));
  const [unlisted] = wanted;
  if (unlisted) throw new Failure("internal", `the daemon asked for ${unlisted}, which is not in the project`);
  const unanswered: Promise<unknown>[] = [];
  for (const file of files) {
    const modified = client.has("file_times") ? timeOf(file) : undefined;
    for await (const part of file.link == null ? partsOf(join(root, file.path), modified) : [{ link: file.link }]) {
      signal.throwIfAborted();
      const write = client.call("fs.write", { path: file.path, sync, ...part });
      // It is awaited in its turn.
      write.catch(() => {});
      if (unanswered.push(write) > WINDOW) await unanswered.shift();
    }
  }
  await Promise.all(unanswered);
}

/** The file as long as it is now. The last part, which puts it in place, comes only if those bytes are still its start. */
async function* partsOf(path: string, modified?: number): AsyncGenerator<Part> {
  const file = await open(path).catch(unlessMissing);
  // Such as an editor's temporary file.
  if (!file) return;
  try {
    const before = await file.stat({ bigint: true });
    const [size, mode, hash] = [Number(before.size), Number(before.mode) & 0o777, createHash("sha256")];
    let [offset, held]: [number, Buffer] = [0, Buffer.alloc(0)];
    for await (const bytes of readStart(file, size)) {
      if (held.length > 0) yield { offset, base64: held.toString("base64"), more: true };
      [offset, held] = [offset + held.length, bytes];
      hash.update(bytes);
    }
    const sha256 = hash.digest("hex");
    const isUntouched = stampOf(await file.stat({ bigint: true })) === stampOf(before);
    if (offset + held.length < size || (!isUntouched && (await hashStart(file, size)) !== sha256)) {
      const hint = "try again when it is complete";
      throw new Failure("file_changed", `${path} was rewritten while it was being sent`, { hint });
    }
    yield { offset, base64: held.toString("base64"), sha256, modified, mode: WINDOWS ? undefined : mode };
  } finally {
    await file.close();
  }
}

// Sends what the daemon's plan asks for.

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import type { Client, Params } from "../protocol/client";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { hashesOf, listFiles } from "./local-files";
import type { Project } from "./project";

const PART_BYTES = 256 << 10;
/** Unanswered writes, which keep a slow link full. */
const WINDOW = 32;

type Part = Omit<Params<"fs.write">, "path">;

export async function sync(
  client: Client,
  project: Project,
  force: boolean,
  signal: AbortSignal,
): Promise<wire.Synced | { conflicts: wire.Conflict[] }> {
  const now = Date.now() * 1000;
  const { files, empty_folders } = await listFiles(project);
  let plan = await client.call("sync.begin", { project: project.wire, now, files, empty_folders, force });
  const { sync } = plan;
  let finished = false;
  try {
    if (plan.hash.length > 0) {
      plan = await client.call("sync.compare", { sync, hashes: await hashesOf(project.root, plan.hash) });
    }
    if (plan.conflicts.length > 0) return { conflicts: plan.conflicts };
    const listed = new Map(files.map((file) => [file.path, file]));
    const unanswered: Promise<unknown>[] = [];
    for (const path of plan.send) {
      const file = listed.get(path);
      if (!file) throw new Failure("internal", `the daemon asked for ${path}, which is not in the project`);
      for await (const part of file.link == null ? partsOf(join(project.root, path)) : [{ link: file.link }]) {
        signal.throwIfAborted();
        const write = client.call("fs.write", { path, sync, ...part });
        // It is awaited in its turn.
        write.catch(() => {});
        if (unanswered.push(write) > WINDOW) await unanswered.shift();
      }
    }
    await Promise.all(unanswered);
    // Finishing deletes files.
    signal.throwIfAborted();
    const synced = await client.call("sync.finish", { sync });
    finished = true;
    return synced;
  } finally {
    if (!finished) await client.call("sync.finish", { sync, abandon: true }).catch(() => {});
  }
}

async function* partsOf(file: string): AsyncGenerator<Part> {
  const mode = process.platform === "win32" ? undefined : (await stat(file)).mode & 0o777;
  const hash = createHash("sha256");
  let [offset, held]: [number, Buffer] = [0, Buffer.alloc(0)];
  for await (const bytes of createReadStream(file, { highWaterMark: PART_BYTES }) as AsyncIterable<Buffer>) {
    if (held.length > 0) yield { offset, mode, base64: held.toString("base64"), more: true };
    [offset, held] = [offset + held.length, bytes];
    hash.update(bytes);
  }
  yield { offset, mode, base64: held.toString("base64"), sha256: hash.digest("hex") };
}

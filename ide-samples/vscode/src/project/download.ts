// Brings one file from the cluster. It appears with the bytes that the cluster hashed, or not at all.

import { createHash, randomBytes } from "node:crypto";
import { mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Client } from "../protocol/client";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { ATTEMPTS, cannot } from "./local-files";

const PART_BYTES = 1 << 20;
const READS_AHEAD = 4;

/** The bytes from `start` up to `end`. They are fewer if the file has shrunk. */
export async function* readRemote(client: Client, path: string, end: number, start = 0): AsyncGenerator<Buffer> {
  const reads: Promise<wire.FilePart>[] = [];
  for (let offset = start; ;) {
    for (; offset < end && reads.length < READS_AHEAD; offset += PART_BYTES) {
      const read = client.call("fs.read", { path, offset, length: Math.min(PART_BYTES, end - offset) });
      // It is awaited in its turn.
      read.catch(() => {});
      reads.push(read);
    }
    const part = await reads.shift();
    if (!part) return;
    yield part.text == null ? Buffer.from(part.base64 ?? "", "base64") : Buffer.from(part.text);
  }
}

/**
 * Resolves to the file's hash. Of a file that grows, it gets what was there when the cluster hashed it.
 * `makeWay` runs just before `to` is replaced, and resolves to false if that is not needed after all.
 */
export async function download(
  client: Client,
  file: wire.FileInfo,
  to: string,
  signal: AbortSignal,
  makeWay?: (sha256: string) => Promise<boolean>,
): Promise<string> {
  for (let attempts = 0; attempts < ATTEMPTS; attempts++) {
    const draft = join(dirname(to), `.rmproxy-part-${randomBytes(8).toString("hex")}`);
    try {
      await mkdir(dirname(to), { recursive: true });
      const sha256 = await receive(client, attempts === 0 ? file : { ...file, size: 0 }, draft, signal);
      if (!sha256) continue;
      signal.throwIfAborted();
      if (!makeWay || (await makeWay(sha256))) await rename(draft, to);
      return sha256;
    } catch (error) {
      throw cannot("write", to, error);
    } finally {
      await rm(draft, { force: true }).catch(() => {});
    }
  }
  const hint = "try again when it is complete";
  throw new Failure("file_changed", `${file.path} is being rewritten on the cluster, and never arrived whole`, {
    hint,
  });
}

/**
 * Writes the draft, and resolves to its hash if length and hash are the cluster's.
 * The first `size` bytes do not wait for that hash, which can take minutes.
 */
async function receive(
  client: Client,
  { path, size, mode }: wire.FileInfo,
  draft: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const file = await open(draft, "wx", (mode & 0o777) | 0o600);
  const hashing = client.call("fs.stat", { path, sha256: true });
  // It is awaited in its turn.
  hashing.catch(() => {});
  const hash = createHash("sha256");
  async function* hashed(end: number, start: number): AsyncGenerator<Buffer> {
    for await (const bytes of readRemote(client, path, end, start)) {
      hash.update(bytes);
      yield bytes;
    }
  }
  try {
    await writeFile(file, hashed(size, 0), { signal });
    const there = await hashing;
    await writeFile(file, hashed(there.size, size), { signal });
    // One sync for a large file costs little; one for each of many small files would.
    if (there.size > PART_BYTES) await file.datasync();
    const sha256 = hash.digest("hex");
    return (await file.stat()).size === there.size && sha256 === there.sha256 ? sha256 : undefined;
  } finally {
    // NFS reports a full quota only now.
    await file.close();
  }
}

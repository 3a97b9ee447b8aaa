// A project's files on this machine: where they are, and what they hold.

import { createHash } from "node:crypto";
import type { BigIntStats } from "node:fs";
import { lstat, open, readlink, type FileHandle } from "node:fs/promises";
import { constants } from "node:os";
import { join } from "node:path";
import { Failure } from "../protocol/failure";

export const WINDOWS = process.platform === "win32";
/** The names that are never sent or fetched. In any case, as on a Mac. Windows also drops dots and spaces at the end. */
export const OWN_NAME = /^(\.git|\.rmproxy|\.rmproxy\.yaml|\.rmproxy-part-.*)[. ]*$/is;
/** How often a transfer is tried while files change under it. */
export const ATTEMPTS = 4;
const PART_BYTES = 256 << 10;
const HASHED_AT_ONCE = 8;

/** A path's content at one moment. */
export interface Snapshot {
  /** As the protocol's `hashes` has it. */
  hash: string | null;
  /** From before the file was read. */
  stamp: string;
}

export const ABSENT: Snapshot = { hash: null, stamp: "" };

export function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code === "ENOENT" || error.code === "ENOTDIR") return undefined;
  throw error;
}

/** An error of this machine's file system as "cannot `action` `path`". Any other error stays as it is. */
export function cannot(action: string, path: string, error: unknown): unknown {
  const { errno, code, message } = error as NodeJS.ErrnoException;
  if (errno === undefined) return error;
  // Node.js 20 has no name for this one.
  const isOverQuota = errno === -constants.errno.EDQUOT;
  const hint = "the disk or your quota is full: free some space, then try again";
  const cause = isOverQuota ? "disk quota exceeded" : message.replace(/^\w+: ([^,]*),.*/s, "$1");
  return new Failure("storage", `cannot ${action} ${path}: ${cause}`, isOverQuota || code === "ENOSPC" ? { hint } : {});
}

/** What is at `path`, without following a link. */
export function look(path: string): Promise<BigIntStats | undefined> {
  return lstat(path, { bigint: true }).catch(unlessMissing);
}

/** A text that changes when the file does. */
export function stampOf(found?: BigIntStats): string {
  return found ? [found.ino, found.size, found.mtimeNs, found.ctimeNs].join() : ABSENT.stamp;
}

/** Where a path that the daemon named is, if that is inside the project and reached through no link. */
export async function inside(root: string, path: string): Promise<string> {
  const parts = path.split("/");
  const isOdd = (part: string) => /^\.{0,2}$|\0/.test(part) || (WINDOWS && /[\\:]|[. ]$/.test(part));
  if (parts.some((part) => isOdd(part) || OWN_NAME.test(part))) {
    throw new Failure("storage", `${JSON.stringify(path)} is not a path inside the project`);
  }
  for (let depth = 1; depth < parts.length; depth++) {
    const folder = join(root, ...parts.slice(0, depth));
    if ((await lstat(folder).catch(unlessMissing))?.isSymbolicLink()) {
      throw new Failure("storage", `${path} lies behind the symbolic link ${folder}`, { hint: "make that a folder" });
    }
  }
  return join(root, ...parts);
}

/** The first `size` bytes of a file, in parts. They are fewer if it has shrunk. */
export async function* readStart(file: FileHandle, size: number): AsyncGenerator<Buffer> {
  for (let offset = 0; offset < size;) {
    const bytes = Buffer.allocUnsafe(Math.min(PART_BYTES, size - offset));
    const { bytesRead } = await file.read(bytes, 0, bytes.length, offset);
    if (bytesRead === 0) return;
    offset += bytesRead;
    yield bytes.subarray(0, bytesRead);
  }
}

export async function hashStart(file: FileHandle, size: number): Promise<string> {
  const hash = createHash("sha256");
  for await (const bytes of readStart(file, size)) hash.update(bytes);
  return hash.digest("hex");
}

/** A file that grows is hashed up to the size that it has now. */
export async function snapshot(path: string): Promise<Snapshot> {
  const found = await look(path);
  const stamp = stampOf(found);
  if (found?.isSymbolicLink()) return { hash: `link:${await readlink(path)}`, stamp };
  if (!found?.isFile()) return { hash: null, stamp };
  const file = await open(path).catch(unlessMissing);
  return file ? { hash: await hashStart(file, Number(found.size)).finally(() => file.close()), stamp } : ABSENT;
}

/** The snapshots of paths that the daemon named. One that `inside` refuses, as behind a link, gets `unreachable`. */
export async function snapshots(
  root: string,
  paths: string[],
  unreachable: Snapshot,
  signal: AbortSignal,
): Promise<Map<string, Snapshot>> {
  const [taken, waiting] = [new Map<string, Snapshot>(), paths.values()];
  async function work(): Promise<void> {
    for (const path of waiting) {
      signal.throwIfAborted();
      const file = await inside(root, path).catch(() => undefined);
      taken.set(path, file ? await snapshot(file) : unreachable);
    }
  }
  await Promise.all(Array.from({ length: HASHED_AT_ONCE }, work));
  return taken;
}

export function hashesOf(taken: Map<string, Snapshot>): Record<string, string | null> {
  return Object.fromEntries([...taken].map(([path, { hash }]) => [path, hash]));
}

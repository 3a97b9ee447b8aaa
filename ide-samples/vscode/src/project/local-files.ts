// A project's files on this machine.

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { lstat, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { gitignoreIn, isIgnored, outerRules, rules, type Rules } from "./ignoring";
import type { ProjectFile } from "./project";

const WINDOWS = process.platform === "win32";
/** In any case, as on a Mac. Windows also drops dots and spaces at the end. */
const OWN_NAME = /^(\.git|\.rmproxy|\.rmproxy\.yaml|\.rmproxy-part-.*)[. ]*$/is;

export function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code === "ENOENT" || error.code === "ENOTDIR") return undefined;
  throw error;
}

export async function listFiles({
  root,
  exclude,
}: ProjectFile): Promise<{ files: wire.LocalFile[]; empty_folders: string[] }> {
  const files: wire.LocalFile[] = [];
  const emptyFolders: string[] = [];
  const excluded = rules(exclude);

  async function add(path: string): Promise<void> {
    const stat = await lstat(join(root, path), { bigint: true }).catch(unlessMissing);
    if (!stat?.isFile() && !stat?.isSymbolicLink()) return;
    const mtime = Number((stat.mtimeNs > stat.ctimeNs ? stat.mtimeNs : stat.ctimeNs) / 1000n);
    const file = { path, size: Number(stat.size), mtime };
    if (stat.isSymbolicLink()) files.push({ ...file, link: await readlink(join(root, path)) });
    else files.push(stat.mode & 0o100n && !WINDOWS ? { ...file, executable: true } : file);
  }

  async function walk(base: string, above: Rules[]): Promise<void> {
    const entries = await readdir(join(root, base), { withFileTypes: true });
    const hasRules = entries.some((entry) => entry.name === ".gitignore" && entry.isFile());
    const layers = hasRules
      ? [await gitignoreIn(join(root, base), (path) => path.slice(base.length)), ...above]
      : above;
    const paths = entries
      .filter((entry) => !OWN_NAME.test(entry.name))
      .map((entry) => base + entry.name + (entry.isDirectory() ? "/" : ""))
      .filter((path) => !isIgnored([excluded, ...layers], path));
    if (base && paths.length === 0) emptyFolders.push(base.slice(0, -1));
    await Promise.all(paths.map((path) => (path.endsWith("/") ? walk(path, layers) : add(path))));
  }

  await walk("", await outerRules(root));
  return { files, empty_folders: emptyFolders };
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

/** As the protocol's `hashes` has it. */
export async function hashOf(file: string): Promise<string | null> {
  const stat = await lstat(file).catch(unlessMissing);
  if (stat?.isSymbolicLink()) return `link:${await readlink(file)}`;
  if (!stat?.isFile()) return null;
  const hash = createHash("sha256");
  await pipeline(createReadStream(file), hash);
  return hash.digest("hex");
}

export async function hashesOf(root: string, paths: string[]): Promise<Record<string, string | null>> {
  const entries: [string, string | null][] = [];
  for (const path of paths) {
    // Behind a link, the project has no such file.
    const file = await inside(root, path).catch(() => undefined);
    entries.push([path, file ? await hashOf(file) : null]);
  }
  return Object.fromEntries(entries);
}

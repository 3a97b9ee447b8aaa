// Lists the files that a sync is about.

import { readdir, readFile, readlink } from "node:fs/promises";
import { basename, join } from "node:path";
import type * as wire from "../protocol/generated";
import { gitignoreIn, isIgnored, outerRules, rules, within, type Rules } from "./ignoring";
import { look, OWN_NAME, WINDOWS } from "./local-files";
import type { ProjectFile } from "./project";

/** Each file that is being looked at costs some kilobytes, which a large project must not pay for all at once. */
const LOOKED_AT_ONCE = 64;

/** The start of the .gitignore that comes with a frozen run's results. */
const RESULTS_MARK = "# Results of the frozen run ";

export interface Listing {
  files: wire.LocalFile[];
  emptyFolders: string[];
  /** The folders that were left out because they work only on this machine. */
  localOnly: string[];
}

/** `needed` are folders that the cluster is to have also if they are ignored. */
export async function listFiles({ root, exclude }: ProjectFile, needed: string[] = []): Promise<Listing> {
  const listing: Listing = { files: [], emptyFolders: [], localOnly: [] };

  /** Resolves to whether the file was listed. */
  async function add(path: string): Promise<boolean> {
    const stat = await look(join(root, path));
    if (!stat?.isFile() && !stat?.isSymbolicLink()) return false;
    const [modified, changed] = [Number(stat.mtimeNs / 1000n), Number(stat.ctimeNs / 1000n)];
    const file: wire.LocalFile = { path, size: Number(stat.size), mtime: Math.max(modified, changed) };
    if (modified < changed) file.modified = modified;
    if (stat.isSymbolicLink()) file.link = await readlink(join(root, path));
    else if (stat.mode & 0o100n && !WINDOWS) file.executable = true;
    listing.files.push(file);
    return true;
  }

  /** Resolves to whether the folder was listed. `base` ends with a slash, and `above` starts with `exclude`. */
  async function walk(base: string, above: Rules[]): Promise<boolean> {
    const entries = await readdir(join(root, base), { withFileTypes: true });
    const names = entries.map(({ name }) => name);
    // It counts as listed, or a `runs` with only results would be made on the cluster.
    if (/^runs\/[^/]+\/$/.test(base) && (await hasResults(join(root, base)))) return true;
    if (base && isIgnored(above, base) === undefined && worksOnlyHere(basename(base), names)) {
      listing.localOnly.push(base.slice(0, -1));
      return false;
    }
    const layers = within(above, base);
    if (entries.some((entry) => entry.name === ".gitignore" && entry.isFile())) {
      layers.splice(1, 0, await gitignoreIn(join(root, base), (path) => path.slice(base.length)));
    }
    const paths = entries
      .filter((entry) => !OWN_NAME.test(entry.name))
      .map((entry) => base + entry.name + (entry.isDirectory() ? "/" : ""));
    for (const folder of needed.filter((folder) => folder.startsWith(base))) {
      const next = base + folder.slice(base.length).replace(/\/.*/s, "");
      if (isIgnored(layers, paths.includes(next) ? next : `${next}/`)) listing.emptyFolders.push(folder);
    }
    const wanted = paths.filter((path) => !isIgnored(layers, path));
    const files = wanted.filter((path) => !path.endsWith("/"));
    const listed: boolean[] = [];
    while (files.length > 0) listed.push(...(await Promise.all(files.splice(-LOOKED_AT_ONCE).map(add))));
    for (const folder of wanted.filter((path) => path.endsWith("/"))) listed.push(await walk(folder, layers));
    if (base && !listed.includes(true)) listing.emptyFolders.push(base.slice(0, -1));
    return true;
  }

  await walk("", [rules(exclude), ...(await outerRules(root))]);
  listing.localOnly.sort();
  return listing;
}

async function hasResults(folder: string): Promise<boolean> {
  return (await readFile(join(folder, ".gitignore"), "utf8").catch(() => "")).startsWith(RESULTS_MARK);
}

/** Whether a folder has programs or absolute paths of this machine in it, and would break its like on the cluster. */
function worksOnlyHere(name: string, entries: string[]): boolean {
  return (
    ["node_modules", ".snakemake", ".nextflow", ".pixi"].includes(name) ||
    entries.includes("pyvenv.cfg") ||
    entries.includes("conda-meta") ||
    (entries.includes("CMakeCache.txt") && !entries.includes("CMakeLists.txt"))
  );
}

// Asks git for a project's commit and uncommitted changes. A `.git` is never synced, so only a client can.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Git } from "../protocol/generated";
import { rules } from "./ignoring";
import type { ProjectFile } from "./project";

/** A submit waits so long for a slow repository, and then records what is known. */
const PATIENCE_MS = 2000;
const MAX_PATCH_BYTES = 256 << 10;
const MAX_PATHS = 200;
/** No setting of the user's may change the format, or run another program. */
const OPTIONS = ["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"];
const DIFF = "diff --relative --no-color --no-ext-diff --no-textconv --no-renames --src-prefix=a/ --dst-prefix=b/ HEAD";

/** Undefined without git, a repository or a commit. What the project excludes from a sync is left out here too. */
export async function gitState({ root, exclude }: ProjectFile): Promise<Git | undefined> {
  // On a Mac without the developer tools, running git opens a dialog.
  if (!isInRepository(root)) return undefined;
  const signal = AbortSignal.timeout(PATIENCE_MS);
  let truncated = false;
  const git = (words: string, ...paths: string[]) => printed(root, [...words.split(" "), ...paths], signal);
  const [head, tracked] = await Promise.all([git("rev-parse HEAD --abbrev-ref HEAD"), git("ls-files -z")]);
  // If the repository ignores the whole folder, its commit says nothing about the files.
  if (!head.isWhole || !tracked.text) return undefined;
  const [commit, branch] = head.text.trim().split("\n");

  const excluded = rules(exclude).patterns;
  const list = async (words: string): Promise<string[]> => {
    const { text, isWhole } = await git(words);
    const paths = text.split("\0").filter((path) => path && !excluded.ignores(path));
    truncated ||= !isWhole || paths.length > MAX_PATHS;
    return paths.slice(0, MAX_PATHS);
  };
  const [changed, untracked] = await Promise.all([
    list(`${DIFF} --name-only -z -- .`),
    list("ls-files --others --exclude-standard --directory --no-empty-directory -z"),
  ]);
  const patch = changed.length > 0 ? await git(`${DIFF} --`, ...changed) : { text: "", isWhole: true };
  truncated ||= !patch.isWhole;
  return { commit, branch: branch === "HEAD" ? undefined : branch, changed, untracked, patch: patch.text, truncated };
}

function isInRepository(folder: string): boolean {
  return existsSync(join(folder, ".git")) || (dirname(folder) !== folder && isInRepository(dirname(folder)));
}

/** What git prints. If it fails, is too slow or prints too much, the whole lines or names of its start. */
function printed(cwd: string, args: string[], signal: AbortSignal): Promise<{ text: string; isWhole: boolean }> {
  return new Promise((resolve) => {
    const options = { cwd, signal, maxBuffer: MAX_PATCH_BYTES, encoding: "buffer", windowsHide: true } as const;
    execFile("git", [...OPTIONS, ...args], options, (error, stdout) => {
      // Decoding makes three bytes of each that is not UTF-8.
      const bytes = Buffer.from(stdout.toString());
      const isWhole = !error && bytes.length <= MAX_PATCH_BYTES;
      const start = bytes.subarray(0, MAX_PATCH_BYTES);
      const end = isWhole ? bytes.length : Math.max(start.lastIndexOf("\n"), start.lastIndexOf(0)) + 1;
      resolve({ text: bytes.toString("utf8", 0, end), isWhole });
    });
  });
}

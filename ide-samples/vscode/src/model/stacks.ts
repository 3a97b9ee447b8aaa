// A job's merged stacks, as the rows of a tree.

import { join, posix } from "node:path";
import { remoteRoot, type ProjectFile } from "../project/project";
import { describe, Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Host } from "./host";
import type { Look } from "./job-rows";
import { reference } from "./job-table";
import { plural } from "./wording";

/** The pause between the two looks that tell a stuck rank from a busy one. */
const INTERVAL_SECONDS = 0.5;
/** More groups than these start folded. */
const MOST_UNFOLDED = 6;

const ACTIVITIES: Record<wire.Activity, string> = {
  busy: "busy",
  waiting: "stuck? polling",
  blocked: "stuck? asleep",
  stopped: "stopped",
  starved: "got no CPU",
};

/** A line of a source file, which is `local` if the project has it. */
export interface Source {
  remote: string;
  local?: string;
  line: number;
}

export interface StackRow extends Look {
  tooltip?: string;
  source?: Source;
  children?: StackRow[];
}

export async function readStacks(host: Host, job: wire.Job, project?: ProjectFile): Promise<StackRow[]> {
  const [stacks, folder] = await Promise.all([
    host.link.call("job.stacks", { ...reference(job), interval_seconds: INTERVAL_SECONDS }),
    project && host.link.call("fs.stat", { path: remoteRoot(project) }).catch(() => undefined),
  ]);
  const roots = [folder?.path, folder?.real_path].filter((root) => typeof root === "string");
  return stackRows(stacks, (file) => project && localFile(project.root, roots, file));
}

/** `roots` are the project's remote folder, with and without symbolic links. A frozen run's copy counts as that too. */
export function localFile(local: string, roots: string[], file: string): string | undefined {
  const path = posix.normalize(file);
  for (const root of roots.filter((root) => path.startsWith(root))) {
    const below = /^(?:(?:\.runs|\/\.rmproxy\/runs)\/[^/]+)?\/([^\\]+)$/.exec(path.slice(root.length))?.[1];
    if (below) return join(local, below);
  }
  return undefined;
}

export function stackRows(
  { groups, unread = [] }: wire.Stacks,
  find: (file: string) => string | undefined,
): StackRow[] {
  const frameRow = ({ function: name, file, line, library }: wire.Frame): StackRow => {
    if (!file?.startsWith("/"))
      return { label: name, description: library ?? undefined, icon: ["library", "disabledForeground"] };
    const source = { remote: file, local: find(file), line: line ?? 1 };
    const description = posix.basename(file) + (line ? `:${line}` : "");
    return { label: name, description, icon: ["file-code"], tooltip: `${name}\n${source.local ?? file}`, source };
  };
  const largest = count(groups[0]?.ranks ?? "");
  const groupRow = ({ run, ranks, frames, activities = [], threads = [], host, pid }: wire.Group): StackRow => {
    const doing = activities.map(
      (it) => (it.ranks === ranks ? "" : `${it.ranks}: `) + (ACTIVITIES[it.activity] ?? it.activity),
    );
    const others = threads.map((it): StackRow => {
      const description = it.ranks === ranks ? undefined : `of ${named(it.ranks)}`;
      return { label: `+ ${plural(it.count, "thread")}`, description, folded: true, children: it.frames.map(frameRow) };
    });
    return {
      label: (run ? `run ${run}, ` : "") + named(ranks),
      description: [frames[0]?.function, ...doing, host].filter(Boolean).join(" · "),
      icon: 2 * count(ranks) <= largest ? ["warning", "list.warningForeground"] : ["layers"],
      tooltip: [named(ranks), pid && `pid ${pid}`, host && `on ${host}`].filter(Boolean).join(" "),
      folded: groups.length > MOST_UNFOLDED,
      children: [...frames.map(frameRow), ...others],
    };
  };
  const unreadRow = ({ ranks, reason, hint }: wire.Unread): StackRow => ({
    label: ranks ? named(ranks) : "Not read",
    description: reason,
    icon: ["error", "list.errorForeground"],
    tooltip: describe(new Failure("internal", reason, { hint })),
  });
  return [...groups.map(groupRow), ...unread.map(unreadRow)];
}

/** `rank 2` or `ranks 0-1,3`. */
export function named(ranks: string): string {
  return `${/[-,]/.test(ranks) ? "ranks" : "rank"} ${ranks}`;
}

function count(ranks: string): number {
  const ranges = ranks.split(",").map((range) => range.split("-").map(Number));
  return ranges.reduce((sum, [first = 0, last = first]) => sum + last - first + 1, 0);
}

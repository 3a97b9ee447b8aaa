// From a spec to a finished job: sync, build, submit and watch.

import { createHash } from "node:crypto";
import { basename, posix, resolve } from "node:path";
import { LOCAL } from "../link/route";
import { gitState } from "../project/git";
import { snapshot } from "../project/local-files";
import { outputFolders } from "../project/output-folders";
import { isAnchored, relativeFolder, remoteRoot, reopenProject, type Project } from "../project/project";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { followFile, followOutput, followState, readFeed, sharedFiles, type Wanted } from "./follow";
import { targetName, type Host, type Target } from "./host";
import { inKeptNodes } from "./kept";
import type { Operator } from "./operator";
import type { Screen } from "./screen";
import { syncAnd, warn } from "./transfers";
import { summary } from "./wording";

export interface Run {
  target: Target;
  spec: wire.Spec;
  /** The local folder that the spec's relative paths start from. */
  folder?: string;
  project?: Project;
  /** The file that the spec was read from, named from `folder`, and the fields that were given beside it. */
  file?: string;
  flags?: wire.Spec | null;
  /** The hash of that file's text. */
  sha256?: string;
  /** Submit it whatever the linter says. */
  noLint?: true;
  /** Run it in the project's remote folder itself, also if the project has frozen runs. */
  unfrozen?: true;
  /** The allocation to run in. By default the cluster's kept nodes, or else the queue. */
  within?: string;
  /** The job that this one repeats with today's code. */
  repeats?: Pick<wire.Methods["job.resubmit"]["params"], "cluster" | "job" | "changes" | "failed_only" | "force">;
}

/** `root` is the project's folder on the host. */
export function placed({ target, spec, folder, project }: Run, root?: string): wire.Spec {
  const local = target.host.name === LOCAL ? folder : undefined;
  const base = project && root ? posix.join(root, relativeFolder(project, folder)) : local;
  if (!base || isAnchored(spec.cwd ?? "")) return spec;
  return { ...spec, cwd: posix.join(base, spec.cwd ?? "") };
}

/** Where the job runs, and whether this folder's files are there. */
export function whereabouts({ target, project, folder }: Run): string {
  if (project) return `Run first syncs ${basename(project.root)} with ${project.remote}.`;
  if (target.host.name === LOCAL) return `Paths start from ${folder ?? "your home"}.`;
  return `Paths start from your home on ${target.host.name}. Only a folder with a project file is copied there.`;
}

export async function preview(run: Run): Promise<wire.Preview> {
  const spec = placed(run, run.project && remoteRoot(await reopenProject(run.project)));
  return run.target.host.link.insist("job.preview", { cluster: run.target.cluster, spec });
}

/** The daemon decides which of the overrides apply. */
function layers(spec: wire.Spec): (wire.Spec | wire.Overrides)[] {
  return [spec, ...Object.values(spec.clusters ?? {})];
}

async function build({ target, project }: Run, spec: wire.Spec, operator: Operator): Promise<void> {
  const { screen, signal } = operator;
  const params = { cluster: target.cluster, spec, project: project?.wire };
  const end = await target.host.link.persist((client) => {
    screen.say("Building");
    return readFeed(client, "build.subscribe", params, signal, (item) => {
      if (item.type === "output") screen.print("stdout", item.text);
      if (item.type === "warning") warn(screen, [item.diagnostic]);
      return item.type === "end" ? item : undefined;
    });
  }, signal);
  operator.built(end);
  if (end.error) throw Failure.from(end.error);
}

/** Syncs, builds and submits. */
export function start(run: Run, operator: Operator): Promise<wire.Job> {
  const { host } = run.target;
  if (run.project) {
    return syncAnd(host, run.project, operator, {
      needed: (project) => outputFolders(project, run.spec, run.folder),
      settled: (paths) => checkStillRead(run, paths),
      next(project, { root, kept }) {
        if (kept.length > 0) operator.screen.say("To compare them and keep either side, use Sync the Project.");
        return buildAndSubmit({ ...run, project }, operator, root);
      },
    });
  }
  operator.screen.say(whereabouts(run));
  if (hasOutputs(run.spec) && host.name !== LOCAL)
    operator.screen.say("Outputs are fetched only in a project.", "warning");
  return buildAndSubmit(run, operator);
}

/** Fails if the run's own file or table is among `paths`, and is no longer as the run has read it. */
async function checkStillRead({ project, folder = "", file, sha256, spec }: Run, paths: string[]): Promise<void> {
  const table = spec.parameters_text == null ? undefined : hashOf(spec.parameters_text);
  for (const [name, hash] of [
    [file, sha256],
    [spec.parameters, table],
  ]) {
    if (!project || !name || !hash || !paths.includes(relativeFolder(project, resolve(folder, name)))) continue;
    if ((await snapshot(resolve(folder, name))).hash === hash) continue;
    throw new Failure("file_changed", `${name} has changed since this run read it`, { hint: "submit it again" });
  }
}

/** `root` is the project's folder on the host. */
async function buildAndSubmit(run: Run, operator: Operator, root?: string): Promise<wire.Job> {
  const { target, project, repeats, noLint: no_lint } = run;
  const { host } = target;
  // Naming `local` tells the daemon that the user chose it, which is not so where it is merely the default.
  const known = host.cluster(target.cluster);
  const cluster = known?.default && known.scheduler === "local" ? undefined : target.cluster;
  const { screen, signal, sending } = operator;
  // Before the build, during which the user goes on editing.
  const origin = (await host.link.has("records", signal)) ? await originOf(run) : undefined;
  const spec = placed(run, root);
  if (root && spec.cwd?.startsWith(`${root}/`)) await host.link.insist("fs.mkdir", { path: spec.cwd }, signal);
  if (layers(spec).some((layer) => layer.build)) await build(run, spec, operator);
  signal.throwIfAborted();
  screen.say(`Submitting to ${targetName(target)}`);
  const freeze = project?.frozen && !run.unfrozen ? { project: project.wire, ...project.frozen } : undefined;
  const job = await (repeats
    ? host.resubmit({ ...repeats, code: "latest", spec, freeze, origin, no_lint }, sending)
    : inKeptNodes(run, operator, (within) =>
        host.submit({ cluster, spec, built: true, freeze, origin, no_lint, in: within }, signal, sending),
      ));
  warn(screen, job.diagnostics);
  return job;
}

/** What lets a later resubmit find today's spec, and the job say what it ran. */
async function originOf({ project, folder, file, flags, sha256 }: Run): Promise<wire.Origin | undefined> {
  // The daemon adds the changes of a resubmit to the flags, if there are any.
  const source = file ? { file, sha256, flags: flags ?? {} } : undefined;
  if (!project) return source && folder ? { folder, ...source } : undefined;
  const own = { ...project.wire, reservation: undefined };
  return { project: own, folder: relativeFolder(project, folder), ...source, git: await gitState(project) };
}

export function hashOf(text: string | Buffer): string {
  return createHash("sha256").update(text).digest("hex");
}

/** Shows the job's states and output until it ends. */
export async function watch(host: Host, job: wire.Job, screen: Screen, wanted: Wanted): Promise<wire.Job> {
  let said = "";
  const tell = (now: wire.Job): void => {
    if (summary(now) !== said) screen.say((said = summary(now)));
  };
  let wasLost = false;
  const tellLink = (): void => {
    const lost = host.link.state === "reconnecting";
    if (lost && !wasLost) screen.say(`The connection to ${host.name} was lost. Reconnecting…`, "warning");
    if (wasLost && host.link.state === "connected") screen.say("Connected again");
    wasLost = lost;
  };
  const over = new AbortController();
  const signal = AbortSignal.any([wanted.signal, over.signal]);
  host.link.on("state", tellLink);
  try {
    const [ended] = await Promise.all([
      followState(host.link, job, signal, tell),
      job.array ? undefined : followOutput(host.link, job, screen, { ...wanted, signal }),
      ...sharedFiles(job).map(([stream, path]) =>
        followFile(host.link, job, path, screen, { ...wanted, signal }, stream),
      ),
    ]);
    screen.say(summary(ended), ended.state === "completed" ? "good" : "error");
    return ended;
  } finally {
    over.abort();
    host.link.off("state", tellLink);
  }
}

/** Whether the run has anything to fetch. */
export function hasResults({ project, spec, unfrozen }: Run): boolean {
  return (project?.frozen !== undefined && !unfrozen) || hasOutputs(spec);
}

function hasOutputs(spec: wire.Spec): boolean {
  return layers(spec).some((layer) => layer.outputs?.length);
}

/** What a task that ran the job ends with. */
export function exitCode(job: wire.Job): number {
  return job.state === "completed" ? 0 : job.exit_code || 1;
}

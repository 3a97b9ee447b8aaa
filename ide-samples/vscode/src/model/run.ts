// From a spec to a finished job: sync, build, submit and watch.

import { basename, posix } from "node:path";
import { LOCAL } from "../link/route";
import { outputFolders } from "../project/output-folders";
import { isAnchored, relativeFolder, remoteRoot, type Project } from "../project/project";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { followFile, followOutput, followState, readFeed, sharedFiles, type Wanted } from "./follow";
import { targetName, type Host, type Target } from "./host";
import type { Operator } from "./operator";
import { reserved } from "./reservation";
import type { Screen } from "./screen";
import { syncProject, warn } from "./transfers";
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
  /** The job that this one repeats with today's code. */
  repeats?: Pick<wire.Methods["job.resubmit"]["params"], "cluster" | "job" | "changes" | "failed_only">;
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
  const spec = placed(run, run.project && remoteRoot(run.project));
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

export function start(run: Run, operator: Operator): Promise<wire.Job> {
  if (!run.project) return syncBuildAndSubmit(run, operator);
  return reserved(run.target.host, run.project, operator, (project) =>
    syncBuildAndSubmit({ ...run, project }, operator),
  );
}

async function syncBuildAndSubmit(run: Run, operator: Operator): Promise<wire.Job> {
  const { target, project } = run;
  const { host } = target;
  // Naming `local` tells the daemon that the user chose it, which is not so where it is merely the default.
  const known = host.cluster(target.cluster);
  const cluster = known?.default && known.scheduler === "local" ? undefined : target.cluster;
  const { screen, signal } = operator;
  if (!project) screen.say(whereabouts(run));
  if (!project && hasOutputs(run.spec) && host.name !== LOCAL)
    screen.say("Outputs are fetched only in a project.", "warning");
  const root = project && (await syncProject(host, project, operator, outputFolders(project, run.spec, run.folder)));
  const spec = placed(run, root);
  if (root && spec.cwd?.startsWith(`${root}/`)) await host.link.insist("fs.mkdir", { path: spec.cwd }, signal);
  if (layers(spec).some((layer) => layer.build)) await build(run, spec, operator);
  signal.throwIfAborted();
  screen.say(`Submitting to ${targetName(target)}`);
  const freeze = project?.frozen && { project: project.wire, ...project.frozen };
  const origin = (await host.link.has("records", signal)) ? originOf(run) : undefined;
  const send = (no_lint?: true) =>
    run.repeats
      ? host.resubmit({ ...run.repeats, code: "latest", spec: run.file ? spec : undefined, freeze, origin, no_lint })
      : host.submit({ cluster, spec, built: true, freeze, origin, no_lint }, signal);
  const job = await send().catch(async (error: unknown) => {
    const findings = error instanceof Failure ? error.data.diagnostics : undefined;
    const errors = findings?.filter(({ severity }) => severity === "error").map(({ message }) => message);
    if (!errors?.length || !(await operator.overrule("This job has mistakes.", errors, "Submit Anyway"))) throw error;
    return send(true);
  });
  warn(screen, job.diagnostics);
  return job;
}

/** What lets a later resubmit find today's spec. */
function originOf({ project, folder, file, flags }: Run): wire.Origin | undefined {
  if (!project) return undefined;
  return { project: { ...project.wire, reservation: undefined }, folder: relativeFolder(project, folder), file, flags };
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
export function hasResults({ project, spec }: Run): boolean {
  return project?.frozen !== undefined || hasOutputs(spec);
}

function hasOutputs(spec: wire.Spec): boolean {
  return layers(spec).some((layer) => layer.outputs?.length);
}

/** What a task that ran the job ends with. */
export function exitCode(job: wire.Job): number {
  return job.state === "completed" ? 0 : job.exit_code || 1;
}

// From a spec to a finished job: sync, build, submit, watch and fetch.

import { basename, posix } from "node:path";
import { LOCAL } from "../link/route";
import { fetchOutputs } from "../project/fetch";
import { relativeFolder, type Project } from "../project/project";
import { sync } from "../project/sync";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { followFile, followOutput, followState, readFeed, sharedFiles, type Wanted } from "./follow";
import { targetName, type Host, type Target } from "./host";
import type { Screen } from "./screen";
import { plural, summary } from "./wording";

export interface Run {
  target: Target;
  spec: wire.Spec;
  /** The local folder that the spec's relative paths start from. */
  folder?: string;
  project?: Project;
}

/** What a run needs from the editor. */
export interface Operator {
  screen: Screen;
  signal: AbortSignal;
  /** Asks whether to go on in spite of `reasons`. */
  overrule(question: string, reasons: string[], action: string): Promise<boolean>;
  built(diagnostics: wire.BuildDiagnostic[]): void;
}

/** `root` is the project's folder on the host. */
export function placed({ target, spec, folder, project }: Run, root?: string): wire.Spec {
  const local = target.host.name === LOCAL ? folder : undefined;
  const base = project && root ? posix.join(root, relativeFolder(project, folder)) : local;
  if (!base || /^(\/|~$|~\/)/.test(spec.cwd ?? "")) return spec;
  return { ...spec, cwd: posix.join(base, spec.cwd ?? "") };
}

/** Where the job runs, and whether this folder's files are there. */
export function whereabouts({ target, project, folder }: Run): string {
  if (project) return `Run first syncs ${basename(project.root)} with ${project.remote}.`;
  if (target.host.name === LOCAL) return `Paths start from ${folder ?? "your home"}.`;
  return `Paths start from your home on ${target.host.name}. Only a folder with a project file is copied there.`;
}

export async function preview(run: Run): Promise<wire.Preview> {
  const remote = run.project?.wire.remote;
  const spec = placed(run, remote && (/^[/~]/.test(remote) ? remote : `~/${remote}`));
  return run.target.host.link.insist("job.preview", { cluster: run.target.cluster, spec });
}

/** The daemon decides which of the overrides apply. */
function layers(spec: wire.Spec): (wire.Spec | wire.Overrides)[] {
  return [spec, ...Object.values(spec.clusters ?? {})];
}

function reasons(conflicts: wire.Conflict[]): string[] {
  return conflicts.map(({ path, reason }) => `${path}: ${reason}`);
}

/** Resolves to the project's folder on the host. */
export async function syncProject(host: Host, project: Project, operator: Operator): Promise<string> {
  const { screen, signal } = operator;
  screen.say(`Syncing with ${host.name}:${project.wire.remote}`);
  for (let force = false; ; force = true) {
    const result = await host.link.persist((client) => sync(client, project, force, signal), signal);
    if (!("conflicts" in result)) {
      const deleted = result.deleted ? `, deleted ${result.deleted}` : "";
      screen.say(result.sent || deleted ? `Sent ${plural(result.sent, "file")}${deleted}` : "Nothing has changed");
      return result.root;
    }
    const found = reasons(result.conflicts);
    screen.say(found.join("\n"), "warning");
    if (force || !(await operator.overrule(`Replace the changes made on ${host.name}?`, found, "Replace"))) {
      throw new Failure("file_changed", "the sync has conflicts, and changed nothing");
    }
  }
}

async function build({ target, project }: Run, spec: wire.Spec, operator: Operator): Promise<void> {
  const { screen, signal } = operator;
  const params = { cluster: target.cluster, spec, project: project?.wire };
  const end = await target.host.link.persist((client) => {
    screen.say("Building");
    return readFeed(client, "build.subscribe", params, signal, (item) => {
      if (item.type === "output") screen.print("stdout", item.text);
      return item.type === "end" ? item : undefined;
    });
  }, signal);
  operator.built(end.diagnostics);
  if (end.error) throw Failure.from(end.error);
}

export async function start(run: Run, operator: Operator): Promise<wire.Job> {
  const { target, project } = run;
  const { host, cluster } = target;
  const { screen, signal } = operator;
  if (!project) screen.say(whereabouts(run));
  if (!project && hasOutputs(run.spec) && host.name !== LOCAL)
    screen.say("Outputs are fetched only in a project.", "warning");
  const root = project && (await syncProject(host, project, operator));
  const spec = placed(run, root);
  if (root && spec.cwd?.startsWith(`${root}/`)) await host.link.insist("fs.mkdir", { path: spec.cwd }, signal);
  if (layers(spec).some((layer) => layer.build)) await build(run, spec, operator);
  signal.throwIfAborted();
  screen.say(`Submitting to ${targetName(target)}`);
  const job = await host.submit({ cluster, spec, built: true }, signal).catch(async (error: unknown) => {
    const findings = error instanceof Failure ? error.data.diagnostics : undefined;
    const errors = findings?.filter(({ severity }) => severity === "error").map(({ message }) => message);
    if (!errors?.length || !(await operator.overrule("This job has mistakes.", errors, "Submit Anyway"))) throw error;
    return host.submit({ cluster, spec, built: true, no_lint: true }, signal);
  });
  for (const { message } of job.diagnostics ?? []) screen.say(message, "warning");
  return job;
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

export async function fetchJob(host: Host, job: wire.Job, project: Project, operator: Operator): Promise<void> {
  const { screen, signal } = operator;
  for (let force = false; ; force = true) {
    const plan = await host.link.persist((client) => fetchOutputs(client, project, job, force, signal), signal);
    for (const { message } of plan.diagnostics) screen.say(message, "warning");
    const names = plan.get.slice(0, 5).map(({ path }) => path);
    const more = plan.get.length > names.length ? ` and ${plan.get.length - names.length} more` : "";
    screen.say(names.length ? `Fetched ${names.join(", ")}${more}` : "There is nothing new to fetch");
    const found = reasons(plan.conflicts);
    if (found.length === 0) return;
    screen.say(found.join("\n"), "warning");
    if (force || !(await operator.overrule("Replace your local changes with the job's files?", found, "Replace")))
      return;
  }
}

export function hasOutputs(spec: wire.Spec): boolean {
  return layers(spec).some((layer) => layer.outputs?.length);
}

/** What a task that ran the job ends with. */
export function exitCode(job: wire.Job): number {
  return job.state === "completed" ? 0 : job.exit_code || 1;
}

// Allocations: the kept nodes that runs use, and those that a terminal asks for.

import { remoteRoot, type ProjectFile } from "../project/project";
import { describe, Failure, isFailure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Host, Target } from "./host";
import { reference } from "./job-table";
import type { Operator } from "./operator";
import type { Run } from "./run";
import { duration, plural } from "./wording";

/** The allocation's name. Other windows, Eclipse and `proxyctl run --in kept` find it by that. */
export const KEPT = "kept";

/** The fields of a spec that say what to hold. */
const SIZES: readonly string[] = [
  "nodes",
  "tasks",
  "tasks_per_node",
  "cpus_per_task",
  "exclusive",
  "memory",
  "memory_per_cpu",
  "gpus_per_node",
  "gpus_per_task",
  "gpu_type",
  "interconnect",
  "constraint",
  "queue",
  "account",
  "qos",
  "reservation",
  "scheduler_args",
] satisfies (keyof wire.Spec)[];

/** It may still be in the queue. */
export function keptOn(host: Host): wire.Job | undefined {
  return host.jobs.all().find((job) => job.holds?.name === KEPT && !job.final && !job.cancel_requested);
}

export function runsIn(host: Host, allocation: wire.Job): wire.Job[] {
  return host.jobs.all().filter((job) => !job.final && job.in && job.in === allocation.key);
}

/** A request for nodes on which `spec` fits. */
export function roomFor(spec: wire.Spec): wire.Spec {
  const sizes = (layer: object) => Object.fromEntries(Object.entries(layer).filter(([key]) => SIZES.includes(key)));
  const clusters = Object.entries(spec.clusters ?? {}).map(([name, layer]) => [name, sizes(layer)] as const);
  return { ...sizes(spec), ...(clusters.length > 0 && { clusters: Object.fromEntries(clusters) }) };
}

/** Such as `2 nodes, 8 ranks`. */
export function sizeInWords({ nodes, tasks, queue }: wire.Spec): string {
  const parts = [nodes && plural(nodes, "node"), tasks && plural(tasks, "rank"), queue && `in ${queue}`];
  return parts.filter(Boolean).join(", ");
}

/** The project's folder on the host, which no sync may have made yet. */
export async function workFolder(host: Host, project?: ProjectFile): Promise<string | undefined> {
  const path = project && remoteRoot(project);
  if (path) await host.link.insist("fs.mkdir", { path });
  return path;
}

export async function allocate(
  { host, cluster }: Target,
  request: { key: string; spec: wire.Spec; idle?: string },
  project?: ProjectFile,
): Promise<wire.Job> {
  const spec = { ...request.spec, cwd: await workFolder(host, project) };
  return host.link.insist("job.allocate", { ...request, cluster, spec });
}

export function secondsLeft(job: wire.Job, now: number): number | undefined {
  if (job.state !== "running" || !job.started_at || !job.time_limit_seconds) return undefined;
  return job.time_limit_seconds - Math.max(now - Date.parse(job.started_at), 0) / 1000;
}

/** Such as `2 nodes kept · 58m left`. */
export function keptInWords(job: wire.Job, now: number): string {
  const nodes = job.nodes ? plural(job.nodes, "node") : "nodes";
  if (job.state !== "running") return `Waiting for ${nodes}`;
  const left = secondsLeft(job, now);
  const time = left === undefined ? "" : ` · ${left < 60 ? "under 1m" : duration(left - (left % 60))} left`;
  return `${nodes.replace(/^n/, "N")} kept${time}`;
}

/** Submits in the run's own allocation, else on the cluster's kept nodes, else to the queue. */
export async function inKeptNodes(
  { target, within }: Run,
  operator: Operator,
  submit: (within?: string) => Promise<wire.Job>,
): Promise<wire.Job> {
  const kept = keptOn(target.host);
  if (within || kept?.cluster !== target.cluster) return submit(within);
  if (kept.state !== "running") {
    operator.screen.say("The kept nodes have not started yet, so this job goes through the queue.");
    return submit();
  }
  operator.screen.say(`Using the kept nodes of job ${kept.id}`);
  try {
    return await submit(reference(kept).job);
  } catch (error) {
    const kinds: wire.ErrorKind[] = ["scheduler_refused", "unsupported", "invalid_state"];
    if (!(error instanceof Failure) || !kinds.some((kind) => isFailure(error, kind))) throw error;
    // The daemon's hint names flags of the command line.
    const cause = error.data.scheduler_output?.trim() || error.message;
    if (await operator.overrule("The kept nodes cannot take this job.", [describe(cause)], "Use the Queue"))
      return submit();
    throw new Failure(error.kind, cause, { hint: "ask for less, or release the kept nodes" });
  }
}

// Jobs, times and sizes in words.

import type * as wire from "../protocol/generated";

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** In its two largest units. */
export function duration(seconds: number): string {
  const whole = Math.max(0, Math.floor(seconds));
  const amounts = [whole / 86_400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60].map(Math.floor);
  const first = amounts.findIndex(Boolean);
  const parts = amounts.map((amount, unit) => (amount && unit <= first + 1 ? `${amount}${"dhms"[unit]}` : ""));
  return parts.join("") || "0s";
}

export function label(job: wire.Job): string {
  return job.id ? `${job.name} (${job.id})` : job.name;
}

export function counts(array: wire.ArraySummary): string {
  return Object.entries(array.counts)
    .map(([state, count]) => `${count.toLocaleString("en")} ${state}`)
    .join(", ");
}

/** The time that the job has run, against its limit. */
export function elapsed(job: wire.Job, now: number): string | undefined {
  const end = job.final ? Date.parse(job.ended_at ?? "") : now;
  const seconds = (end - Date.parse(job.started_at ?? "")) / 1000;
  if (Number.isNaN(seconds) || job.state === "queued" || job.state === "held") return undefined;
  // Beyond the first minute, a running job's row need not be redrawn each second.
  const shown = job.final || seconds < 60 ? seconds : seconds - (seconds % 60);
  return duration(shown) + (job.time_limit_seconds && !job.final ? ` of ${duration(job.time_limit_seconds)}` : "");
}

/** What the state alone does not say. */
function detail(job: wire.Job): string | undefined {
  if (job.array) return counts(job.array);
  if (job.reason || job.state !== "failed") return job.reason ?? undefined;
  if (job.signal != null) return `signal ${job.signal}`;
  return job.exit_code == null ? undefined : `exit code ${job.exit_code}`;
}

/** The text beside a job's name and id in a list. */
export function status(job: wire.Job, now: number): string {
  const state = job.cancel_requested && !job.final ? "cancelling" : job.state;
  const parts = job.array
    ? [state === "cancelling" && state, detail(job), ["queued", "held"].includes(job.state) && job.reason]
    : [state, elapsed(job, now), job.attempt > 1 && `attempt ${job.attempt}`, detail(job)];
  return parts.filter(Boolean).join(" · ");
}

/** Such as `Job heat (4711) failed: exit code 3`. */
export function summary(job: wire.Job): string {
  const phrases: Partial<Record<wire.State, string>> = {
    submitting: "is being submitted",
    completed: "completed",
    failed: "failed",
    cancelled: "was cancelled",
    timeout: "ran out of time",
    lost: "was lost",
  };
  const more = detail(job);
  return `Job ${label(job)} ${phrases[job.state] ?? `is ${job.state}`}${more ? `: ${more}` : ""}`;
}

export function facts(job: wire.Job, now: number): string {
  const time = (at?: string | null): string | undefined => (at ? new Date(at).toLocaleString() : undefined);
  const rows = {
    Cluster: job.cluster,
    Queue: job.queue,
    Nodes: job.node_list ?? job.nodes,
    Elapsed: elapsed(job, now),
    Attempt: job.attempt > 1 && job.attempt,
    Submitted: time(job.submitted_at),
    Started: time(job.started_at),
    Ended: time(job.ended_at),
    Folder: job.cwd,
  };
  const lines = Object.entries(rows).flatMap(([name, value]) => (value ? [`${name}: ${value}`] : []));
  return [summary(job), ...lines].join("\n");
}

export function finding({ message, hint }: wire.Diagnostic): string {
  return hint ? `${message}\n${hint}` : message;
}

export function isTroubled(health: wire.Health): boolean {
  return health.status === "unreachable" || health.status === "misconfigured";
}

/** Says which code a resubmitted job runs, and what became of the jobs that waited for the first. */
export function resubmission(first: wire.Job, again: wire.Job): string {
  const [old, now] = [label(first), label(again)];
  const code = again.frozen
    ? `Job ${now} runs the code that was frozen for job ${old}.`
    : `Job ${now} runs the stored spec of job ${old}, with the files that are on the cluster now.`;
  const told = ["earlier_code", "changed_code", "files_taken", "dependent_back", "dependent_left"];
  const sentences = (again.diagnostics ?? [])
    .filter((note) => told.includes(note.code))
    .map(({ message }) => `${message.charAt(0).toUpperCase()}${message.slice(1).replace(/; --.*/, "")}.`);
  return [code, ...sentences, "Nothing was synced or built: for that, use Resubmit with Today's Code."].join(" ");
}

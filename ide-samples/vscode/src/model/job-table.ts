// The jobs of one host, as events and pages of history have told them.

import type * as wire from "../protocol/generated";

/** Finished jobs that stay in memory without having been asked for. */
const KEPT_FINISHED = 10_000;

export function identity(job: wire.Job): string {
  return job.key ? `${job.key}[${job.index ?? ""}]` : `${job.cluster}/${job.id}`;
}

/** The parameters that name a job. A key is preferred, since ids are reused. */
export function reference(job: wire.Job): { cluster: string; job: string } {
  const element = job.index == null ? "" : `[${job.index}]`;
  return { cluster: job.cluster, job: job.key ? job.key + element : (job.id ?? "") };
}

export class JobTable {
  private readonly jobs = new Map<string, wire.Job>();
  /** Jobs that were seen unfinished, also if a snapshot has since left them out. */
  private readonly awaited = new Map<string, wire.Job>();
  private readonly live = new Set<string>();
  private sorted?: wire.Job[];

  constructor(private readonly ended: (job: wire.Job) => void) {}

  get(id: string): wire.Job | undefined {
    return this.jobs.get(id);
  }

  /** Newest first. */
  all(): readonly wire.Job[] {
    this.sorted ??= [...this.jobs.values()]
      .map((job) => ({ job, at: Date.parse(job.submitted_at ?? "") || 0, id: parseInt(job.id ?? "") || 0 }))
      .sort((a, b) => b.at - a.at || b.id - a.id)
      .map(({ job }) => job);
    return this.sorted;
  }

  apply(event: wire.Event): void {
    if (event.type === "snapshot") {
      for (const [id, job] of this.jobs) if (!job.final) this.jobs.delete(id);
      // Of two jobs with one id, the unfinished one is the newer.
      const unfinished = new Set(event.jobs.filter((job) => !job.final).map(identity));
      for (const job of event.jobs) if (!job.final || !unfinished.has(identity(job))) this.put(job, true);
    } else if (event.type === "job") {
      this.put(event.job, true);
    } else if (event.type === "withdrawn") {
      this.jobs.delete(`${event.key}[]`);
      this.awaited.delete(`${event.key}[]`);
    }
    this.sorted = undefined;
  }

  /** Adds a page of finished jobs, which never displace what an event has said. */
  remember(page: wire.Job[]): void {
    for (const job of page) if (!this.jobs.has(identity(job))) this.put(job, false);
    this.sorted = undefined;
  }

  /** Notes a job that was just submitted, so that its end is told also if no event names it before that. */
  expect(job: wire.Job): void {
    if (!job.final && !this.jobs.has(identity(job))) this.awaited.set(identity(job), job);
  }

  /** The jobs that were unfinished, and that the last snapshot has left out. */
  missing(): wire.Job[] {
    return [...this.awaited].flatMap(([id, job]) => (this.jobs.has(id) ? [] : [job]));
  }

  private put(job: wire.Job, live: boolean): void {
    const id = identity(job);
    this.jobs.set(id, job);
    if (!job.final) {
      this.awaited.set(id, job);
      this.live.delete(id);
      return;
    }
    if (this.awaited.delete(id)) this.ended(job);
    if (live) this.live.add(id);
    for (const oldest of this.live) {
      if (this.live.size <= KEPT_FINISHED) break;
      this.live.delete(oldest);
      this.jobs.delete(oldest);
    }
  }
}

/** Every word must occur in the job's name, id, key, state, queue, cluster or reason, or in `more`. An array has its elements' states. */
export function matcher(filter: string): (job: wire.Job, more?: string) => boolean {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return () => true;
  return (job, more) => {
    const states = Object.keys(job.array?.counts ?? { [job.state]: 1 });
    const text = [job.name, job.id, job.key, ...states, job.queue, job.cluster, job.reason, more]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word));
  };
}

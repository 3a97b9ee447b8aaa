// The status bar's count of unfinished jobs.

import type * as wire from "../protocol/generated";

const GROUPS: Record<string, wire.State[]> = {
  running: ["running"],
  waiting: ["submitting", "queued"],
  held: ["held"],
  suspended: ["suspended"],
};

/** Two login nodes of one cluster both tell of each job. */
export function distinct<T>(items: T[], jobOf: (item: T) => wire.Job): T[] {
  const name = ({ id, key, name, cwd }: wire.Job): string => JSON.stringify([id ?? key, name, cwd]);
  return [...new Map(items.map((item) => [name(jobOf(item)), item])).values()];
}

/** An array counts as its elements, and a job that has grown as one. */
export function tally(jobs: wire.Job[]): string {
  const unfinished = jobs.filter((job) => !job.final && !job.parent);
  const counted = distinct(unfinished, (job) => job);
  const count = (state: wire.State): number =>
    counted.reduce((sum, job) => sum + (job.array ? (job.array.counts[state] ?? 0) : Number(job.state === state)), 0);
  const words = Object.entries(GROUPS).flatMap(([name, states]) => {
    const total = states.reduce((sum, state) => sum + count(state), 0);
    return total ? `${total.toLocaleString("en")} ${name}` : [];
  });
  return words.join(", ") || "No active jobs";
}

// Compares the cost of the Jobs view at two sizes, and the memory of following two sizes of log from a real daemon.

import { start, watch } from "../src/model/run";
import { Screen } from "../src/model/screen";
import { crowdedHost } from "../test/support/crowded-host";
import { localSite, operator } from "../test/support/local-site";

const ROUNDS = 100;

/** Milliseconds of CPU from an event to knowing which rows to draw. */
function redraw(count: number): number {
  const { host, jobs, tree } = crowdedHost(count);
  const before = process.cpuUsage();
  for (const job of jobs.slice(-ROUNDS)) {
    host.jobs.apply({ type: "job", job: { ...job, reason: "Resources" } });
    tree.changes();
  }
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000 / ROUNDS;
}

/** The most megabytes that stayed in use while all of a log passed. */
async function follow(megabytes: number): Promise<number> {
  const cleanups: (() => void)[] = [];
  const { host, target } = localSite({ after: (cleanup) => void cleanups.push(cleanup as () => void) });
  let peak = 0;
  const timer = setInterval(() => {
    gc?.();
    const { heapUsed, external } = process.memoryUsage();
    peak = Math.max(peak, (heapUsed + external) / 1e6);
  }, 100);
  try {
    await host.ready();
    const user = operator();
    const command = [
      "sh",
      "-c",
      `yes 'step 100000: residual 1.0e-3, energy -1234.5678, 42 iterations' | head -c ${megabytes}MB`,
    ];
    const { state } = await watch(host, await start({ target, spec: { command } }, user), new Screen(() => {}), user);
    if (state !== "completed") throw new Error(`the job is ${state}`);
    return peak;
  } finally {
    clearInterval(timer);
    for (const cleanup of cleanups) cleanup();
  }
}

function compare(what: string, unit: string, small: number, large: number): void {
  console.log(`${what}: ${small.toFixed(1)} and ${large.toFixed(1)} ${unit}, ratio ${(large / small).toFixed(2)}`);
}

async function main(): Promise<void> {
  const logs = [await follow(50), await follow(1000)] as const;
  compare("Memory with a log of 50 MB and of 1,000 MB", "MB", ...logs);
  redraw(500);
  compare("A change among 500 and 5,000 jobs", "ms", redraw(500), redraw(5000));
}

void main();

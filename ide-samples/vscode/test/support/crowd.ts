// A made-up large cluster.

import type * as wire from "../../src/protocol/generated";

export const MARKUP = '<img src=x onerror="document.title=1">$(bug)[x](command:y)';

export function madeUpJob(id: number, changes: Partial<wire.Job> = {}): wire.Job {
  const running = id % 40 === 0;
  return {
    key: `k${id}`,
    id: String(id),
    name: `${["relax", "anneal", "sample"][id % 3]}-${id}`,
    cluster: "large",
    kind: "command",
    state: running ? "running" : "queued",
    reason: running ? null : "Priority",
    final: false,
    attempt: 1,
    cancel_requested: false,
    time_limit_seconds: 14_400,
    submitted_at: new Date(Date.now() - 86_400_000 + id * 1000).toISOString(),
    started_at: running ? new Date(Date.now() - 600_000 - id * 2000).toISOString() : null,
    ...changes,
  };
}

export function madeUpNodes(count: number): wire.Node[] {
  let seed = 7;
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  const nodes: wire.Node[] = [];
  while (nodes.length < count) {
    const [draw, mine] = [random(), random() < 0.05];
    const state =
      draw < 0.55 ? "allocated" : draw < 0.7 ? "mixed" : draw < 0.9 ? "idle" : draw < 0.96 ? "drained" : "down";
    const run = 1 + Math.floor(random() * (draw < 0.55 ? 96 : draw < 0.9 ? 40 : 8));
    for (let left = run; left > 0 && nodes.length < count; left--) {
      const taken = state === "allocated" ? 64 : state === "mixed" ? 8 + Math.floor(random() * 48) : 0;
      const jobs = mine && state === "allocated" ? ["k40"] : [];
      const name = `cn${String(nodes.length).padStart(5, "0")}`;
      nodes.push({
        name,
        state,
        cpus: 64,
        cpus_allocated: taken,
        load: taken,
        memory_mib: 262_144,
        queues: ["main"],
        features: [],
        jobs,
      });
    }
  }
  return nodes;
}

// Stands in for the daemon of a cluster that cannot be had here: 5,000 jobs, 10,000 nodes, and a log of 200 MB.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { madeUpJob, madeUpNodes, MARKUP } from "../support/crowd";

const jobs = Array.from({ length: 5000 }, (_, id) => madeUpJob(id + 1, id === 0 ? { name: MARKUP } : {}));
const nodes = madeUpNodes(10_000);
Object.assign(nodes[9999]!, { name: `z${MARKUP}`, reason: MARKUP });
const health = { status: "ok" };
const idle = nodes.filter((node) => node.state === "idle").length;
const working = nodes.filter(({ state }) => state === "idle" || state === "mixed");
const cpus_idle = working.reduce((sum, node) => sum + 64 - (node.cpus_allocated ?? 0), 0);
const queue = { available: true, nodes: 10_000, nodes_idle: idle, cpus: 640_000, cpus_idle };
const answers: Record<string, unknown> = {
  "cluster.list": {
    clusters: [{ name: "large", default: true, health, profiles: [], capabilities: { verbs: ["cancel"] } }],
  },
  "cluster.nodes": { nodes },
  "cluster.queues": { queues: [{ ...queue, name: "main", default: true, max_time_seconds: 86_400, max_nodes: 2048 }] },
  "job.list": { jobs: [] },
};

const send = (message: object) => process.stdout.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
const notify = (subscription: number, result: object) => send({ method: "item", params: { subscription, result } });

async function flood(subscription: number): Promise<void> {
  const text = "residual 1.0e-3 ".repeat(4).concat("\n").repeat(1000);
  for (let offset = 0; offset < 200e6; offset += text.length) {
    const chunk = { type: "chunk", stream: "stdout", generation: 0, offset, next_offset: offset + text.length, text };
    if (!notify(subscription, chunk)) await once(process.stdout, "drain");
  }
  notify(subscription, {
    type: "chunk",
    stream: "stdout",
    generation: 0,
    offset: 0,
    next_offset: 0,
    text: "the last line\n",
  });
}

send({ method: "hello", params: { protocol: 1, version: "99" } });
createInterface({ input: process.stdin })
  .on("close", () => process.exit())
  .on("line", (line) => {
    const { id, method, params } = JSON.parse(line) as { id: number; method: string; params: Record<string, string> };
    if (method === "shell.probe") return;
    send({ id, result: answers[method] ?? id });
    if (method === "output.subscribe" && params.stream === "stdout") void flood(id);
    if (method !== "events.subscribe" || params.job) return;
    notify(id, { type: "snapshot", jobs, health: { large: health } });
    let turn = 0;
    setInterval(() => {
      const job = jobs[4998 - 40 * (turn++ % 5)]!;
      notify(id, { type: "job", job: { ...job, reason: turn % 2 ? "Resources" : "Priority" } });
    }, 20);
  });

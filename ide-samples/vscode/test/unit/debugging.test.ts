import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import type { Reply, Request } from "../../src/model/debug-adapter";
import { DebugSession } from "../../src/model/debug-session";
import { keptInWords, roomFor } from "../../src/model/kept";
import { localFile, stackRows } from "../../src/model/stacks";
import type * as wire from "../../src/protocol/generated";
import { localSite } from "../support/local-site";
import { until } from "../support/waiting";

test("each request is answered once across breaks, and Stop gives up a launch that is still building", async (context) => {
  const { host, target, drop } = localSite(context);
  await host.ready();
  const [replies, refusals] = [[] as Reply[], [] as string[]];
  const session = new DebugSession(target, undefined, {
    receive: (reply) => replies.push(reply),
    launch: (signal) => new Promise((settle) => signal.addEventListener("abort", () => settle(undefined))),
    begun: () => () => {},
    refused: (cause) => refusals.push(cause),
  });
  let seq = 0;
  const ask = (command: string, given?: Request["arguments"]) =>
    session.send({ seq: ++seq, type: "request", command, arguments: given });
  const answers = () => replies.filter(({ type }) => type === "response");
  ask("initialize");
  await drop();
  await until("its answer", () => answers().length === 1);
  ask("attach", { job: "nobody" });
  await drop();
  await until("its answer", () => answers().length === 2);
  ask("launch");
  ask("disconnect");
  await until("all answers", () => answers().length === 4);
  session.dispose();
  const outcomes = answers().map(({ request_seq, success }) => `${request_seq} ${success}`);
  assert.deepEqual(outcomes, ["1 true", "2 false", "3 false", "4 true"]);
  assert.match(refusals.join("|"), /^[^|]*nobody[^|]*$/);
});

test("only the project's files, also in a frozen run, open from this machine", () => {
  const find = (file: string) => localFile("heat", ["/home/a/heat", "/gpfs/heat"], file);
  for (const file of [
    "/gpfs/heat/build/../src/a.c",
    "/home/a/heat.runs/7/src/a.c",
    "/gpfs/heat/.rmproxy/runs/7/src/a.c",
  ])
    assert.equal(find(file), join("heat", "src/a.c"));
  for (const file of ["/home/a/heater/a.c", "/home/a/heat/../a.c", "/home/a/heat/..\\a.c"])
    assert.equal(find(file), undefined);
});

test("the odd rank stands out among the stacks", () => {
  const groups: wire.Group[] = [
    { ranks: "0-1,3-63", frames: [{ function: "MPI_Barrier" }] },
    {
      ranks: "2",
      frames: [{ function: "f", file: "/a/b.c", line: 4 }],
      activities: [{ ranks: "2", activity: "busy" }],
    },
  ];
  const [usual, odd] = stackRows({ groups }, () => "b.c");
  assert.deepEqual(
    [usual?.label, usual?.icon?.[0], usual?.children?.[0]?.source],
    ["ranks 0-1,3-63", "layers", undefined],
  );
  assert.deepEqual([odd?.label, odd?.description, odd?.icon?.[0]], ["rank 2", "f · busy", "warning"]);
  assert.deepEqual(odd?.children?.[0]?.source, { remote: "/a/b.c", local: "b.c", line: 4 });
});

test("kept nodes have a spec's sizes and nothing of its run, and tell their time", () => {
  const spec = { command: ["a"], time: "5m", nodes: 2, clusters: { big: { queue: "gpu", build: "make" } } };
  assert.deepEqual(roomFor(spec), { nodes: 2, clusters: { big: { queue: "gpu" } } });
  const job = {
    state: "running",
    nodes: 2,
    started_at: new Date(0).toISOString(),
    time_limit_seconds: 7200,
  } as wire.Job;
  const words = [90_000, 7_300_000].map((now) => keptInWords(job, now));
  assert.deepEqual(words, ["2 nodes kept · 1h58m left", "2 nodes kept · under 1m left"]);
  assert.equal(keptInWords({ ...job, state: "queued" }, 0), "Waiting for 2 nodes");
});

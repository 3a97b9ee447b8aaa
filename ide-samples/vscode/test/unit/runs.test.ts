import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { parse } from "yaml";
import { reference } from "../../src/model/job-table";
import { jupyterJob, jupyterToken } from "../../src/model/jupyter";
import { differingResults, recordText, resultText, settingsTexts } from "../../src/model/records";
import { fetchJob } from "../../src/model/transfers";
import { Tunnel } from "../../src/model/tunnel";
import { MOST_LINES, UsageHistory } from "../../src/model/usage";
import type * as wire from "../../src/protocol/generated";
import { connectedProject, texts } from "../support/connected-project";
import { localSite, operator, write } from "../support/local-site";
import { until } from "../support/waiting";

/** Answers each connection with all that it has sent, once that has ended. */
const ECHO = `const server = require("net").createServer({ allowHalfOpen: true }, async (socket) => {
  const parts = [];
  socket.on("data", (bytes) => parts.push(bytes)).on("end", () => socket.end(Buffer.concat(parts)));
}).listen(0, "127.0.0.1", () => console.log("at http://localhost:" + server.address().port + "/app?key=1"));`;

test("a tunnel waits for its job, carries bytes across a broken link, and ends with the job", async (context) => {
  const { host, drop } = localSite(context);
  await host.ready();
  const job = await host.submit({ spec: { command: [process.execPath, "-e", ECHO], time: "10m" } });
  const port = await until("its URL", async () => (await host.link.call("job.ports", reference(job))).ports[0]);
  const tunnel = new Tunnel(host, { ...job, state: "queued" }, port);
  context.after(() => tunnel.close());
  assert.equal(await tunnel.announcedUrl(), `http://127.0.0.1:${tunnel.localPort}/app?key=1`);
  assert.notEqual(tunnel.localPort, port);

  const sent = Buffer.alloc(3 << 20, "0123456789é");
  const socket = connect(tunnel.localPort!, "127.0.0.1").end(sent);
  await once(socket, "readable");
  await drop();
  assert((await buffer(socket)).equals(sent));
  await host.link.insist("job.cancel", reference(job));
  await tunnel.closed;
  await assert.rejects(once(connect(tunnel.localPort!, "127.0.0.1"), "connect"), { code: "ECONNREFUSED" });
});

test("Jupyter's job fits the queue, takes the user's fields, and gives its token back", () => {
  const queues = [{ name: "short", default: true, available: true, max_time_seconds: 1800 }];
  const { spec, port } = jupyterJob({ modules: ["python"], env: { A: "a" } }, queues);
  assert.deepEqual([spec.time, spec.modules, spec.env?.A], ["1800s", ["python"], "a"]);
  assert.match(jupyterToken(spec, port) ?? "", /^[0-9a-f]{48}$/);
  assert.equal(jupyterToken(spec, port + 1), undefined);
  const own = jupyterJob({ command: ["my-jupyter"], time: "8h" }, queues).spec;
  assert.deepEqual([own.command, own.time, own.launcher], [["my-jupyter"], "8h", undefined]);
});

test("a chart has a line for each of a few ranks, and the spread of many", () => {
  const chartOf = (...counts: number[]) => {
    const history = new UsageHistory();
    for (const length of counts) {
      const ranks = Array.from({ length }, (_, rank) => ({ rank, cpu_percent: rank }) as wire.RankUsage);
      history.add({ at: new Date().toISOString(), ranks, nodes: [], waste: [] });
    }
    return history.chart("cpu_percent").lines.map(({ name, values }) => `${name}: ${values.join()}`);
  };
  assert.deepEqual(chartOf(1, 2, 0), ["rank 0: 0,0,", "rank 1: ,1,"]);
  assert.equal(chartOf(MOST_LINES).length, MOST_LINES);
  assert.deepEqual(chartOf(1025), ["highest: 1024", "median: 512", "lowest: 0"]);
});

test("two frozen runs give their records, their differences, and one result at a time", async (context) => {
  const files = { ".rmproxy.yaml": "remote: ~/there\nruns: frozen\n", value: "one", blob: "\0a" };
  const { host, project, root, run } = await connectedProject(context, files);
  const first = await run("cp value result; touch same", ["result", "same"]);
  write(root, { value: "two", blob: "\0b" });
  const second = await run("cp value result; touch same # \x1b[2J: odd", ["result", "same"]);

  const text = recordText(await host.link.call("job.show", reference(second)));
  const { Spec } = parse(text) as { Spec: wire.Spec };
  assert.deepEqual(
    [Spec.command?.at(-1), text.includes("\x1b")],
    ["cp value result; touch same # \x1b[2J: odd", false],
  );
  const diff = await host.link.call("job.diff", { from: reference(first).job, to: reference(second).job });
  assert.match(settingsTexts(diff)[1], /^command:[^]*cannot be shown:\s+- blob \(changed\)/);
  const pairs = await differingResults(host, [first, second], project);
  assert.deepEqual(
    pairs.map(({ name }) => name),
    ["results/result"],
  );
  assert.deepEqual(await Promise.all(pairs[0]!.paths.map((path) => resultText(host, path))), ["one", "two"]);
  assert.match(await resultText(host, `${second.cwd}/blob`), /^Binary: 2 B, SHA-256 [0-9a-f]{64}\n$/);

  const { folder } = await fetchJob(host, second, project, operator(), "result");
  assert.deepEqual(texts(root, `${folder}/result`), ["two"]);
  assert.deepEqual(
    [".gitignore", "same"].map((name) => existsSync(join(root, folder!, name))),
    [true, false],
  );
});

test("a sweep's elements have their parameters", async (context) => {
  const { host } = localSite(context);
  await host.ready();
  const table = { parameters: "cases.csv", parameters_text: "dt,n\n0.1,64\n0.2,128\n" };
  const job = await host.submit({ spec: { command: ["true", "{dt}", "{n}"], ...table } });
  const { array } = await host.link.call("job.status", { ...reference(job), expand: true });
  const words = () => array?.elements?.map(({ index }) => host.sweeps.parameters(job, index!));
  await until("the table", () => words()?.[0]);
  assert.deepEqual(words(), ["dt=0.1 n=64", "dt=0.2 n=128"]);
});

// dap_editor.cjs PROXYCTL SCENARIO: an editor in the project of relaxing.c. A line on standard output is an order to
// the test, which answers with a line.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { DebugClient } = require("@vscode/debugadapter-testsupport");
const Ajv = require("ajv-draft-04");

const [proxyctl, scenario] = process.argv.slice(2);
const source = { path: `${process.cwd()}/src/relaxing.c` };
const lineOf = (comment) => fs.readFileSync(source.path, "utf8").split("\n").findIndex((it) => it.includes(`/* ${comment}`)) + 1;
const schema = new Ajv({ strict: false, validateFormats: false }).addSchema(JSON.parse(fs.readFileSync(process.env.DAP_SCHEMA)), "dap");
const received = [];

class Editor extends DebugClient {
  dispatch(json) {
    const message = JSON.parse(json);
    const kind = message.event ?? (message.success ? message.command : "error");
    // The protocol leaves room for requests and events of an adapter's own.
    const name = `${kind === "focus" ? "" : kind}${message.type === "event" ? "Event" : "Response"}`;
    assert.equal(message.seq, received.push(message));
    assert(schema.validate(`dap#/definitions/${name[0].toUpperCase()}${name.slice(1)}`, message), `${json}: ${schema.errorsText()}`);
    super.dispatch(json);
  }
}

const editor = new Editor(proxyctl, "dap", "rmproxy", {}, true);
editor.defaultTimeout = 150_000;
const ask = async (command, args) => (await editor.customRequest(command, args)).body;
const events = (name, from = 0) => received.slice(from).filter((it) => it.event === name).map((it) => it.body);
const output = (category) => events("output").filter((it) => it.category === category).map((it) => it.output).join("");
const evaluate = async (expression, more) => (await ask("evaluate", { expression, context: "repl", ...more })).result;
const frames = async (threadId) => (await ask("stackTrace", { threadId })).stackFrames;
const children = async ({ variablesReference }, more) => (await ask("variables", { variablesReference, ...more })).variables;

async function until(holds) {
  for (const deadline = Date.now() + editor.defaultTimeout; !(await holds()); await sleep(20)) {
    assert(Date.now() < deadline, `gave up waiting until ${holds}`);
  }
}

async function order(line) {
  console.log(line);
  await once(process.stdin, "data");
}

// Gives the stops that follow from the action, once they cover the threads. On a busy machine they come one by one.
async function stopsOf(threads, action) {
  const from = received.length;
  await action();
  await until(() => threads.every((id) => events("stopped", from).some((it) => it.threadId === id || it.allThreadsStopped)));
  return events("stopped", from);
}

const ALL = [1, 2, 3];
const scenarios = {
  async stepping() {
    const [first, second] = [lineOf("first"), lineOf("second")];
    const set = await ask("setBreakpoints", { source, breakpoints: [{ line: first - 1, condition: "step == 1" }] });
    assert.equal(set.breakpoints[0].verified, false);
    await editor.launchRequest({ spec: "job.yaml", name: "heat" });
    const [hit] = await stopsOf(ALL, () => editor.configurationDoneRequest());
    assert.deepEqual([hit.reason, hit.hitBreakpointIds], ["breakpoint", [set.breakpoints[0].id]]);
    assert.deepEqual(events("breakpoint").at(-1).breakpoint, { id: set.breakpoints[0].id, verified: true, line: first });
    assert.match(output("console"), /^building$/m);
    assert.deepEqual((await ask("threads")).threads.map((it) => it.name), ["rank 0", "rank 1", "rank 2"]);

    // The step is sent into a link that then breaks, and is done once.
    await order("stall");
    const stepped = stopsOf(ALL, () => editor.nextRequest({ threadId: 2 }));
    await order("cut");
    assert.equal((await stepped)[0].reason, "step");
    const [inner, outer] = await frames(2);
    assert.deepEqual([inner.name, inner.line, inner.source.path], ["relax", second, source.path]);
    assert.deepEqual([outer.name, outer.line], ["main", lineOf("call")]);
    assert.equal(await evaluate("residual", { context: "hover", frameId: inner.id }), "1.5");
    assert.match(await evaluate("residual"), /^rank 0 +1\nrank 1 +1.5\nrank 2 +nan.*\nmin 1 .*NaN on rank 2$/);
    assert.match(await evaluate("whatis residual"), /^ranks 0-2 +type = double$/);
    assert.match(await evaluate("where"), /^ranks 0-2 +relax +relaxing.c:\d+ +< +main/);
    await assert.rejects(evaluate("missing", { context: "hover", frameId: inner.id }), /No symbol/);

    const locals = await children((await ask("scopes", { frameId: outer.id })).scopes[0]);
    const [rank, cells] = await children(locals.find((it) => it.name === "grid"));
    assert.deepEqual([rank.value, rank.variablesReference, cells.indexedVariables], ["1", 0, 250]);
    const page = await children(cells, { filter: "indexed", start: 199, count: 2 });
    assert.deepEqual(page.map((it) => [it.name, it.value]), [["[199]", "0"], ["[200]", "0.5"]]);
    assert.equal((await children((await children(cells)).at(-1)))[0].name, "[100]");

    await stopsOf([2], () => editor.stepOutRequest({ threadId: 2, singleThread: true }));
    assert.deepEqual([(await frames(1))[0].name, (await frames(2))[0].name], ["relax", "main"]);
    await assert.rejects(editor.scopesRequest({ frameId: inner.id }), /has moved/);
    await ask("setBreakpoints", { source, breakpoints: [] });
    await editor.continueRequest({ threadId: 1 });
    await until(() => events("terminated").length);
    assert.deepEqual(events("exited"), [{ exitCode: 0 }]);
    assert.equal(output("stdout").match(/begins/g).length, 3);
    await editor.disconnectRequest();
  },

  async crash() {
    const spec = { build: "mpicc.openmpi -g src/relaxing.c -o relaxing", command: ["./relaxing", "crash"], tasks: 2 };
    const [entry] = await stopsOf([1, 2], () => Promise.all([editor.launchRequest({ spec, stopOnEntry: true }), editor.configurationDoneRequest()]));
    assert.equal(entry.reason, "entry");
    assert((await ask("setBreakpoints", { source, lines: [lineOf("call")] })).breakpoints[0].verified);
    await stopsOf([1, 2], () => editor.continueRequest({ threadId: 1 }));
    await stopsOf([1, 2], () => editor.stepInRequest({ threadId: 1 }));
    assert.equal((await frames(2))[0].name, "relax");
    await ask("setBreakpoints", { source, lines: [] });
    await ask("setFunctionBreakpoints", { breakpoints: [{ name: "relax", condition: "step == 2" }] });
    assert.equal((await stopsOf([1, 2], () => editor.continueRequest({ threadId: 1 })))[0].reason, "function breakpoint");
    const [crash] = await stopsOf([2], () => editor.continueRequest({ threadId: 1 }));
    assert.deepEqual([crash.reason, crash.threadId, (await frames(2))[0].line], ["exception", 2, lineOf("crash")]);
    assert.equal((await ask("exceptionInfo", { threadId: 2 })).exceptionId, "SIGSEGV");
    await until(async () => (await ask("threads")).threads[0].name === "rank 0, waiting in MPI_Barrier");
    await editor.terminateRequest();
    await until(() => events("terminated").length);
    await editor.disconnectRequest();
  },

  async grouping() {
    const threads = async () => (await ask("threads")).threads.map((it) => `${it.id} ${it.name}`).join("; ");
    const shows = (expected) => until(async () => (await threads()) === expected);
    const locals = async (frame) => children((await ask("scopes", { frameId: frame.id })).scopes[0]);
    const values = (list) => Object.fromEntries(list.map((it) => [it.name, it.value]));
    const [second, call] = [lineOf("second"), lineOf("call")];
    await ask("setBreakpoints", { source, breakpoints: [{ line: second, condition: "step == 1" }] });
    await Promise.all([editor.launchRequest({ spec: "job.yaml", groupRanks: true }), editor.configurationDoneRequest()]);
    await shows(`1 ranks 0-2 at relaxing.c:${second}`);
    assert.deepEqual([events("stopped").at(-1).reason, events("stopped").at(-1).allThreadsStopped], ["breakpoint", true]);

    const [inner, outer] = await frames(1);
    assert.equal((await ask("scopes", { frameId: inner.id })).scopes[0].name, "Locals of ranks 0-2");
    const own = await locals(inner);
    assert.deepEqual([values(own).step, values(own).residual], ["1", "NaN on rank 2, else 1 to 1.5"]);
    const rows = await children(own.find((it) => it.name === "residual"));
    assert.deepEqual([rows.map((it) => it.name), rows[1].value], [["rank 0", "rank 1", "rank 2"], "1.5"]);
    assert.equal(await evaluate("grid->rank == 1", { context: "watch", frameId: inner.id }), "1 on rank 1, else 0");
    const [byRank, rank, cells] = await children((await locals(outer)).find((it) => it.name === "grid"));
    assert.deepEqual([byRank.name, rank.value, cells.indexedVariables], ["by rank", "0 to 2", 250]);
    assert.equal(values(await children((await children(byRank))[1])).rank, "1");
    const page = await children(cells, { filter: "indexed", start: 199, count: 2 });
    assert.deepEqual(values(page), { "[199]": "0", "[200]": "NaN on rank 2, else 0 to 0.5" });

    await assert.rejects(ask("focus", { ranks: "1,7" }), /no rank 7; the session has ranks 0-2/);
    const [chosen] = await stopsOf([2], () => ask("focus", { ranks: "1" }));
    assert.deepEqual([chosen.threadId, chosen.preserveFocusHint, events("focus")], [2, false, [{ ranks: "1" }]]);
    assert.equal(values(await locals((await frames(2))[0])).residual, "1.5");
    await editor.nextRequest({ threadId: 2 });
    await shows(`1 ranks 0,2 at relaxing.c:${second}; 2 rank 1 at relaxing.c:${second + 1}`);
    await editor.continueRequest({ threadId: 2 });
    await shows(`1 ranks 0,2 at relaxing.c:${second}; 2 rank 1, waiting in MPI_Barrier at relaxing.c:${call + 1}`);
    assert.equal(await evaluate("focus all"), "steps move all ranks");
    await ask("setBreakpoints", { source, lines: [call] });
    await editor.continueRequest({ threadId: 1 });
    await shows(`1 ranks 0-2 at relaxing.c:${call}`);
    await editor.disconnectRequest();
  },

  async vanishing() {
    await stopsOf(ALL, () => Promise.all([editor.launchRequest({ spec: "job.yaml", stopOnEntry: true }), editor.configurationDoneRequest()]));
    editor.outputStream.end();
  },

  async attaching() {
    await stopsOf(ALL, () => Promise.all([editor.attachRequest({ job: "heat" }), editor.configurationDoneRequest()]));
    const idle = (await frames(3)).find((it) => it.name === "idle");
    assert.equal(await evaluate("rank", { context: "watch", frameId: idle.id }), "2");
    await editor.continueRequest({ threadId: 1 });
    assert.equal((await stopsOf(ALL, () => editor.pauseRequest({ threadId: 1 })))[0].reason, "pause");
    await editor.disconnectRequest();
  },

  async mistakes() {
    const frame = (body) => editor.outputStream.write(`Content-Length: ${body.length}\r\n\r\n${body}`);
    ["{", "[]", " ".repeat(2 << 20)].forEach(frame);
    await assert.rejects(ask("stepBack", { threadId: 1 }), /no request "stepBack"/);
    assert.match(output("important"), /not JSON.*\n.*no request of.*\n.*longer than 1 MiB/);
    await assert.rejects(ask("stackTrace", { threadId: "one" }), /threadId/);
    await assert.rejects(ask("next", { threadId: 1 }), /`launch` or `attach` first/);
    await assert.rejects(ask("setBreakpoints", { source, breakpoints: [{}] }), /needs a `line`/);
    await assert.rejects(editor.attachRequest({ job: 4711 }), /4711/);
    await assert.rejects(editor.launchRequest({ program: "./relaxing" }), /needs a `spec`/);
    await assert.rejects(editor.launchRequest({ spec: "missing.yaml" }), /cannot read missing.yaml/);
    await assert.rejects(editor.launchRequest({ spec: { taks: 2 } }), /tasks/);
    await assert.rejects(editor.launchRequest({ spec: { build: "echo oops; false", command: ["true"] } }), /not submitted/);
    assert.match(output("console"), /^oops$/m);
    await editor.launchRequest({ spec: { command: ["sh", "-c", "echo plain; exit 7"] }, noDebug: true });
    await until(() => events("terminated").length);
    assert.deepEqual([events("exited"), output("stdout")], [[{ exitCode: 7 }], "plain\n"]);
    await editor.disconnectRequest();
  },
};

async function main() {
  await editor.start();
  const exit = once(editor._adapterProcess, "exit");
  await editor.initializeRequest();
  await until(() => events("initialized").length);
  await scenarios[scenario]();
  assert.deepEqual(await exit, [0, null]);
  await order("passed");
  process.exit(0);
}

process.on("exit", (code) => code && received.forEach((it) => console.error(JSON.stringify(it).slice(0, 300))));
main();

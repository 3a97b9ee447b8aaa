import assert from "node:assert/strict";
import { test } from "node:test";
import { join } from "shlex";
import { edited, fieldsFor, valuesOf } from "../../src/model/form";
import { FORM_NAME, noteOf, notesOfFailure, notesOfOverrides } from "../../src/model/form-notes";
import { previewAfterSync, previewText } from "../../src/model/preview";
import { connectedProject } from "../support/connected-project";

const ODD = `# Mine.
command:   [echo, 001, 1e3, no]   # odd words
account: 0123
time: 1:30:00

env: { SEED: 9007199254740993, X: 0x10 }
nodes: 2 # for now
modules:
    - gcc/12.10 # new enough
    - 'mpi'
`;

test("the form shows values as they are spelt, also in a spec with mistakes", () => {
  const { command, account, time, modules } = valuesOf(ODD);
  assert.deepEqual([command, account, time, modules], ["echo 001 1e3 no", "0123", "1:30:00", "gcc/12.10 mpi"]);
  const wrong = valuesOf("command: [a]\nnodes: two\ntme: 1h\nname: ~\n");
  assert.deepEqual([wrong.command, wrong.nodes, wrong.name], ["a", "two", ""]);
  assert.throws(() => edited("command: [a\n", { nodes: "1" }), /not well-formed/);
});

test("a change leaves every other byte, with any line end and a byte-order mark", () => {
  const cases: [Record<string, string>, string, string][] = [
    [valuesOf(ODD), "", ""],
    [{ nodes: "4" }, "nodes: 2 #", "nodes: 4 #"],
    [{ nodes: "" }, "nodes: 2 # for", "# for"],
    [{ account: "" }, "account: 0123\n", ""],
    [{ account: "0124" }, "0123", '"0124"'],
    [{ command: "echo 001 1e3 no 'a b' c,d" }, "no]", 'no, a b, "c,d"]'],
    [{ command: "001 1e3 no" }, "[echo, ", "["],
    [{ modules: "gcc/13 mpi hdf5" }, "12.10 # new enough\n    - 'mpi'\n", "13 # new enough\n    - 'mpi'\n    - hdf5\n"],
    [{ modules: "gcc/12.10" }, "    - 'mpi'\n", ""],
    [{ "bluegene.mode": "VN", checkpoint: "true" }, "'mpi'\n", "'mpi'\nbluegene:\n  mode: VN\ncheckpoint: {}\n"],
    [{ build: "cd b\nmake" }, "'mpi'\n", "'mpi'\nbuild: |\n  cd b\n  make\n"],
  ];
  for (const style of [(text: string) => text, (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`]) {
    for (const [changes, before, after] of cases) {
      assert.equal(edited(style(ODD), changes), style(ODD.replace(before, after)), JSON.stringify(changes));
    }
  }
});

test("nested fields, blocks and JSON keep their shape", () => {
  const limited = "build: {run: make, time: 1h}\nbluegene: {mode: VN}\n";
  assert.equal(edited(limited, { build: "ninja", "bluegene.mode": "" }), "build: {run: ninja, time: 1h}\n");
  assert.equal(edited("build: | # how\n  a\n  b\n\nname: x\n", { build: "c" }), "build: c # how\n\nname: x\n");
  assert.equal(edited("build:\n- a\n- b\n", { build: "a\nc" }), "build:\n- a\n- c\n");
  assert.equal(edited("nodes: # how many\nname: x", { nodes: "2" }), "nodes: 2 # how many\nname: x");
  const json = edited('{\n  "command": ["a"],\n  "nodes": 2\n}\n', { command: "a b", nodes: "", name: "x" });
  assert.equal(json, '{\n  "command": ["a", "b"],\n  "name": "x"\n}\n');
});

test("a change that would reach another key is refused", () => {
  assert.throws(() => edited("nodes: &n 2\ntasks: *n\n", { nodes: "3" }), /cannot change this alone/);
  assert.equal(edited("nodes: &n 2\ntasks: *n\n", { tasks: "3" }), "nodes: &n 2\ntasks: 3\n");
  assert.throws(() => edited(ODD, { command: 'a "b' }), /quote is not closed/);
});

test("any series of changes reads back, and spares the other fields", () => {
  let seed = 1;
  const pick = <T>(items: T[]): T => items[(seed = (seed * 48_271) % 2_147_483_647) % items.length]!;
  const words = ["a", "001", "no", "null", "a: b", "#", "-", "[", "'", '"', "é", "*x", "$&", "a b", "~", "? a"];
  for (let text of [ODD, "", "# Empty.", '{"name": "x"}', "  command:\r\n  - a\r\n  nodes:\r\n"]) {
    for (let round = 0; round < 150; round++) {
      const key = pick(["command", "modules", "name", "nodes", "build", "bluegene.mode", "bluegene.mapping"]);
      const some = Array.from({ length: pick([0, 1, 1, 2, 3]) }, () => pick(words));
      const value = ["command", "modules"].includes(key) ? join(some) : some.join(key === "build" ? "\n" : " ");
      const wanted = { ...valuesOf(text), [key]: value };
      assert.doesNotThrow(() => (text = edited(text, { [key]: value })), JSON.stringify([text, key, value]));
      assert.deepEqual(valuesOf(text), wanted, text);
    }
  }
});

test("the form leaves out what the cluster lacks, unless there is a value to remove", () => {
  const keys = (values = {}) => fieldsFor({ unsupported_fields: ["account"] }, [], values).map(({ key }) => key);
  for (const key of ["account", "queue", "interconnect", "bluegene.mode"]) {
    assert(!keys().includes(key) && keys({ [key]: "x" }).includes(key), key);
  }
});

test("a mistake names its field, and a project that was never synced has none", async (context) => {
  const { host, target, project, root } = await connectedProject(context, { "job.sh": "#!/bin/sh\necho today\n" });
  const run = async (text: string) => {
    const { spec } = await host.link.call("spec.read", { text, name: FORM_NAME });
    return previewAfterSync({ target, project, folder: `${root}/new`, spec });
  };
  const notes = (text: string) =>
    run(text).then(
      ({ diagnostics }) => diagnostics.map((found) => noteOf(found)),
      (error: unknown) => notesOfFailure(error, target, text),
    );
  assert.deepEqual(await notes("command: [hostname]\n"), []);
  assert.match((await run("script: ../job.sh\n")).script, /echo today/);
  const [two] = await notes("command: [a]\nnodes: two\n");
  assert.equal(two?.field, "nodes");
  assert.match(two.text, /^Nodes: /);
  assert.equal((await notes("command: [a]\ntime: soon\n"))[0]?.field, "time");
  assert.equal((await notes("command: []\n"))[0]?.field, "command");
  assert.match((await notes("command: [a]\ntme: 1h\n"))[0]?.text ?? "", /^Line 2 of the spec: unknown key/);
  const clusters = { local: { time: "1h" }, here: { nodes: 1 }, other: { queue: "x" } };
  assert.deepEqual(
    notesOfOverrides({ clusters }, target).map(({ field }) => field),
    ["time", "nodes"],
  );
  const absent = await run("command: [hostname]\ncwd: /no/such/folder\n");
  assert.match(previewText(target, absent), /^# warning: a submit would fail now/);
});

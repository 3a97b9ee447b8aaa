import assert from "node:assert/strict";
import { test } from "node:test";
import { kindOf, toCharacter, toColumn } from "../../src/model/documents";
import { edited, fieldsFor, valuesOf } from "../../src/model/form";

test("scripts are known by the prefixes that clusters name, and specs and profiles by their keys", () => {
  const kind = (path: string, text: string, language = "yaml") => kindOf(path, language, text, ["#ODD"]);
  assert.equal(kind("/a.py", "\ufeff#!/usr/bin/python\r\n#ODD -n 1\r\n", "python"), "script");
  assert.equal(kind("/a.sh", "#!/bin/sh\n#OTHER -n 1\n", "shellscript"), undefined);
  assert.equal(kind("/a.md", "#ODD -n 1\n", "markdown"), undefined);
  assert.equal(kind("/a.YML", "\ufeffcommand: [a]\r\nnodes: 2\r\ntme: 1h\r\n"), "spec");
  assert.equal(kind("/a.yaml", "scheduler: odd\n"), "profile");
  assert.equal(kind("/job.yaml", "apiVersion: batch/v1\nkind: Job\n"), undefined);
  assert.equal(kind("/compose.yaml", "services: {}\n"), undefined);
});

test("columns count characters, and the editor UTF-16 units", () => {
  assert.deepEqual([toCharacter("😀ab", 3), toColumn("😀ab", 3)], [3, 3]);
});

test("the form changes only what was changed, and keeps comments and other keys", () => {
  const text = "# Mine.\ncommand: [a]\nenv: {X: y}\ntasks: 2\nbuild: {run: make, time: 1h}\nbluegene: {mode: VN}\n";
  const spec = {
    command: ["a"],
    env: { X: "y" },
    tasks: 2,
    build: { run: "make", time: "1h" },
    bluegene: { mode: "VN" },
  };
  assert.equal(edited(text, valuesOf(spec), valuesOf(spec)), text);
  const changes = { command: `a "b c" '$d'`, tasks: "", name: "007", nodes: "4", build: "ninja", "bluegene.mode": "" };
  assert.equal(
    edited(text, valuesOf(spec), { ...valuesOf(spec), ...changes }),
    '# Mine.\ncommand: [a, b c, $d]\nenv: {X: y}\nbuild: {run: ninja, time: 1h}\nname: "007"\nnodes: 4\n',
  );
  assert.throws(() => edited(text, valuesOf(spec), { command: 'a "b' }), /Command has a quote/);
});

test("the form's changes lie over later edits of the file, and a checkpoint keeps its fields", () => {
  const before = valuesOf({ command: ["a"], tasks: 2, checkpoint: { before: "9m" } });
  const later = "command: [b]\ntasks: 2\ncheckpoint: {before: 9m}\n";
  assert.equal(edited(later, before, { ...before, tasks: "3" }), later.replace("2", "3"));
  assert.equal(edited(later, before, { ...before, checkpoint: "" }), "command: [b]\ntasks: 2\n");
  const none = valuesOf({});
  assert.equal(edited("time: 1h\n", none, { ...none, checkpoint: "true" }), "time: 1h\ncheckpoint: {}\n");
});

test("the form leaves out what the cluster lacks, unless there is a value to remove", () => {
  const keys = (values = {}) => fieldsFor({ unsupported_fields: ["account"] }, [], values).map(({ key }) => key);
  for (const key of ["account", "queue", "interconnect", "bluegene.mode"]) {
    assert(!keys().includes(key) && keys({ [key]: "x" }).includes(key), key);
  }
});

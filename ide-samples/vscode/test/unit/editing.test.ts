import assert from "node:assert/strict";
import { test } from "node:test";
import { kindOf, toCharacter, toColumn } from "../../src/model/documents";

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

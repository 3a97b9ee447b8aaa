// Real gcc, make and ld, through a real daemon.

import assert from "node:assert/strict";
import { test } from "node:test";
import { start } from "../../src/model/run";
import type * as wire from "../../src/protocol/generated";
import { connectedProject } from "../support/connected-project";
import { operator } from "../support/local-site";

const FILES = {
  "main.c": "int main(void) {\n  return 0;\n}\n",
  "b/main.c": 'int main(void) {\n\t\treturn "é"[0] + missing;\n}\n',
  "enter.sh": "cd b; gcc -c main.c\n",
  "link/main.c": "int solve(void);\n\nint main(void) {\n  return solve();\n}\n",
  "spaces/Makefile": "all:\n    true\n",
  "fails/Makefile": "all:\n\ttrue\n\tfalse\nx: absent.c\n",
  Makefile: "all:\n\t@cd b && gcc -c main.c\n",
};

test("a build's errors are at their true file, line and column", async (context) => {
  const { target, project, root } = await connectedProject(context, FILES);
  const errors = async (build: string) => {
    let end: wire.BuildEnd | undefined;
    const user = { ...operator(), built: (found: wire.BuildEnd) => (end = found) };
    await assert.rejects(start({ target, project, folder: root, spec: { build, command: ["true"] } }, user), /build/);
    const placed = end?.diagnostics.filter(({ severity }) => severity === "error") ?? [];
    const places = placed.map(({ path, line, column }) => [path, line, column].filter(Boolean).join(":"));
    return [...places, ...(end?.unplaced ?? []).map(({ message }) => message)].join("\n");
  };
  for (const build of ["cd b && gcc -c main.c", "sh enter.sh", "make"]) {
    assert.equal(await errors(build), "b/main.c:2:19", build);
  }
  assert.match(await errors("cd b && gcc -fno-diagnostics-show-caret -c main.c"), /^b\/main.c:2:/);
  assert.equal(await errors("gcc link/main.c"), "link/main.c:4:10");
  assert.equal(await errors("gcc -g link/main.c"), "link/main.c:4");
  assert.match(await errors("gcc main.c -labsent"), /^cannot find -labsent/);
  assert.equal(await errors("make -C spaces"), "spaces/Makefile:2");
  assert.equal(await errors("cd fails; make"), "fails/Makefile:3");
  assert.match(await errors("make -C fails x"), /^No rule to make target .absent.c/);
});

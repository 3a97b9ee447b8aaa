// Files that have changed on both sides.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { write } from "../../support/local-site";
import { until } from "../../support/waiting";
import { editor, scenario, site } from "../scenario";

const JOB = `name: mould
command: [sh, -c, "cat grid.dat; until test -e go; do sleep 0.1; done; echo theirs >result.txt"]
outputs: [result.txt]
`;
const FIRST = { "grid.dat": "first\n", "mesh.dat": "first\n", "notes.txt": "", "job.yaml": JOB };
const { step, workspace } = scenario("conflicts", { files: FIRST });

const here = (path: string) => readFileSync(join(workspace, path), "utf8");
const diffLine = (side: "original" | "modified", text: string) =>
  editor.page.locator(`.monaco-diff-editor .editor.${side} .view-line, .monaco-diff-editor .line-delete`, {
    hasText: text,
  });

step("a run waits while either side is kept, file by file", async () => {
  await editor.command("rmproxy: Sync the Project");
  await editor.printed("Sent 4 files");
  write(workspace, { "grid.dat": "my-grid\n", "mesh.dat": "my-mesh\n" });
  site.run("cd conflicts; echo their-grid >grid.dat; echo their-mesh >mesh.dat");
  await editor.open("job.yaml");
  await editor.lens("Submit").click();
  await diffLine("modified", "my-grid").first().waitFor();

  // The second click finds the same row, which is settled.
  await editor.row(/^grid.dat/).hover();
  await editor
    .row(/^grid.dat/)
    .getByRole("button", { name: "Keep Mine" })
    .dblclick();
  await editor.row(/^grid.dat keeping mine/).waitFor();
  await editor.clickUntil(editor.row(/^mesh.dat changed here/), diffLine("modified", "my-mesh").first());
  await diffLine("original", "their-mesh").first().waitFor();
  await editor.photograph("conflicts", ["dark"]);
  await editor.page.locator(".editor-actions").getByRole("button", { name: "Take the Cluster's" }).click();
  await editor.printed(/my-grid/);
  assert.equal(here("mesh.dat"), "their-mesh\n");
  assert.equal(site.run("cd conflicts; cat .rmproxy/replaced/*/grid.dat mesh.dat"), "their-grid\ntheir-mesh");
});

step("a conflict at a job's end takes none of what is being typed", async () => {
  const { keyboard } = editor.page;
  write(workspace, { "result.txt": "my-result\n" });
  await editor.closeEditors();
  await editor.open("notes.txt");
  await editor.page.locator(".editor-instance .view-lines").click();
  await keyboard.type("before ");
  site.run("touch conflicts/go");
  await diffLine("modified", "my-result").first().waitFor();
  await editor.row(/^result.txt another file has this name/).waitFor();
  await keyboard.type(" after\n");
  await keyboard.press("Control+s");
  await until("the typed text", () => here("notes.txt") === "before  after\n");
  assert.equal(here("result.txt"), "my-result\n");

  await editor.choose(/^Fetch of mould/, "Take All the Cluster's…");
  await editor.dialog("Take the cluster's version of 1 file?", "Take the Cluster's");
  await editor.printed("Yours is kept in");
  assert.equal(here("result.txt"), "theirs\n");
  await editor.row(/^Fetch of mould/).waitFor({ state: "detached" });
});

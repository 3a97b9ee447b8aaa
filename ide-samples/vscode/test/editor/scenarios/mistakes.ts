// Errors are shown where they are, advice is a button, and a stray key or a double click does no harm.

import assert from "node:assert/strict";
import { editor, scenario, site } from "../scenario";

const { step } = scenario("mistakes", {
  files: {
    "main.c": "int main(void) {\n  return 0;\n}\n",
    "b/main.c": "int main(void) {\n\t\treturn missing;\n}\n",
    "build.yaml": "command: [hostname]\nbuild: cd b && gcc -c main.c\n",
    "long.sh": "#!/bin/sh\n#SBATCH --time=2:00:00\n#SBATCH -p debug\n",
  },
});
const named = (name: string) => site.run(`proxyctl status --name ${name} | grep -c ${name}`);

step("puts a build's error at its file and column, until the line is edited", async () => {
  const { page } = editor;
  await editor.open("build.yaml");
  await editor.lens("Submit").click();
  await editor.printed(/build failed/);
  await editor.command("View: Focus Problems");
  const problem = page.locator(".markers-panel").getByRole("treeitem", { name: /missing.*undeclared/ });
  await problem.dblclick();
  await page.locator(".view-line", { hasText: /return\smissing/ }).waitFor();
  await editor.statusBar(/Ln 2, Col 16/);
  await page.keyboard.type("0;//");
  await problem.waitFor({ state: "detached" });
  await editor.command("File: Revert File");
  await editor.closeTerminals();
});

step("starts a preview with its errors, and leaves Enter alone after a whole word", async () => {
  const { page } = editor;
  await editor.open("long.sh");
  await editor.lens("Preview").click();
  await page.locator(".view-line", { hasText: /^#\serror:.*2h/ }).waitFor();
  await editor.closeEditors();
  await editor.open("long.sh");
  await page.keyboard.press("Control+End");
  await page.keyboard.type("#SBATCH -p ");
  const suggestions = page.locator(".suggest-widget.visible .monaco-list-row");
  await suggestions.filter({ hasText: "debug" }).waitFor();
  await page.keyboard.type("batch");
  await suggestions.locator(".highlight", { hasText: "batch" }).waitFor();
  await page.keyboard.press("Enter");
  await editor.statusBar(/Ln 5, Col 1\b/);
  await editor.command("File: Revert File");
  await editor.closeEditors();
});

step("explains with buttons, follows the job, and cancels nothing at a stray key", async () => {
  const { webview, page } = editor;
  site.run("proxyctl submit --key killed -J killed --hold --memory 50M -- sh -c 'echo oh >&2; kill -9 $$'");
  await editor.row(/^killed \d+ · held/).waitFor();
  await editor.choose(/^killed/, "Cancel");
  await page.locator(".monaco-dialog-box .monaco-button:focus").waitFor();
  await editor.photograph("question", ["dark"]);
  await page.keyboard.press("Enter");
  await page.locator(".monaco-dialog-box").waitFor({ state: "detached" });
  await editor.choose(/^killed/, "Explain");
  await webview.getByRole("button", { name: "Release" }).click();
  await webview.getByRole("button", { name: "Resubmit with More Memory…" }).waitFor();
  assert.doesNotMatch(await webview.locator("main").innerText(), /proxyctl|--memory/);
  await editor.photograph("advice");
  await webview.getByRole("button", { name: "Resubmit with More Memory…" }).click();
  await editor.answer("Memory per node", "70M");
  await page
    .getByRole("treeitem", { name: /^killed \d+ · failed/ })
    .nth(1)
    .waitFor();
  const id = /\d+/.exec((await editor.row(/^killed/).getAttribute("aria-label")) ?? "")?.[0];
  assert.match(site.run(`proxyctl show ${id}`), /70M/);
  await editor.closeEditors();
});

step("resubmits one job at a double click, also if the list moves under it", async () => {
  for (const name of ["lower", "upper"]) site.run(`proxyctl run -J ${name} -- true`);
  await editor.row(/^upper \d+ · completed/).waitFor();
  const [lower, upper] = [editor.row(/^lower/), editor.row(/^upper/)];
  await lower.hover();
  await upper.hover();
  // In one turn of the page, so that no load can part the two clicks.
  const rows = [await lower.elementHandle(), await upper.elementHandle()];
  await editor.page.evaluate(
    (rows) => rows.forEach((row) => row.querySelector<HTMLElement>(".codicon-debug-restart")!.click()),
    rows,
  );
  await editor.page
    .getByRole("treeitem", { name: /^lower \d+ · completed/ })
    .nth(1)
    .waitFor();
  assert.deepEqual([named("lower"), named("upper")], ["2", "1"]);
});

step("finds an array by its failed elements, and keeps it unfolded when it ends", async () => {
  site.run("proxyctl submit -J parts --array 1-2 -- sh -c 'test $RMPROXY_ARRAY_INDEX = 2 && sleep 1200'");
  await editor.row(/^parts \d+ · 1 running, 1 failed/).waitFor();
  await editor.command("rmproxy: Filter Jobs");
  await editor.answer("Words of a job's name", "failed");
  await editor.row(/^upper/).waitFor({ state: "detached" });
  await editor.unfold(/^parts/, /^\[1\] failed/);
  await editor.command("rmproxy: Clear the Job Filter");
  site.run("scancel --me");
  await editor.row(/^parts \d+ · .*1 cancelled/).waitFor();
  await editor.row(/^\[2\] cancelled/).waitFor();
});

// The form changes only what the user touched, is current, and outlives a reload. So does the cluster's page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { write } from "../../support/local-site";
import { until } from "../../support/waiting";
import { editor, scenario, site } from "../scenario";

const SPEC = [
  "\ufeff# Odd values.",
  "name: odd",
  "command: [sh, -c, 'echo got $0 $SEED', 001]",
  "env: { SEED: 9007199254740993 }",
  "nodes: two # for now",
  "",
].join("\r\n");

const { step, workspace } = scenario("form", { files: { "odd.yaml": SPEC } });
const field = (name: string) => editor.webview.getByLabel(name, { exact: true });
const press = (name: string) => editor.webview.getByRole("button", { name, exact: true }).click();
const script = (text: string | RegExp) =>
  editor.webview.locator(".preview:not(.outdated) .script", { hasText: text }).waitFor();

step("opens a spec with a mistake, and marks each field at fault", async () => {
  const { webview } = editor;
  await editor.open("odd.yaml");
  await editor.lens("Open in Form").click();
  await webview.locator("#nodes[aria-invalid]").waitFor();
  assert.equal(await field("Nodes").inputValue(), "two");
  assert.match(await webview.locator(".notice.error").innerText(), /^Nodes: /);
  await editor.photograph("form-mistake", ["dark"]);
  await field("Nodes").fill("1");
  await script("echo got");
  assert.deepEqual(await webview.locator(".notice.warning, .notice.error").allInnerTexts(), []);
  await field("Queue").selectOption("debug");
  await field("Time limit").fill("2h");
  await webview.locator("#time[aria-invalid]").waitFor();
  await field("Time limit").fill("9m");
  await webview.locator("[aria-invalid]").waitFor({ state: "detached" });
});

step("follows the file, and keeps its unsaved fields through a reload", async () => {
  write(workspace, { "odd.yaml": SPEC.replace("echo got", "echo now") });
  await script("echo now");
  assert.match(await field("Command").inputValue(), /echo now/);
  await editor.page.locator(".tab.active", { hasText: "Run odd.yaml •" }).waitFor();
  await editor.reload();
  await script(/echo now/);
  const values = await Promise.all(["Nodes", "Queue", "Time limit"].map((name) => field(name).inputValue()));
  assert.deepEqual(values, ["1", "debug", "9m"]);
});

step("says that its preview is not current during an outage", async () => {
  site.cut();
  await editor.webview.locator(".notice", { hasText: "No connection to login" }).waitFor();
  await editor.webview.locator(".preview.outdated").waitFor();
  site.mend();
  await script("echo now");
});

step("runs and saves odd values as they were written", async () => {
  await press("Run");
  await editor.printed("now 001 9007199254740993");
  await press("Save as Spec…");
  await until("the file dialog", async () => (await editor.input.inputValue()).endsWith("odd.yaml"));
  await editor.answer("Save as Spec", join(workspace, "saved.yaml"));
  await editor.page.locator(".tab.active", { hasText: /^saved.yaml/ }).waitFor();
  const expected = `${SPEC.replace("echo got", "echo now").replace("two", "1")}queue: debug\r\ntime: 9m\r\n`;
  assert.equal(readFileSync(join(workspace, "saved.yaml"), "utf8"), expected);
  await editor.closeTerminals();
  await editor.closeEditors();
});

step("says on the cluster's page when its host is gone, and comes back with it", async () => {
  site.run("sbatch -J busy -n 2 --wrap 'sleep 1200'");
  await editor.command("rmproxy: Refresh Jobs");
  await editor.row(/^busy \d+ · running/).waitFor();
  await editor.command("rmproxy: Show the Cluster");
  const { webview } = editor;
  await webview
    .getByRole("gridcell", { name: /CPUs idle, runs your job/ })
    .first()
    .waitFor();
  await editor.photograph("map");
  await editor.choose(/^login/, "Remove from the List");
  await webview
    .getByRole("alert")
    .filter({ hasText: /no connection to login. What you see is from/ })
    .waitFor();
  await press("Connect");
  await webview.getByRole("alert").waitFor({ state: "hidden" });
  await editor.row(/^login tambo$/).waitFor();
});

// Looking into runs: their records, results and differences, and a running job's usage and servers.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { write } from "../../support/local-site";
import { editor, scenario, site } from "../scenario";

const JOB = (seed: number) => `name: cool
command: [sh, cool.sh]
env: {SEED: "${seed}"}
outputs: [result.csv]
`;
const COOL = (steps: number) => `steps=${steps}\necho "ran $steps steps"\necho "heat,$steps" >result.csv\n`;
const SERVE = `name: serve
command: [sh, -c, "test $RMPROXY_RANK = 0 || exec sleep 1200; exec python3 -u -m http.server 0 --bind 127.0.0.1"]
launcher: srun
tasks: 3
`;
const { step, workspace } = scenario("runs", {
  files: {
    ".rmproxy.yaml": "version: 1\nhost: login\nremote: ~/runs\nruns: frozen\n",
    "job.yaml": JOB(1),
    "cool.sh": COOL(100),
    "serve.yaml": SERVE,
    "scan.yaml": "name: scan\ncommand: [echo, '{dt}', '{n}']\nparameters: cases.csv\nhold: true\n",
    "cases.csv": "dt,n\n0.1,64\n0.2,128\n",
    "index.html": "served from the node",
  },
});
const line = (text: RegExp) => editor.page.locator(".view-line", { hasText: text }).first();

step("a resubmit asks which code to run, and two runs compare in the diff editor", async () => {
  await editor.open("job.yaml");
  await editor.lens("Submit").click();
  await editor.printed(/Fetched .*result.csv/);
  write(workspace, { "job.yaml": JOB(2), "cool.sh": COOL(200) });
  await line(/SEED:\s"2"/).waitFor();
  await editor.choose(/^cool \d+ · completed/, "Resubmit");
  await editor.press(/Which code should cool .* You have changed cool.sh, job.yaml/, "Run Today's Code");
  await editor.printed(/ran 200 steps[^]*Fetched/);
  await editor.closeTerminals();
  await editor.closeEditors();

  await editor.choose(/^cool \d+ · completed/, "Compare with Another Run…");
  await editor.pick("cool");
  for (const text of [/env.SEED:\s"1"/, /env.SEED:\s"2"/, /steps=100/, /steps=200/]) await line(text).waitFor();
  await line(/^heat,100/).waitFor();
  await editor.photograph("compare", ["dark"]);
  await editor.closeEditors();
});

step("a job shows what it ran, and opens its results", async () => {
  await editor.choose(/^cool \d+ · completed/, "Show What It Ran");
  await line(/Command:\ssh\scool.sh/).waitFor();
  await line(/Code:\sfrozen/).waitFor();
  await editor.photograph("record", ["dark"]);
  await editor.choose(/^cool \d+ · completed/, "Open Results…");
  await editor.pick("result.csv");
  await line(/heat,200/).waitFor();
  await editor.closeEditors();
});

step("a sweep's rows show their parameters", async () => {
  await editor.open("scan.yaml");
  await editor.lens("Submit").click();
  await editor.unfold(/^scan \d+ · 2 held/, /dt=0.2 n=128/);
  await editor.closeEditors();
});

step("a running job has a chart by rank, with its waste in words", async () => {
  await editor.open("serve.yaml");
  await editor.lens("Submit").click();
  await editor.printed("Serving HTTP");
  await editor.choose(/^serve \d+ · running/, "Show Usage");
  const { webview } = editor;
  await webview.locator(".notice.warning", { hasText: /idle/ }).first().waitFor();
  await webview.getByRole("row", { name: /^rank 0 .* MiB n\d python3/ }).waitFor();
  // A line is joined from its second sample on.
  await webview
    .getByRole("img", { name: "Memory by rank" })
    .locator('path.line[d*="L"]')
    .nth(2)
    .waitFor({ state: "attached" });
  await editor.photograph("usage");
});

step("its server opens in the browser, and its file is never shown with old text", async () => {
  await editor.choose(/^serve \d+ · running/, "Open a Port in the Browser…");
  await editor.page.locator(".quick-input-widget", { hasText: /Its output names \d+/ }).waitFor();
  const [tab] = await Promise.all([editor.page.context().waitForEvent("page"), editor.input.press("Enter")]);
  const port = /127\.0\.0\.1:(\d+)/.exec(await editor.row(/^serve \(\d+\) 127/).innerText())?.[1];
  await tab.waitForURL(new RegExp(`\\b${port}\\b`), { waitUntil: "commit" });
  await tab.close();
  await editor.page.bringToFront();
  // This editor would send the tab through a proxy of its own, which is turned off.
  const page = await fetch(`http://127.0.0.1:${port}/index.html`);
  assert.equal(await page.text(), readFileSync(join(workspace, "index.html"), "utf8"));

  await editor.row(/^serve \d+ · running/).click();
  await editor.choose(/^serve \d+ · running/, "Open a Job's File…");
  await editor.pick(/serve-\d+.err/);
  await line(/GET\s.index.html/).waitFor();
  await fetch(`http://127.0.0.1:${port}/later`);
  await line(/GET\s.later/).waitFor();

  site.run("scancel --me");
  await editor.row(/^serve \(\d+\) 127/).waitFor({ state: "detached" });
  await editor.page.locator(".tab", { hasText: "Usage of serve" }).click();
  await editor.webview.locator(".notice.error", { hasText: "no longer live" }).waitFor();
});

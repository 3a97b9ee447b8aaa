// A user's day with the packaged extension. Each test goes on from the one before.

import assert from "node:assert/strict";
import { chmodSync, cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test, type TestContext } from "node:test";
import { MARKUP } from "../support/crowd";
import { write } from "../support/local-site";
import { until } from "../support/waiting";
import { Editor } from "./editor";
import { PASSPHRASE, Site } from "./site";

const folder = mkdtempSync("/tmp/rmproxy-editor-");
const workspace = join(folder, "heat");
const site = new Site(folder);
const editor = new Editor();
const profile = (name: string, text: string) => site.run(`cat >.config/rmproxy/clusters/${name}.yaml`, text);
let failed = false;

before(async () => {
  chmodSync(folder, 0o755);
  rmSync("screenshots", { recursive: true, force: true });
  cpSync("test/editor/heat", workspace, { recursive: true });
  await site.start();
  site.run("mkdir -p .config/rmproxy/clusters");

  profile(
    "tambo",
    "scheduler: slurm\ndefault: true\npoll: {interval: 2s, min_interval: 1s}\ninterconnects: {infiniband: {match: ib}, myrinet: {match: myri}}\n",
  );

  const paths = { large: site.largeDaemon };
  await editor.start(folder, workspace, {
    "rmproxy.sshCommand": `ssh -F ${site.sshConfig}`,
    "rmproxy.proxyctlPaths": paths,
  });
});

after(async () => {
  await editor.stop().finally(() => site.stop());
  rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
});

function step(name: string, body: (context: TestContext) => Promise<void>): void {
  test(name, async (context) => {
    assert(!failed, "an earlier step failed");
    await body(context).catch(async (error: unknown) => {
      failed = true;
      await editor.page.screenshot({ path: "screenshots/failure.png" });
      throw error;
    });
  });
}

const statusBar = (text: RegExp) => editor.page.locator(".statusbar-item", { hasText: text }).waitFor();
const closeEditors = () => editor.command("View: Close All Editors");
const closeTerminals = () => editor.command("Terminal: Kill All Terminals");

step("connects from the welcome view, installs proxyctl and runs a first job", async () => {
  await editor.page.getByRole("tab", { name: "rmproxy" }).click();
  const connect = editor.page.locator(".welcome-view").getByRole("button", { name: "Connect to a Host" });
  await connect.waitFor();
  await editor.widenSidebar();
  await editor.photograph("welcome", ["dark"]);
  await connect.click();
  await editor.pick("login");
  await editor.dialog("proxyctl is not installed on login", "Install");
  await editor.row(/Run a first job/).click();
  await editor.webview.getByLabel("Script").filter({ hasText: "hostname" }).waitFor();
  await editor.webview.getByRole("button", { name: "Run" }).dblclick();
  assert.match(await editor.printed("completed"), /^n\d\s*$/m);
  await editor.notified("Job hostname (1) completed");
  await editor.row(/^hostname 1 · completed/).waitFor();
  assert.equal(await editor.page.getByRole("treeitem", { name: /^hostname/ }).count(), 1);
  await closeEditors();
});

step("marks a mistake in a batch script, fixes it, completes, explains and submits", async () => {
  const { page } = editor;
  await editor.open("mesh.sh");
  await page.locator(".squiggly-error").waitFor();
  await editor.command("Go to Next Problem (Error, Warning, Info)");
  await page.locator(".marker-widget", { hasText: 'no queue "debgu"' }).waitFor();
  await editor.photograph("lint", ["dark"]);
  await page.keyboard.press("Escape");
  await page.keyboard.press("Control+.");
  await page.locator(".action-widget .monaco-list-row.focused", { hasText: "debug" }).waitFor();
  await page.keyboard.press("Enter");
  await page.locator(".view-line", { hasText: "--partition=debug" }).waitFor();
  await page.locator(".squiggly-error").waitFor({ state: "detached" });

  await page.keyboard.press("End");
  await page.keyboard.type("\n#SBATCH --cpus-per-t");
  await page.keyboard.press("Control+Space");
  await page.locator(".suggest-widget .monaco-list-row", { hasText: "--cpus-per-task" }).click();
  await page.locator(".view-line", { hasText: "--cpus-per-task" }).waitFor();
  await page.keyboard.type("=4");
  for (let left = 0; left < 5; left++) await page.keyboard.press("ArrowLeft");
  await editor.command("Show or Focus Hover");
  await page.locator(".monaco-hover:visible", { hasText: /CPUs/ }).waitFor();

  await editor.lens("Preview").click();
  await page.locator(".view-line", { hasText: /#\ssbatch/ }).waitFor();
  await editor.lens("Submit to tambo on login").click();
  await editor.row(/^mesh 2 · running · \S+ of 20m/).waitFor();
  assert.equal(site.run("squeue -h -j 2 -o '%P %c'"), "debug 4");
  await closeEditors();
});

step("puts a compiler's error in Problems, and submits nothing", async () => {
  const source = readFileSync(join(workspace, "heat.c"), "utf8");
  writeFileSync(join(workspace, "heat.c"), source.replace("&size);", "&sise);"));
  await editor.open("job.yaml");
  await editor.lens("Submit").click();
  await editor.printed(/build.*(failed|exit)/);
  await editor.command("View: Focus Problems");
  await editor.page
    .locator(".markers-panel")
    .getByRole("treeitem", { name: /sise.*undeclared/ })
    .click();
  await editor.page.locator(".tab.active", { hasText: "heat.c" }).waitFor();
  await statusBar(/Ln 16, Col 36/);
  assert.equal(site.run("squeue -h -o %j"), "mesh");
  writeFileSync(join(workspace, "heat.c"), source);
  await closeEditors();
  await closeTerminals();
});

step("syncs, builds and runs an MPI program, whose output arrives live", async () => {
  await editor.open("job.yaml");
  await editor.lens("Submit").click();
  for (const rank of [0, 1, 2, 3]) await editor.printed(`rank ${rank} of 4 is ready`);
  assert.match(await editor.printed("the mesh is coarse"), /▌ .*the mesh is coarse/);
  await editor.terminal.locator(".xterm-fg-2", { hasText: "ready" }).first().waitFor();
  site.run("touch heat/step-1");
  await editor.printed("step 1");
  await statusBar(/2 running/);
});

step("shows jobs from elsewhere, with the reason that they wait and arrays folded", async () => {
  site.run("sbatch -J refine --dependency=afterok:2 -t 2:00:00 --wrap 'sleep 1200'");
  site.run("proxyctl submit -J sweep --array 1-6%2 -t 1h -- sh -c 'test $RMPROXY_ARRAY_INDEX -lt 3 || sleep 1200'");
  await editor.row(/^refine 4 · queued · Dependency/).waitFor();
  await editor.row(/^sweep 5 · .*2 running.*2 completed/).click();
  await editor.row(/^\[3\] .*running/).waitFor();
  await editor.command("Notifications: Clear All Notifications");
  await editor.photograph("jobs");
});

step("maps the nodes, with the user's jobs marked", async () => {
  await editor.command("rmproxy: Show the Cluster");
  const { webview } = editor;
  await webview.getByRole("row", { name: /^debug open 30m/ }).waitFor();
  assert.equal(await webview.getByRole("gridcell").count(), 4);
  await webview.getByRole("gridcell", { name: /^n1, allocated.*runs your job/ }).waitFor();
  await webview.getByRole("grid").press("Home");
  await webview
    .getByRole("status")
    .filter({ hasText: /^n1.*yours: mesh \(2\)/ })
    .waitFor();
  await webview.getByRole("grid").press("ArrowRight");
  await webview
    .getByRole("status")
    .filter({ hasText: /^n2.*heat \(3\)/ })
    .waitFor();
  await editor.photograph("cluster");
  await closeEditors();
});

step("loses the link, says so, and resumes without a gap or a repeat", async () => {
  site.cut();
  await editor.row(/^login reconnecting · stale since/).waitFor();
  await statusBar(/\(stale\)/);
  await editor.photograph("stale", ["dark"]);
  site.run("touch heat/step-2; scancel 5; until grep -q 'step 2' heat/heat-3.out; do sleep 0.1; done");
  site.mend();
  await editor.row(/^login tambo$/).waitFor();
  assert.deepEqual((await editor.printed("step 2")).match(/step \d/g), ["step 1", "step 2"]);
  await editor.notified("Job sweep (5) was cancelled");
  await editor.row(/^sweep 5 · 2 completed, 4 cancelled/).waitFor();
});

step("fetches the outputs, filters by rank and opens a job's file", async () => {
  site.run("touch heat/step-3");
  await editor.printed("Fetched result.csv");
  assert.equal(readFileSync(join(workspace, "result.csv"), "utf8"), "ranks,4\n");
  await editor.row(/^heat 3 · completed/).waitFor();
  await editor.choose(/^heat 3/, "Show One Rank's Output…");
  await editor.answer("The rank", "2");
  await editor.terminal.filter({ hasNotText: "Fetched" }).waitFor();
  assert.deepEqual((await editor.printed("completed")).match(/rank \d of/g), ["rank 2 of"]);
  await editor.choose(/^heat 3/, "Open a Job's File…");
  await editor.pick("heat-3.err");
  await editor.page.locator(".view-line", { hasText: /mesh\sis\scoarse/ }).waitFor();
});

step("replaces only the files that a conflict names, and none at a stray space", async () => {
  const dialog = editor.page.locator(".monaco-dialog-box");
  const sync = async () => {
    await closeTerminals();
    await editor.command("rmproxy: Sync the Project");
  };
  await closeEditors();
  write(workspace, { "grid.dat": "first", "notes.txt": "first" });
  await sync();
  await editor.printed("Sent 2 files");
  write(workspace, { "grid.dat": "mine" });
  site.run("echo theirs >heat/grid.dat; echo theirs >heat/notes.txt");
  await sync();
  await dialog.locator(".monaco-button:focus").waitFor();
  assert.match(await dialog.innerText(), /Replace 1 file on login\?\s+grid.dat: changed here[^\n]*\s+A copy/);
  await editor.photograph("conflict", ["dark"]);
  await editor.page.keyboard.press("Space");
  await editor.printed("changed nothing");
  assert.equal(site.run("cat heat/grid.dat"), "theirs");

  await sync();
  await dialog.waitFor();
  site.run("echo newer >heat/grid.dat");
  await editor.dialog("grid.dat", "Replace");
  await editor.printed(/In conflict[^]*In conflict/);
  await editor.dialog("grid.dat", "Replace");
  assert.match(await editor.printed("Sent 1 file"), /is kept in login:[^]*notes.txt: changed only on the cluster/);
  assert.equal(site.run("cd heat; cat .rmproxy/replaced/*/grid.dat notes.txt grid.dat"), "newer\ntheirs\nmine");

  const names = [..."abcdefghijkl"].map((letter) => `part-${letter}`);
  write(workspace, Object.fromEntries(names.map((name) => [name, "mine"])));
  site.run(`cd heat; touch ${names.join(" ")}`);
  await sync();
  await editor.dialog("and 2 more", "Show All…");
  await editor.pick("part-l");
  await editor.photograph("conflicts", ["dark"]);
  await editor.pick("Replace All 12 Files");
  await editor.printed("Sent 12 files");
  await closeTerminals();
});

step("offers what a job allows, holds one, and cancels two at once", async () => {
  const entries = await editor.menu(/^mesh 2/);
  assert(
    entries.includes("Send a Signal…") && !entries.includes("Hold") && !entries.includes("Resubmit"),
    entries.join(),
  );
  await editor.page.keyboard.press("Escape");
  await editor.choose(/^refine 4/, "Hold");
  await editor.row(/^refine 4 · held/).waitFor();
  await editor.choose(/^refine 4/, "Release");
  await editor.row(/^refine 4 · queued/).click();
  await editor.row(/^mesh 2/).click({ modifiers: ["Control"] });
  await editor.choose(/^mesh 2/, "Cancel");
  await editor.dialog("Cancel 2 jobs?", "Cancel Jobs");
  await editor.row(/^mesh 2 · cancelled/).waitFor();
  await editor.row(/^refine 4 · cancelled/).waitFor();
  await closeTerminals();
});

step("runs a task, explains its failure and resubmits it", async () => {
  await editor.command("Tasks: Run Task");
  await editor.pick(/^Report/);
  assert.match(await editor.printed(/failed: exit code 3/), /no data/);
  await editor.row(/^report \d+ · failed/).waitFor();
  await editor.choose(/^report/, "Explain");
  await editor.page.locator(".view-line", { hasText: /no\sdata/ }).waitFor();
  await editor.photograph("explain", ["dark"]);
  await editor.choose(/^report/, "Resubmit");
  const reports = editor.page.getByRole("treeitem", { name: /^report \d+ · failed/ });
  await until("a second run", async () => (await reports.count()) === 2);
  await editor.choose(/^report/, "Resubmit with Today's Code");
  await until("a third run", async () => (await reports.count()) === 3);
  await closeEditors();
  await closeTerminals();
});

step("fills the form from the cluster, previews a BlueGene job and saves it as a spec", async () => {
  profile("bluegene", "scheduler: slurm\nbluegene: {generation: p}\n");
  await editor.open("job.yaml");
  await editor.lens("Open in Form").click();
  const { webview } = editor;
  const field = (name: string) => webview.getByLabel(name, { exact: true });
  await field("Queue").selectOption({ label: "debug (up to 30m, 2 nodes)" });
  await field("Time limit").fill("2h");
  await webview.locator(".notice.error", { hasText: /30m/ }).waitFor();
  assert.deepEqual(await field("Interconnect").locator("option").allTextContents(), [
    "default",
    "any",
    "infiniband",
    "myrinet",
  ]);
  assert.equal(await field("Mode").count(), 0);
  await field("Queue").selectOption("batch");
  await field("Cluster").selectOption("bluegene on login");
  await field("Mode").selectOption("VN");
  await field("Mapping").selectOption("TXYZ");
  await field("Nodes").fill("4");
  await field("Ranks").fill("");
  await webview.locator(".preview:not(.outdated) .command", { hasText: /mpirun -np 16 -mode VN .*TXYZ/ }).waitFor();
  await editor.command("Notifications: Clear All Notifications");
  await editor.photograph("form");
  await webview.getByRole("button", { name: "Save as Spec…" }).click();
  const saved = join(workspace, "torus.yaml");
  await until("the file dialog", async () => (await editor.input.inputValue()).endsWith("job.yaml"));
  await editor.answer("Save as Spec", saved);
  await editor.page.locator(".tab.active", { hasText: "torus.yaml" }).waitFor();
  assert.match(
    readFileSync(saved, "utf8"),
    /^# Heat flow[^]*nodes: 4\ntime: 2h[^]*bluegene:\n {2}mode: VN\n {2}mapping: TXYZ\n/,
  );
  await closeEditors();
});

step("asks ssh's questions in the editor, beside the first host", async () => {
  await editor.command("rmproxy: Connect to a Host");
  await editor.pick("guarded");
  await editor.dialog("authenticity of host", "Yes");
  await editor.answer("Enter passphrase", "wrong");
  await editor.row(/^Cannot log in to guarded.*Permission denied/).waitFor();
  await editor.choose(/^guarded disconnected/, "Connect");
  await editor.answer("Enter passphrase", PASSPHRASE);
  await editor.row(/^guarded tambo$/).waitFor();
  await editor.command("rmproxy: Connect to a Host");
  await editor.pick("two-factor");
  for (const code of ["000000", "755224"]) {
    await editor.answer("Password:", "open sesame");
    await editor.answer("One-time password", code);
  }
  await editor.row(/^two-factor tambo$/).waitFor();
  for (const host of [/^two-factor/, /^guarded/, /^login/]) {
    await editor.choose(host, "Remove from the List");
    await editor.row(host).waitFor({ state: "detached" });
  }
});

step("stays usable with 5,000 jobs, 10,000 nodes and a log of 200 MB, and shows names as text", async (context) => {
  const timed = async (what: string, work: () => Promise<unknown>) => {
    const start = performance.now();
    await work();
    context.diagnostic(`${what}: ${Math.round(performance.now() - start)} ms`);
  };
  await editor.command("Notifications: Clear All Notifications");
  await editor.command("rmproxy: Connect to a Host");
  await editor.page.getByPlaceholder("Pick a host").fill("large");
  await timed("from connecting to the jobs", async () => {
    await editor.pick("as typed");
    await editor.row(/^sample-5000 5000 · running/).waitFor();
  });
  await statusBar(/125 running, 4,875 waiting/);
  await editor.command("rmproxy: Show the Cluster");
  const { webview } = editor;
  await timed("the map", () => webview.locator(".node[role=gridcell]").nth(9999).waitFor());
  await editor.photograph("large");
  await timed("a key in the map", async () => {
    await webview.locator("[role=grid]").press("End");
    await webview.locator("footer", { hasText: `z${MARKUP}` }).waitFor();
  });
  assert.equal(await webview.locator("img").count(), 0);
  await webview.locator("input").fill("cn001");
  await until("a hundred nodes", async () => (await webview.locator("[role=gridcell]").count()) === 100);
  await editor.photograph("medium", ["light"]);

  await timed("the log", async () => {
    await editor.row(/^sample-5000/).click();
    await editor.printed("the last line");
  });
  await editor.command("rmproxy: Filter Jobs");
  await timed("the filter", async () => {
    await editor.answer("Words of a job's name", "onerror");
    await editor.row(/^<img src=x/).waitFor();
  });
  assert.equal(await editor.row(/^<img/).locator(".codicon-bug, img").count(), 0);
});

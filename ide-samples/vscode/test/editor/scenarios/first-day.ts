// A user's first day, on a cluster that has had no job and has no proxyctl.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MARKUP } from "../../support/crowd";
import { until } from "../../support/waiting";
import { editor, profile, scenario, site } from "../scenario";
import { PASSPHRASE } from "../site";

const { step, workspace } = scenario("first-day", { project: "heat", copy: "heat", connected: false });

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
  await editor.closeEditors();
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
  await editor.closeEditors();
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
  await editor.statusBar(/Ln 16, Col 36/);
  assert.equal(site.run("squeue -h -o %j"), "mesh");
  writeFileSync(join(workspace, "heat.c"), source);
  await editor.closeEditors();
  await editor.closeTerminals();
});

step("syncs, builds and runs an MPI program, whose output arrives live", async () => {
  await editor.open("job.yaml");
  await editor.lens("Submit").click();
  for (const rank of [0, 1, 2, 3]) await editor.printed(`rank ${rank} of 4 is ready`);
  assert.match(await editor.printed("the mesh is coarse"), /▌ .*the mesh is coarse/);
  await editor.terminal.locator(".xterm-fg-2", { hasText: "ready" }).first().waitFor();
  site.run("touch heat/step-1");
  await editor.printed("step 1");
  await editor.statusBar(/2 running/);
});

step("shows jobs from elsewhere, with the reason that they wait and arrays folded", async () => {
  site.run("sbatch -J refine --dependency=afterok:2 -t 2:00:00 --wrap 'sleep 1200'");
  site.run("proxyctl submit -J sweep --array 1-6%2 -t 1h -- sh -c 'test $RMPROXY_ARRAY_INDEX -lt 3 || sleep 1200'");
  await editor.row(/^refine 4 · queued · Dependency/).waitFor();
  await editor.unfold(/^sweep 5 · .*2 running.*2 completed/, /^\[3\] .*running/);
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
  await editor.closeEditors();
});

step("loses the link, says so, and resumes without a gap or a repeat", async () => {
  site.cut();
  await editor.row(/^login reconnecting · stale since/).waitFor();
  await editor.statusBar(/\(stale\)/);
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
  await editor.closeEditors();
  await editor.closeTerminals();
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
  await editor.closeTerminals();
});

step("runs a task, explains its failure and resubmits it", async () => {
  await editor.command("Tasks: Run Task");
  await editor.pick(/^Report/);
  assert.match(await editor.printed(/failed: exit code 3/), /no data/);
  await editor.row(/^report \d+ · failed/).waitFor();
  await editor.choose(/^report/, "Explain");
  await editor.webview.locator("pre", { hasText: "no data" }).waitFor();
  await editor.photograph("explain", ["dark"]);
  await editor.choose(/^report/, "Resubmit");
  const reports = editor.page.getByRole("treeitem", { name: /^report \d+ · failed/ });
  await until("a second run", async () => (await reports.count()) === 2);
  await editor.choose(/^report/, "Resubmit with Today's Code");
  await until("a third run", async () => (await reports.count()) === 3);
  await editor.closeEditors();
  await editor.closeTerminals();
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
  site.run("rm .config/rmproxy/clusters/bluegene.yaml");
  await editor.closeEditors();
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
  await editor.statusBar(/125 running, 4,875 waiting/);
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

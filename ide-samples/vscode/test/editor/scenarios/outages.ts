// What outlasts a reload, a dead link and an upgrade.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { until } from "../../support/waiting";
import { editor, scenario, site } from "../scenario";
import { PASSPHRASE } from "../site";

const JOB = `name: patient
command: [sh, -c, "echo waiting for go; until test -e go; do sleep 0.1; done; echo 42 >answer"]
outputs: [answer]
`;
/** Passes for release 0.1.0, which announces no features. */
const OLDER = `#!/bin/sh
"$0.real" "$@" | sed -u 's/"version":"[^"]*","features":[^]]*]/"version":"0.1.0"/'
`;
const { step, workspace } = scenario("outages", { files: { "job.yaml": JOB } });
const clipboard = () => editor.page.evaluate(() => navigator.clipboard.readText());
let jupyter: URL;

/** Runs a cell as a notebook editor would, through the port that the Ports view names. */
async function runCell(): Promise<void> {
  jupyter.port = /127\.0\.0\.1:(\d+)/.exec(await editor.row(/^jupyter \(\d+\) 127/).innerText())?.[1] ?? "";
  const talk = ["../../tests/programs/talk_to_servers.py", "jupyter", jupyter.href];
  assert.match((await promisify(execFile)("/usr/bin/python3", talk)).stdout, /^\('n\d', 42\)/);
}

step("one command starts Jupyter on a node, and gives a URL that runs a cell", async () => {
  await editor.command("rmproxy: Start Jupyter on a Node");
  await editor.page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await editor.press("Jupyter is ready", "Copy the URL");
  jupyter = new URL(await until("the URL", async () => /^http.*token.*/.exec(await clipboard())?.[0]));
  await runCell();
  const token = jupyter.searchParams.get("token") ?? "";
  assert(token.length > 0 && !site.run("cat outages/jupyter-*").includes(token));
});

step("after a reload, a login that nobody asked for opens no box", async () => {
  // Folded, so that the next host's row is in view.
  await editor.row(/^login/).click();
  await editor.command("rmproxy: Connect to a Host");
  await editor.pick("guarded");
  const [hostKey, passphrase] = [".monaco-dialog-box", ".quick-input-widget:has-text('Enter passphrase')"];
  await editor.page.locator(`${hostKey}:visible, ${passphrase}:visible`).waitFor();
  if (await editor.page.locator(hostKey).isVisible()) await editor.dialog("authenticity of host", "Yes");
  await editor.answer("Enter passphrase", PASSPHRASE);
  await editor.row(/^guarded tambo$/).waitFor();
  await editor.open("job.yaml");
  await editor.lens("Submit").click();
  await editor.printed("waiting for go");

  site.run("cd .local/share/rmproxy/bin; mv proxyctl proxyctl.real; cat >proxyctl; chmod +x proxyctl", OLDER);
  site.cut();
  await editor.row(/^login reconnecting/).waitFor();
  await editor.reload();
  await editor.row(/^login reconnecting/).waitFor();
  await editor.row(/^guarded waits for you to log in/).waitFor();
  assert.equal(await editor.input.count(), 0);
  await editor.press("guarded asks you to log in", "Log In");
  await editor.answer("Enter passphrase", PASSPHRASE);
  await editor.row(/^guarded tambo/).waitFor();
});

step("the link that was down at the reload is made again, and the run fetches its result", async () => {
  site.run("touch outages/go");
  site.mend();
  await until("the result", () => existsSync(join(workspace, "answer")));
  assert.equal(readFileSync(join(workspace, "answer"), "utf8"), "42\n");
});

step("an older daemon is upgraded on request, and the tunnel to Jupyter has outlasted it all", async () => {
  await editor.press("proxyctl 0.1.0 on login is older", "Upgrade");
  await editor.notified("login now has proxyctl");
  assert.equal(site.run("head -c 4 .local/share/rmproxy/bin/proxyctl | tail -c 3"), "ELF");
  await runCell();
});

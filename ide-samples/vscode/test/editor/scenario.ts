// What all scenarios share: one testbed and one editor. Each scenario has a window and a project of its own.

import assert from "node:assert/strict";
import { chmodSync, cpSync, mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { write } from "../support/local-site";
import { Editor } from "./editor";
import { Site } from "./site";

const PROFILE = `scheduler: slurm
default: true
poll: {interval: 2s, min_interval: 1s}
interconnects: {infiniband: {match: ib}, myrinet: {match: myri}}
`;

const folder = mkdtempSync("/tmp/rmproxy-editor-");
export const site = new Site(folder);
export const editor = new Editor();

export const profile = (name: string, text: string) => site.run(`cat >.config/rmproxy/clusters/${name}.yaml`, text);

export async function start(): Promise<void> {
  chmodSync(folder, 0o755);
  await site.start();
  site.run("mkdir -p .config/rmproxy/clusters");
  profile("tambo", PROFILE);
  await editor.start(folder, {
    "rmproxy.sshCommand": `ssh -F ${site.sshConfig}`,
    "rmproxy.proxyctlPaths": { large: site.largeDaemon },
  });
}

export async function stop(): Promise<void> {
  await editor.stop().finally(() => site.stop());
  await rm(folder, { recursive: true, force: true, maxRetries: 10 });
}

interface Setting {
  /** The project's name, by default the scenario's. */
  project?: string;
  /** A folder in test/editor, to copy into the project. */
  copy?: string;
  /** More files of the project, by their paths. */
  files?: Record<string, string>;
  /** Whether the window starts with the Jobs view open and `login` connected. By default it does. */
  connected?: boolean;
}

/**
 * Opens a new window on a project in the home on the host `login`. `name` is the file's. Each step goes on from the last.
 * The jobs of earlier scenarios are in the list, ended, so give yours names of their own and expect no particular id.
 */
export function scenario(name: string, { project = name, copy, files = {}, connected = true }: Setting = {}) {
  const workspace = join(folder, project);
  let [failures, unpassed] = [0, 0];

  function step(title: string, body: (context: TestContext) => Promise<void>): void {
    unpassed++;
    test(`${name}: ${title}`, async (context) => {
      assert(failures === 0 || process.env.KEEP_GOING, "an earlier step failed");
      await body(context).catch(async (error: unknown) => {
        await editor.page.screenshot({ path: `screenshots/failure-${name}-${++failures}.png` });
        await editor.page.keyboard.press("Escape");
        throw error;
      });
      if (--unpassed === 0) write("screenshots", { [`passed/${name}`]: "" });
    });
  }

  step("opens its window", async () => {
    site.mend();
    site.run("scancel --me");
    if (copy) cpSync(join("test/editor", copy), workspace, { recursive: true });
    write(workspace, { ".rmproxy.yaml": `version: 1\nhost: login\nremote: ~/${project}\n`, ...files });
    await editor.openWindow(workspace);
    if (connected) await connect();
  });
  return { workspace, step };
}

async function connect(): Promise<void> {
  const isInstalled = site.run("command -v proxyctl || true") !== "";
  await editor.page.getByRole("tab", { name: "rmproxy" }).click();
  const button = editor.page.locator(".welcome-view").getByRole("button", { name: "Connect to a Host" });
  await button.waitFor();
  await editor.widenSidebar();
  await button.click();
  await editor.pick("login");
  if (!isInstalled) await editor.dialog("proxyctl is not installed on login", "Install");
  await editor.row(/^login tambo/).waitFor();
}

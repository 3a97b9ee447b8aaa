// The cluster view's side in the extension. It asks for nodes only while it is looked at.

import * as vscode from "vscode";
import { targetName, type Host, type Target } from "../model/host";
import { clock } from "../model/job-rows";
import { label } from "../model/wording";
import { describe, Failure } from "../protocol/failure";
import type { ClusterState, FromCluster, ToCluster } from "../webview/messages";
import type { Hosts } from "./hosts";
import { Page, restorer } from "./page";

const CHECK_MS = 1000;
const RENEW_MS = 60_000;
/** After one of the user's jobs has started or ended. */
const RENEW_SOON_MS = 5000;

const pages = new Map<string, ClusterPage>();

export function showCluster(hosts: Hosts, home: vscode.Uri, target: Target): void {
  const title = targetName(target);
  const open = pages.get(title);
  if (open) open.page.panel.reveal();
  else new ClusterPage(hosts, home, { title, host: target.host.name, cluster: target.cluster });
}

export function clusterRestorer(hosts: Hosts, home: vscode.Uri): vscode.Disposable {
  return restorer<ClusterState>("cluster", (state, panel) => new ClusterPage(hosts, home, state, panel));
}

class ClusterPage {
  readonly page: Page<ToCluster, FromCluster>;
  private asked?: { at: number; isOnline: boolean; running: string };
  private turns = 0;

  constructor(
    private readonly hosts: Hosts,
    home: vscode.Uri,
    private readonly state: ClusterState,
    panel?: vscode.WebviewPanel,
  ) {
    this.page = new Page(home, "cluster", panel ?? state.title, async ({ type }) => {
      if (type === "connect") await hosts.connect(state.host);
      await this.load();
    });
    pages.set(state.title, this);
    const timer = setInterval(() => this.check(), CHECK_MS);
    this.page.panel.onDidDispose(() => {
      clearInterval(timer);
      pages.delete(state.title);
    });
  }

  /** By its name, since it may have been removed and added again. */
  private get host(): Host | undefined {
    return this.hosts.all().find(({ name, link }) => name === this.state.host && link.state === "connected");
  }

  private jobs() {
    return this.host?.jobs.all().filter((job) => job.cluster === this.state.cluster && !job.final) ?? [];
  }

  private running(): string {
    const running = this.jobs().filter((job) => job.state === "running");
    return JSON.stringify(running.map((job) => [job.id, job.array?.counts]));
  }

  private check(): void {
    if (!this.asked || !this.page.panel.visible) return;
    const age = Date.now() - this.asked.at;
    const isDue = age > RENEW_MS || (age > RENEW_SOON_MS && this.running() !== this.asked.running);
    if (Boolean(this.host) !== this.asked.isOnline || (isDue && vscode.window.state.focused)) void this.load();
  }

  private async load(): Promise<void> {
    const { host, state } = this;
    const turn = ++this.turns;
    this.asked = { at: Date.now(), isOnline: Boolean(host), running: this.running() };
    let message: ToCluster;
    try {
      if (!host) throw new Failure("connection", `there is no connection to ${state.host}`);
      const [{ nodes }, { queues }] = await Promise.all([
        host.link.call("cluster.nodes", { cluster: state.cluster }),
        host.link.call("cluster.queues", { cluster: state.cluster }),
      ]);
      const jobs = this.jobs().map((job): [string, string] => [job.key ?? job.id ?? "", label(job)]);
      message = { type: "cluster", state, time: clock(new Date()), nodes, queues, jobs };
    } catch (error) {
      message = { type: "trouble", state, text: describe(error), offline: !this.host };
    }
    if (turn === this.turns) this.page.send(message);
  }
}

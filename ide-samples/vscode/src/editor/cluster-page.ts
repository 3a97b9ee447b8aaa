// The cluster view's side in the extension. It asks for nodes only while it is looked at.

import * as vscode from "vscode";
import { targetName, type Target } from "../model/host";
import { clock } from "../model/job-rows";
import { label } from "../model/wording";
import { describe } from "../protocol/failure";
import type { FromCluster, ToCluster } from "../webview/messages";
import { Page } from "./page";

const CHECK_MS = 1000;
const RENEW_MS = 60_000;
/** After one of the user's jobs has started or ended, or the link has come back. */
const RENEW_SOON_MS = 5000;

const pages = new Map<string, ClusterPage>();

export function showCluster(home: vscode.Uri, target: Target): void {
  const open = pages.get(targetName(target));
  if (open) open.page.panel.reveal();
  else pages.set(targetName(target), new ClusterPage(home, target));
}

class ClusterPage {
  readonly page: Page<ToCluster, FromCluster>;
  private asked?: { at: number; situation: string };
  private loading = false;

  constructor(
    home: vscode.Uri,
    private readonly target: Target,
  ) {
    this.page = new Page(home, "cluster", targetName(target), () => this.load());
    const timer = setInterval(() => this.check(), CHECK_MS);
    this.page.panel.onDidDispose(() => {
      clearInterval(timer);
      pages.delete(targetName(target));
    });
  }

  private jobs() {
    return this.target.host.jobs.all().filter((job) => job.cluster === this.target.cluster && !job.final);
  }

  private situation(): string {
    const running = this.jobs().filter((job) => job.state === "running");
    return JSON.stringify([this.target.host.link.state, running.map((job) => [job.id, job.array?.counts])]);
  }

  private check(): void {
    if (!this.asked || !this.page.panel.visible || !vscode.window.state.focused) return;
    const age = Date.now() - this.asked.at;
    if (age > RENEW_MS || (age > RENEW_SOON_MS && this.situation() !== this.asked.situation)) void this.load();
  }

  private async load(): Promise<void> {
    if (this.loading) return;
    const { host, cluster } = this.target;
    [this.loading, this.asked] = [true, { at: Date.now(), situation: this.situation() }];
    const title = targetName(this.target);
    try {
      const [{ nodes }, { queues }] = await Promise.all([
        host.link.call("cluster.nodes", { cluster }),
        host.link.call("cluster.queues", { cluster }),
      ]);
      const jobs = this.jobs().map((job): [string, string] => [job.key ?? job.id ?? "", label(job)]);
      this.page.send({ type: "cluster", title, time: clock(new Date()), nodes, queues, jobs });
    } catch (error) {
      this.page.send({ type: "trouble", title, text: describe(error) });
    } finally {
      this.loading = false;
    }
  }
}

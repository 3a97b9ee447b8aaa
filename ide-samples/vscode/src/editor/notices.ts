// The count in the status bar, and the notification when jobs end.

import * as vscode from "vscode";
import { hasOutput } from "../model/follow";
import { inert } from "../model/inert";
import { distinct, tally } from "../model/tally";
import { isTroubled, plural, summary } from "../model/wording";
import type { Hosts } from "./hosts";
import type { Chosen } from "./job-picker";
import { gathered, report, setting } from "./messages";
import { showOutput } from "./terminals";

const COUNT_MS = 300;
/** Jobs that end within this time share one notification. */
const NOTIFY_MS = 1000;

export function statusBar(hosts: Hosts): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("jobs", vscode.StatusBarAlignment.Left);
  Object.assign(item, { name: "rmproxy jobs", command: "rmproxy.jobs.focus" });
  const update = gathered(COUNT_MS, () => {
    const shown = hosts
      .all()
      .filter((host) => host.loaded && (host.link.state !== "disconnected" || host.link.problem));
    if (shown.length === 0) return item.hide();
    const words = tally(shown.flatMap((host) => host.jobs.all()));
    const stale = shown.some((host) => host.staleSince || host.clusters.some(({ health }) => isTroubled(health)));
    item.text = `$(${stale ? "warning" : "server"}) ${words}${stale ? " (stale)" : ""}`;
    item.tooltip = shown.map((host) => `${host.name}: ${host.link.state}`).join("\n");
    item.backgroundColor = stale ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    item.show();
  });
  hosts.on("jobs", update).on("clusters", update);
  return item;
}

function wentWrong({ job }: Chosen): boolean {
  return job.state !== "completed" && job.state !== "cancelled";
}

export function notifyOfEnds(hosts: Hosts): void {
  const ended: Chosen[] = [];
  const soon = gathered(NOTIFY_MS, () => void notify(distinct(ended.splice(0), ({ job }) => job)).catch(report));
  hosts.on("ended", (host, job) => {
    const wanted = setting<string>("notifications");
    if (wanted === "none" || job.parent || (wanted === "failures" && !wentWrong({ host, job }))) return;
    ended.push({ host, job });
    soon();
  });
}

async function notify(ended: Chosen[]): Promise<void> {
  const wrong = ended.filter(wentWrong);
  const show = (text: string, ...buttons: string[]) =>
    vscode.window[wrong.length ? "showWarningMessage" : "showInformationMessage"](inert(text), ...buttons);
  const [first] = ended;
  if (!first || ended.length > 1) {
    const text = `${plural(ended.length, "job")} ended${wrong.length ? `, ${wrong.length} of them badly` : ""}.`;
    if (await show(text, "Show Jobs")) await vscode.commands.executeCommand("rmproxy.jobs.focus");
    return;
  }
  const buttons = [...(hasOutput(first.job) ? ["Show Output"] : []), ...(wrong.length ? ["Explain"] : [])];
  const choice = await show(summary(first.job), ...buttons);
  if (choice === "Show Output") showOutput(first.host, first.job);
  if (choice === "Explain") await vscode.commands.executeCommand("rmproxy.explain", first);
}

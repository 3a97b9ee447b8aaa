// The Jobs view.

import * as vscode from "vscode";
import { inert } from "../model/inert";
import { clock, type Row } from "../model/job-rows";
import { JobTree, ROOT } from "../model/job-tree";
import { Lookout } from "../model/lookout";
import { facts } from "../model/wording";
import type { Hosts } from "./hosts";
import { busy, command, gathered } from "./messages";

const REDRAW_MS = 200;
const CLOCK_MS = 1000;

export class JobsView implements vscode.TreeDataProvider<string> {
  readonly tree: JobTree;
  private readonly changed = new vscode.EventEmitter<string[] | undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view: vscode.TreeView<string>;
  private readonly soon = gathered(REDRAW_MS, () => this.redraw());

  constructor(hosts: Hosts, subscriptions: vscode.Disposable[]) {
    this.tree = new JobTree(() => hosts.all(), this.soon);
    this.view = vscode.window.createTreeView("rmproxy.jobs", { treeDataProvider: this, canSelectMany: true });
    hosts.on("jobs", this.soon).on("clusters", this.soon);
    const lookout = new Lookout(() => hosts.all());
    const timer = setInterval(() => {
      const since = lookout.tick(this.view.visible, vscode.window.state.focused, Date.now());
      const description = since === undefined ? undefined : `jobs from elsewhere as of ${clock(new Date(since))}`;
      if (this.view.description !== description) this.view.description = description;
      this.soon();
    }, CLOCK_MS);
    const fold = (id: string, folded: boolean): void => {
      this.tree.setFolded(id, folded);
      this.soon();
    };
    subscriptions.push(
      this.view,
      new vscode.Disposable(() => clearInterval(timer)),
      this.view.onDidChangeVisibility(this.soon),
      this.view.onDidExpandElement(({ element }) => fold(element, false)),
      this.view.onDidCollapseElement(({ element }) => fold(element, true)),
      command("refresh", async () => {
        // This also tries a broken link at once.
        const wanted = hosts.all().filter(({ link }) => link.state !== "disconnected");
        await busy("Refreshing the jobs", () => Promise.all(wanted.map((host) => lookout.refresh(host))));
      }),
      command("filter", () => this.askFilter()),
      command("clearFilter", () => this.setFilter("")),
      command("openRow", () => this.open(this.tree.row(this.view.selection[0] ?? ROOT))),
    );
  }

  getChildren(parent = ROOT): string[] {
    return this.tree.children(parent);
  }

  getTreeItem(id: string): vscode.TreeItem {
    const row = this.tree.row(id);
    if (!row) return { id, label: "" };
    const { label, description = "", icon, offers, folded } = row.look;
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    return {
      id,
      label: inert(label),
      description: inert(description),
      accessibilityInformation: { label: `${label} ${description}`.trim() },
      iconPath: icon && new vscode.ThemeIcon(icon[0], icon[1] ? new vscode.ThemeColor(icon[1]) : undefined),
      contextValue: offers,
      collapsibleState: folded === undefined ? None : folded ? Collapsed : Expanded,
      // A command with arguments would cease to exist whenever its row is drawn again.
      command: folded === undefined ? { command: "rmproxy.openRow", title: "Open" } : undefined,
    };
  }

  resolveTreeItem(item: vscode.TreeItem, id: string): vscode.TreeItem {
    const row = this.tree.row(id);
    item.tooltip = row?.job ? facts(row.job, Date.now()) : row?.look.label;
    return item;
  }

  private redraw(): void {
    if (!this.view.visible) return;
    const ids = this.tree.changes();
    if (ids.length > 0) this.changed.fire(ids.includes(ROOT) ? undefined : ids);
  }

  private async open(row?: Row): Promise<void> {
    if (row?.kind === "more") this.tree.showMore(row);
    if (row?.kind === "older") await row.host.loadHistory();
    this.redraw();
    if (row?.kind === "job") await vscode.commands.executeCommand("rmproxy.showOutput", row.id);
    if (row?.kind === "first") await vscode.commands.executeCommand("rmproxy.newJob", row.id);
    if (row?.kind === "trouble") void vscode.window.showWarningMessage(inert(row.look.label));
  }

  private askFilter(): void {
    const box = vscode.window.createInputBox();
    box.value = this.tree.filter;
    box.prompt = "Words of a job's name, id, state, queue, cluster, reason or parameters.";
    box.onDidChangeValue((value) => this.setFilter(value));
    box.onDidAccept(() => box.hide());
    box.onDidHide(() => box.dispose());
    box.show();
  }

  private setFilter(filter: string): void {
    this.tree.filter = filter.trim();
    this.view.message = this.tree.filter ? inert(`Only jobs that match "${this.tree.filter}"`) : undefined;
    void vscode.commands.executeCommand("setContext", "rmproxy.filtered", this.tree.filter !== "");
    this.soon();
  }
}

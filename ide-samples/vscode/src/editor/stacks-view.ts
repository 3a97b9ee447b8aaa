// The Stacks view, which answers "Where Is It Stuck?".

import { existsSync } from "node:fs";
import * as vscode from "vscode";
import { inert } from "../model/inert";
import { identity } from "../model/job-table";
import type { JobTree } from "../model/job-tree";
import { readStacks, type Source, type StackRow } from "../model/stacks";
import { label } from "../model/wording";
import { describe } from "../protocol/failure";
import { remoteUri } from "./files";
import type { Hosts } from "./hosts";
import { projectOn } from "./job-files";
import { canEnter, jobPicker, type Chosen } from "./job-picker";
import { command } from "./messages";

const VIEW = "rmproxy.stacks";

interface Look extends Chosen {
  rows: StackRow[];
  /** When the rows were read. */
  at?: Date;
  isReading: boolean;
  problem?: string;
}

export class StacksView implements vscode.TreeDataProvider<StackRow> {
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView(VIEW, { treeDataProvider: this });
  private look?: Look;

  register(hosts: Hosts, jobs: JobTree): vscode.Disposable[] {
    hosts.on("ended", () => this.describe());
    return [
      this.view,
      jobPicker(hosts, jobs).one("showStacks", canEnter, (chosen) => this.show(chosen, [])),
      command("refreshStacks", () => this.look && this.show(this.look, this.look.rows, this.look.at)),
      command("closeStacks", () => this.set(undefined)),
      command("openFrame", (source: Source) => this.open(source)),
    ];
  }

  getChildren(parent?: StackRow): StackRow[] {
    return (parent ? parent.children : this.look?.rows) ?? [];
  }

  getTreeItem({ label, description = "", icon, folded, tooltip, source }: StackRow): vscode.TreeItem {
    const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
    return {
      label: inert(label),
      description: inert(description),
      tooltip,
      accessibilityInformation: { label: `${label} ${description}`.trim() },
      iconPath: icon && new vscode.ThemeIcon(icon[0], icon[1] ? new vscode.ThemeColor(icon[1]) : undefined),
      collapsibleState: folded === undefined ? None : folded ? Collapsed : Expanded,
      command: source && { command: "rmproxy.openFrame", title: "Open", arguments: [source] },
    };
  }

  /** The earlier `rows` stay until there are new ones. */
  private async show({ host, job }: Chosen, rows: StackRow[], at?: Date): Promise<void> {
    await host.need("stacks", "to read stacks");
    const look: Look = { host, job, rows, at, isReading: true };
    await this.set(look);
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    try {
      const read = async () => readStacks(host, job, await projectOn(host));
      [look.rows, look.at] = [await vscode.window.withProgress({ location: { viewId: VIEW } }, read), new Date()];
    } catch (error) {
      look.problem = describe(error);
    }
    look.isReading = false;
    if (this.look === look) await this.set(look);
  }

  private async set(look?: Look): Promise<void> {
    this.look = look;
    await vscode.commands.executeCommand("setContext", "rmproxy.hasStacks", look !== undefined);
    this.describe();
    this.changed.fire(undefined);
  }

  private describe(): void {
    if (!this.look) return;
    const { host, job, at, isReading, problem } = this.look;
    const hasEnded = host.jobs.get(identity(job))?.final;
    const age = at && `As it was at ${at.toLocaleTimeString()}.${hasEnded ? " The job has ended since." : ""}`;
    this.view.description = inert(label(job));
    this.view.message = inert(isReading ? "Reading the stacks…" : [problem, age].filter(Boolean).join(" "));
  }

  private async open({ local, remote, line }: Source): Promise<void> {
    if (!this.look) return;
    const uri = local && existsSync(local) ? vscode.Uri.file(local) : remoteUri(this.look.host, remote);
    const start = new vscode.Position(Math.max(line, 1) - 1, 0);
    await vscode.window.showTextDocument(uri, { selection: new vscode.Range(start, start) });
  }
}

// The commands that look into a run: its record, results, usage and servers.

import type * as vscode from "vscode";
import type { JobTree } from "../model/job-tree";
import type { Hosts } from "./hosts";
import { jobPicker, type Chosen } from "./job-picker";
import { startJupyter } from "./jupyter";
import { command } from "./messages";
import { Ports } from "./ports";
import { compareRuns, openResults, showRecord, sourceProvider } from "./records";
import { showUsage } from "./usage-page";

const isOwn = ({ job }: Chosen) => Boolean(job.key);
const isRunning = ({ job }: Chosen) => job.state === "running" && !job.array;

export function runViews(hosts: Hosts, tree: JobTree, context: vscode.ExtensionContext): vscode.Disposable[] {
  const { one, many } = jobPicker(hosts, tree);
  const ports = new Ports(hosts, context.workspaceState);
  return [
    sourceProvider(hosts),
    ...ports.register(),
    one("showRecord", isOwn, showRecord),
    one("openResults", isOwn, openResults),
    many("compare", isOwn, compareRuns),
    one("showUsage", isRunning, (chosen) => showUsage(context.extensionUri, chosen)),
    one("openPort", isRunning, (chosen) => ports.openInBrowser(chosen)),
    command("startJupyter", (row?: string) => startJupyter(hosts, ports, tree.row(row ?? "")?.host.name)),
  ];
}

// The `rmproxy` type of tasks.json.

import { resolve } from "node:path";
import * as vscode from "vscode";
import type { Hosts } from "./hosts";
import { carryOut, runOf } from "./running";
import { Pane } from "./terminals";

const TYPE = "rmproxy";
const MOST_DETECTED = 50;

interface Definition extends vscode.TaskDefinition {
  file: string;
  host?: string;
  cluster?: string;
  wait?: boolean;
}

export function taskProvider(hosts: Hosts): vscode.Disposable {
  function taskOf(definition: vscode.TaskDefinition, scope: vscode.Task["scope"], name: string): vscode.Task {
    const folder = typeof scope === "object" ? scope : vscode.workspace.workspaceFolders?.[0];
    const execution = new vscode.CustomExecution((resolved) => {
      const { file, host, cluster, wait = true } = resolved as Definition;
      const pane = new Pane(async (pane) => {
        const document = await vscode.workspace.openTextDocument(resolve(folder?.uri.fsPath ?? "", file));
        return carryOut(await runOf(hosts, document, { host, cluster }), pane, wait);
      });
      return Promise.resolve(pane);
    });
    return new vscode.Task(definition, scope ?? vscode.TaskScope.Workspace, name, TYPE, execution, []);
  }

  return vscode.tasks.registerTaskProvider(TYPE, {
    async provideTasks() {
      const files = await vscode.workspace.findFiles("**/{job,*.job}.{yaml,yml}", undefined, MOST_DETECTED);
      return files.map((uri) => {
        const file = vscode.workspace.asRelativePath(uri, false);
        return taskOf({ type: TYPE, file }, vscode.workspace.getWorkspaceFolder(uri), `run ${file}`);
      });
    },
    resolveTask: (task) => taskOf(task.definition, task.scope, task.name),
  });
}

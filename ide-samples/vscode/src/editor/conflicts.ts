// The Conflicts view. It never takes the keyboard, and its rows stay in place, so a stray key or click settles nothing.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Conflicts, Side } from "../model/conflicts";
import { inert } from "../model/inert";
import type { Operator } from "../model/operator";
import { label, plural } from "../model/wording";
import type * as wire from "../protocol/generated";
import { remoteUri, rereadFile } from "./files";
import { command, confirm, report } from "./messages";
import { EMPTY_TEXT } from "./texts";

const VIEW = "rmproxy.conflicts";
/** Rows that are all settled stay this long, so that the second click of a double click hits nothing else. */
const LINGER_MS = 1000;

/** The conflicts of one sync or fetch. */
interface Group {
  id: string;
  conflicts: Conflicts;
  /** The paths whose choice is being carried out. */
  busy: Set<string>;
  /** Absent once it has been called. */
  end?: (plansAgain: boolean) => void;
}

interface Row {
  group: Group;
  file?: wire.Conflict;
}

const groups = new Map<string, Group>();
const changed = new vscode.EventEmitter<undefined>();
let view: vscode.TreeView<string> | undefined;
let count = 0;

export function conflictsView(): vscode.Disposable[] {
  view = vscode.window.createTreeView<string>(VIEW, {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getChildren: (id) =>
        id ? groups.get(id)?.conflicts.files.map((_, index) => `${id}/${index}`) : [...groups.keys()],
      getParent: (id) => (id.includes("/") ? id.split("/")[0] : undefined),
      getTreeItem: (id) => ({ id, ...itemOf(rowOf(id)) }),
    },
  });
  // A button whose row is being drawn again gives no row. The selected one must not be settled in its place.
  const onRow = (name: string, act: (row: Row) => unknown) =>
    command(name, (at?: string | vscode.Uri) => {
      const row = at instanceof vscode.Uri ? rowOfFile(at) : rowOf(at ?? "");
      return row && act(row);
    });
  return [
    view,
    command("compareConflict", () => {
      const row = rowOf(view?.selection[0] ?? "");
      return row?.file && compare(row.group.conflicts, row.file);
    }),
    onRow("keepMine", ({ group, file }) => file && keep(group, [file], "mine")),
    onRow("takeTheirs", ({ group, file }) => file && keep(group, [file], "theirs")),
    onRow("keepAllMine", ({ group }) => keepAll(group, "mine")),
    onRow("takeAllTheirs", ({ group }) => keepAll(group, "theirs")),
    onRow("checkConflicts", ({ group }) => group.end?.(true)),
    onRow("leaveConflicts", ({ group }) => group.end?.(false)),
  ];
}

/** Lists the conflicts, and opens the first beside the editor. Resolves as `Operator.settle` does. */
export function settle(conflicts: Conflicts, { screen, signal }: Pick<Operator, "screen" | "signal">) {
  const group: Group = { id: String(++count), conflicts, busy: new Set() };
  screen.say("Choose a side for each file in the Conflicts view. Ctrl-C here leaves them as they are.");
  return new Promise<boolean>((resolve) => {
    const stop = () => group.end?.(false);
    group.end = (plansAgain) => {
      group.end = undefined;
      signal.removeEventListener("abort", stop);
      void redraw();
      setTimeout(() => groups.delete(group.id) && void redraw(), LINGER_MS);
      resolve(plansAgain);
    };
    signal.addEventListener("abort", stop);
    groups.set(group.id, group);
    if (signal.aborted) return stop();
    present(group).catch(report);
  });
}

async function present({ id, conflicts }: Group): Promise<void> {
  await redraw();
  // A view that is still being made cannot reveal a row, and shows its rows all the same.
  await Promise.resolve(view?.reveal(id, { select: false, focus: false })).catch(() => {});
  const first = conflicts.files.find(({ remote }) => remote?.kind === "file");
  if (first) await compare(conflicts, first, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
}

function rowOf(id: string): Row | undefined {
  const [name = "", index] = id.split("/");
  const group = groups.get(name);
  return group && { group, file: index === undefined ? undefined : group.conflicts.files[Number(index)] };
}

function openRows(): (Row & { uri: vscode.Uri })[] {
  return [...groups.values()].flatMap((group) => {
    const root = vscode.Uri.file(group.conflicts.transfer.project.root);
    const files = group.end ? group.conflicts.open : [];
    return files.map((file) => ({ group, file, uri: vscode.Uri.joinPath(root, file.path) }));
  });
}

function rowOfFile({ fsPath }: vscode.Uri): Row | undefined {
  return openRows().findLast(({ uri }) => uri.fsPath === fsPath);
}

async function redraw(): Promise<void> {
  const paths = openRows().map(({ uri }) => uri.fsPath);
  changed.fire(undefined);
  if (view) view.badge = paths.length > 0 ? { value: paths.length, tooltip: "Files in conflict" } : undefined;
  await vscode.commands.executeCommand("setContext", "rmproxy.conflictPaths", paths);
  await vscode.commands.executeCommand("setContext", "rmproxy.hasConflicts", groups.size > 0);
}

function itemOf(row?: Row): vscode.TreeItem {
  if (!row) return { label: "" };
  const { group, file } = row;
  const { transfer, chosen, open } = group.conflicts;
  if (!file) {
    const what = transfer.job ? `Fetch of ${label(transfer.job)}` : `Sync of ${basename(transfer.project.root)}`;
    return {
      label: inert(what),
      description: inert(`${transfer.host.name} · ${plural(open.length, "file")} left`),
      collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
      contextValue: group.end && "group",
    };
  }
  const side = chosen.get(file.path);
  const [isBusy, outcome] = [group.busy.has(file.path), side === "mine" ? "keeping mine" : "took the cluster's"];
  const description = side ? outcome : file.reason;
  return {
    label: inert(file.path),
    description: inert(description),
    accessibilityInformation: { label: `${file.path} ${description}` },
    iconPath: side
      ? new vscode.ThemeIcon("check")
      : new vscode.ThemeIcon(isBusy ? "loading~spin" : "diff", new vscode.ThemeColor("list.warningForeground")),
    contextValue: side || isBusy || !group.end ? "settled" : file.remote?.kind === "file" ? "open takable" : "open",
    command: { command: "rmproxy.compareConflict", title: "Compare" },
  };
}

/** The local file is on the right, where it can be edited into a merge. */
async function compare(conflicts: Conflicts, file: wire.Conflict, options?: vscode.TextDocumentShowOptions) {
  const { host } = conflicts.transfer;
  if (file.remote?.kind !== "file") {
    return void vscode.window.showInformationMessage(inert(`${file.path} cannot be compared: ${file.reason}.`));
  }
  const [theirs, local] = [remoteUri(host, conflicts.remotePath(file)), await conflicts.localPath(file)];
  rereadFile(theirs);
  const mine = existsSync(local) ? vscode.Uri.file(local) : EMPTY_TEXT;
  const title = `${basename(local)} (${host.name} ↔ mine)`;
  const shown = vscode.window.tabGroups.all.find(({ activeTab }) => activeTab?.label.endsWith(" ↔ mine)"));
  const place = { preserveFocus: true, ...options, ...(shown && { viewColumn: shown.viewColumn }) };
  await vscode.commands.executeCommand("vscode.diff", theirs, mine, title, place);
}

async function keep(group: Group, files: wire.Conflict[], side: Side): Promise<void> {
  const { conflicts, busy } = group;
  for (const file of files) {
    if (!group.end || busy.has(file.path) || conflicts.chosen.has(file.path)) continue;
    busy.add(file.path);
    try {
      if (files.length === 1) void redraw();
      const local = await conflicts.localPath(file);
      // What was typed into the diff is sent, or else is in the copy that is kept.
      const edited = vscode.workspace.textDocuments.find(({ isDirty, fileName }) => isDirty && fileName === local);
      if (edited && !(await edited.save()) && edited.isDirty) throw new Error(`${local} could not be saved`);
      await conflicts.keep(file, side);
    } catch (error) {
      report(error);
      break;
    } finally {
      busy.delete(file.path);
    }
  }
  if (conflicts.open.length === 0) group.end?.(true);
  await redraw();
}

async function keepAll(group: Group, side: Side): Promise<void> {
  const files = group.conflicts.open.filter(({ remote }) => side === "mine" || remote?.kind === "file");
  const [whose, action] = side === "mine" ? ["Keep your", "Keep Mine"] : ["Take the cluster's", "Take the Cluster's"];
  const question = `${whose} version of ${plural(files.length, "file")}? A copy is kept of each that is replaced.`;
  const paths = files.map(({ path }) => path);
  if (files.length > 0 && (await confirm(question, paths, action))) await keep(group, files, side);
}

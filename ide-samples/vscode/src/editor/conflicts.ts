// The question whether to replace files that are in conflict.

import * as vscode from "vscode";
import { inert } from "../model/inert";
import { plural } from "../model/wording";
import type * as wire from "../protocol/generated";
import { MOST_REASONS } from "./messages";

const KEEP = "Don't Replace";

/** Replace is offered only beside the names of all the files, so more than a dialog can hold get a list. */
export async function askToReplace(question: string, conflicts: wire.Conflict[], note: string): Promise<boolean> {
  const lines = conflicts.slice(0, MOST_REASONS).map(({ path, reason }) => inert(`${path}: ${reason}`));
  const unnamed = conflicts.length - lines.length;
  if (unnamed > 0) lines.push(`and ${unnamed.toLocaleString("en")} more`);
  const options = { modal: true, detail: [...lines, "", inert(note)].join("\n") };
  const action = unnamed > 0 ? "Show All…" : "Replace";
  // The dialog can open while the user types, and a space presses its first button.
  if ((await vscode.window.showWarningMessage(inert(question), options, KEEP, action)) !== action) return false;
  return unnamed === 0 || askInList(question, conflicts, note);
}

function askInList(question: string, conflicts: wire.Conflict[], note: string): Promise<boolean> {
  const keep = { label: KEEP, alwaysShow: true };
  const replace = { label: `Replace All ${plural(conflicts.length, "File")}`, description: inert(note) };
  const files = conflicts.map(({ path, reason }) => ({ label: `$(file) ${inert(path)}`, description: inert(reason) }));
  const items = [keep, replace, { label: "", kind: vscode.QuickPickItemKind.Separator }, ...files];
  const pick = Object.assign(vscode.window.createQuickPick(), { title: inert(question), items, ignoreFocusOut: true });
  return new Promise<boolean>((resolve) => {
    pick.onDidAccept(() => {
      const [chosen] = pick.selectedItems;
      if (chosen === keep || chosen === replace) resolve(chosen === replace);
    });
    pick.onDidHide(() => resolve(false));
    pick.show();
  }).finally(() => pick.dispose());
}

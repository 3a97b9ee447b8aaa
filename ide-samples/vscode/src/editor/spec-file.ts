// The file behind a form, which the editor may have open with unsaved changes.

import { readFile } from "node:fs/promises";
import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import { unlessMissing } from "../project/local-files";
import { PROJECT_FILE } from "../project/project";
import { Failure } from "../protocol/failure";

function unsaved(file: vscode.Uri): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find(({ uri, isDirty }) => isDirty && uri.toString() === file.toString());
}

/** From the disk, it keeps a byte-order mark. Undefined if there is no such file. */
export async function currentText(file: vscode.Uri): Promise<string | undefined> {
  const open = unsaved(file);
  if (open || file.scheme !== "file") return open?.getText();
  const bytes = await readFile(file.fsPath).catch(unlessMissing);
  if (!bytes || Buffer.from(bytes.toString()).equals(bytes)) return bytes?.toString();
  throw new Failure("invalid_spec", `${basename(file.fsPath)} is not UTF-8`, { hint: "save it with that encoding" });
}

/** Writing to the disk behind an editor's unsaved changes would leave two versions. */
export async function replaceText(file: vscode.Uri, text: string): Promise<void> {
  const open = unsaved(file);
  if (!open) return vscode.workspace.fs.writeFile(file, Buffer.from(text));
  const edit = new vscode.WorkspaceEdit();
  // The editor writes its own byte-order mark.
  edit.replace(file, new vscode.Range(0, 0, open.lineCount, 0), text.replace(/^\ufeff/, ""));
  if (!(await vscode.workspace.applyEdit(edit)) || !(await open.save())) {
    throw new Failure("storage", `${open.fileName} could not be saved`);
  }
}

/** Calls `changed` when the spec or a project file changes, in the editor or on the disk. */
export function watchSpec(file: vscode.Uri | undefined, changed: () => void): vscode.Disposable {
  const { workspace } = vscode;
  const own = file?.scheme === "file" ? [new vscode.RelativePattern(dirname(file.fsPath), basename(file.fsPath))] : [];
  const watchers = [...own, `**/${PROJECT_FILE}`].map((pattern) => workspace.createFileSystemWatcher(pattern));
  const ifOurs = ({ uri }: vscode.TextDocument): void => void (uri.toString() === file?.toString() && changed());
  return vscode.Disposable.from(
    ...watchers.flatMap((it) => [it, it.onDidChange(changed), it.onDidCreate(changed), it.onDidDelete(changed)]),
    workspace.onDidChangeTextDocument(({ document }) => ifOurs(document)),
    workspace.onDidCloseTextDocument(ifOurs),
  );
}

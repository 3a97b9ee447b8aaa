// Read-only texts: previews and explanations.

import * as vscode from "vscode";

const SCHEME = "rmproxy-text";
const texts = new Map<string, string>();
/** Stands for an absent file in a diff. */
export const EMPTY_TEXT = vscode.Uri.from({ scheme: SCHEME, path: "absent", query: "empty" });
const changed = new vscode.EventEmitter<vscode.Uri>();

export function textProvider(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    onDidChange: changed.event,
    provideTextDocumentContent: (uri) => (uri.query === EMPTY_TEXT.query ? "" : texts.get(uri.path)),
  });
}

export async function showText(
  title: string,
  text: string,
  language: string,
  viewColumn?: vscode.ViewColumn,
): Promise<void> {
  const open = vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === SCHEME).map(({ uri }) => uri.path);
  for (const path of texts.keys()) if (!open.includes(path)) texts.delete(path);
  const uri = vscode.Uri.from({ scheme: SCHEME, path: title.replaceAll("/", "∕") });
  texts.set(uri.path, text);
  changed.fire(uri);
  const document = await vscode.languages.setTextDocumentLanguage(
    await vscode.workspace.openTextDocument(uri),
    language,
  );
  await vscode.window.showTextDocument(document, { viewColumn, preserveFocus: viewColumn !== undefined });
}

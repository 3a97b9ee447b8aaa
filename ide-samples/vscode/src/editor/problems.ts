// What a build found, in Problems. A problem goes when its line is edited, or when the next run starts.

import { join } from "node:path";
import * as vscode from "vscode";
import { LOCAL } from "../link/route";
import type { Host } from "../model/host";
import { PROJECT_FILE, type Project } from "../project/project";
import type * as wire from "../protocol/generated";
import { remoteUri } from "./files";
import { SEVERITIES } from "./language";

const problems = vscode.languages.createDiagnosticCollection("rmproxy build");

export function buildProblems(): vscode.Disposable {
  return vscode.Disposable.from(problems, vscode.workspace.onDidChangeTextDocument(followEdit));
}

export function clearProblems(): void {
  problems.clear();
}

/** `spec` is the local file that has the `build`. */
export async function showProblems(end: wire.BuildEnd, host: Host, project?: Project, spec?: string): Promise<void> {
  const entries = end.diagnostics.map(({ path, in_project, line, column, severity, message }): Entry => {
    const local = in_project && project ? join(project.root, path) : host.name === LOCAL ? path : undefined;
    const uri = local ? vscode.Uri.file(local) : remoteUri(host, path);
    return entry(uri, new vscode.Position(Math.max(line, 1) - 1, Math.max(column ?? 1, 1) - 1), message, severity);
  });
  const unplaced = end.unplaced ?? [];
  const home = spec ?? (project && join(project.root, PROJECT_FILE));
  if (home && unplaced.length > 0) {
    const document = await vscode.workspace.openTextDocument(home);
    const at = document.positionAt(Math.max(0, document.getText().search(/^"?build"?:/m)));
    entries.push(...unplaced.map(({ message, severity }) => entry(document.uri, at, message, severity)));
  }
  problems.clear();
  problems.set(entries);
}

type Entry = [vscode.Uri, vscode.Diagnostic[]];

function entry(uri: vscode.Uri, at: vscode.Position, message: string, severity: wire.Severity): Entry {
  const problem = new vscode.Diagnostic(new vscode.Range(at, at), message, SEVERITIES[severity]);
  return [uri, [Object.assign(problem, { source: "build" })]];
}

function followEdit({ document: { uri }, contentChanges }: vscode.TextDocumentChangeEvent): void {
  if (!problems.has(uri)) return;
  let kept = [...(problems.get(uri) ?? [])];
  for (const { range, text } of contentChanges) {
    // Whole lines that come or go leave the line below them as it was.
    const isWholeLines = range.start.character === 0 && range.end.character === 0 && /(^|\n)$/.test(text);
    const last = range.end.line - Number(isWholeLines);
    const added = text.split("\n").length - 1 - (range.end.line - range.start.line);
    kept = kept.filter(({ range: { start } }) => start.line < range.start.line || start.line > last);
    for (const problem of kept.filter(({ range: { start } }) => start.line > last)) {
      const at = problem.range.start.translate(added);
      problem.range = new vscode.Range(at, at);
    }
  }
  problems.set(uri, kept);
}

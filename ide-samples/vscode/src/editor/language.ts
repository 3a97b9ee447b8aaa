// Squiggles, fixes, completion, hover and code lenses for batch scripts, specs and profiles. The daemon answers all.

import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import { kindOf, MAX_DOCUMENT_CHARACTERS, toCharacter, toColumn } from "../model/documents";
import { targetName, type Target } from "../model/host";
import { inert } from "../model/inert";
import { finding } from "../model/wording";
import { findProject } from "../project/project";
import type { Method, Params, Result } from "../protocol/client";
import { describe } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { placeOf, type Hosts } from "./hosts";
import { gathered } from "./messages";

const LINT_MS = 250;
/**
 * The daemon may have cut a list of this length short. The editor filters a shorter one by itself, so it knows at once
 * when a word is typed in full, and then leaves Enter to the text (`acceptSuggestionOnEnter` in package.json).
 */
const LONG_LIST = 100;
const SCHEMES = ["file", "untitled"];

export const SEVERITIES: Record<wire.Severity, vscode.DiagnosticSeverity> = {
  error: vscode.DiagnosticSeverity.Error,
  warning: vscode.DiagnosticSeverity.Warning,
  note: vscode.DiagnosticSeverity.Information,
};

export function folderOf({ uri }: vscode.TextDocument): string | undefined {
  return uri.scheme === "file" ? dirname(uri.fsPath) : undefined;
}

function positionIn(document: vscode.TextDocument, { line, column }: wire.Position): vscode.Position {
  if (line > document.lineCount) return document.lineAt(document.lineCount - 1).range.end;
  return new vscode.Position(line - 1, toCharacter(document.lineAt(line - 1).text, column));
}

function rangeIn(document: vscode.TextDocument, range?: wire.Range | null): vscode.Range {
  if (!range) return document.lineAt(0).range;
  return new vscode.Range(positionIn(document, range.start), positionIn(document, range.end));
}

function actionFor(document: vscode.TextDocument, fix: wire.Fix, diagnostic: vscode.Diagnostic): vscode.CodeAction {
  const edits = fix.edits.map(({ range, text }) => {
    // The editor's positions cannot name the CR of a line end.
    const isLineEnd = range.start.line <= document.lineCount && range.start.line === range.end.line && text === "";
    const span = rangeIn(document, range);
    return isLineEnd && span.isEmpty ? undefined : vscode.TextEdit.replace(span, text);
  });
  const inText = edits.filter((edit) => edit !== undefined);
  const action = new vscode.CodeAction(
    inert(fix.title.replace(/^./, (first) => first.toUpperCase())),
    vscode.CodeActionKind.QuickFix,
  );
  action.edit = new vscode.WorkspaceEdit();
  const lineEnds = inText.length < edits.length ? [vscode.TextEdit.setEndOfLine(vscode.EndOfLine.LF)] : [];
  action.edit.set(document.uri, [...inText, ...lineEnds]);
  return Object.assign(action, { diagnostics: [diagnostic], isPreferred: true });
}

export class Language {
  private readonly squiggles = vscode.languages.createDiagnosticCollection("rmproxy");
  private readonly fixes = new WeakMap<vscode.TextDocument, { version: number; actions: vscode.CodeAction[] }>();
  private readonly lensesChanged = new vscode.EventEmitter<void>();
  private readonly due = new Set<vscode.TextDocument>();
  private readonly lintDue = gathered(LINT_MS, () => {
    for (const document of this.due) void this.lint(document);
    this.due.clear();
  });

  constructor(private readonly hosts: Hosts) {}

  register(): vscode.Disposable[] {
    const { languages, workspace } = vscode;
    const files = SCHEMES.map((scheme) => ({ scheme }));
    const lint = (document: vscode.TextDocument): void => {
      this.due.add(document);
      this.lintDue();
    };
    const renew = (): void => {
      workspace.textDocuments.forEach(lint);
      this.lensesChanged.fire();
    };
    this.hosts.on("clusters", renew);
    return [
      this.squiggles,
      workspace.onDidOpenTextDocument(lint),
      workspace.onDidChangeTextDocument(({ document }) => lint(document)),
      workspace.onDidSaveTextDocument(renew),
      workspace.onDidCloseTextDocument(({ uri }) => this.squiggles.delete(uri)),
      languages.registerCodeActionsProvider(
        files,
        { provideCodeActions: (document, range) => this.actions(document, range) },
        { providedCodeActionKinds: [vscode.CodeActionKind.QuickFix] },
      ),
      languages.registerCompletionItemProvider(
        files,
        { provideCompletionItems: (document, at) => this.complete(document, at) },
        "-",
        "=",
        " ",
      ),
      languages.registerHoverProvider(files, { provideHover: (document, at) => this.hover(document, at) }),
      languages.registerCodeLensProvider(files, {
        onDidChangeCodeLenses: this.lensesChanged.event,
        provideCodeLenses: (document) => this.lenses(document),
      }),
    ];
  }

  private kind(document: vscode.TextDocument): wire.DocumentKind | undefined {
    const length = document.offsetAt(new vscode.Position(document.lineCount, 0));
    if (!SCHEMES.includes(document.uri.scheme) || length > MAX_DOCUMENT_CHARACTERS) return undefined;
    return kindOf(document.uri.path, document.languageId, document.getText(), this.hosts.prefixes);
  }

  private async destination(document: vscode.TextDocument): Promise<{ target?: Target; inProject: boolean }> {
    const folder = folderOf(document);
    // A broken project file is reported by a run, and not at each keystroke.
    const project = folder === undefined ? undefined : await findProject(folder).catch(() => undefined);
    return { target: this.hosts.current(placeOf(project)), inProject: project !== undefined };
  }

  /** Undefined if the document is none of ours, there is no answer, or it has changed meanwhile. */
  private async ask<M extends Extract<Method, `script.${string}`>>(
    method: M,
    document: vscode.TextDocument,
    more: Partial<Params<M>>,
  ): Promise<Result<M> | undefined> {
    const [kind, version] = [this.kind(document), document.version];
    const target = kind && (await this.destination(document)).target;
    if (target?.host.link.state !== "connected") return undefined;
    const params = { ...more, kind, text: document.getText(), cluster: target.cluster } as Params<M>;
    const result = await target.host.link.call(method, params).catch((error: unknown) => {
      this.hosts.log.appendLine(`[${target.host.name}] ${method}: ${describe(error)}`);
      return undefined;
    });
    return document.version === version && !document.isClosed ? result : undefined;
  }

  private async lint(document: vscode.TextDocument): Promise<void> {
    const { version } = document;
    const report = await this.ask("script.lint", document, { name: basename(document.fileName) });
    if (document.version !== version) return;
    const actions: vscode.CodeAction[] = [];
    const diagnostics = report?.diagnostics.map((found) => {
      const diagnostic = new vscode.Diagnostic(
        rangeIn(document, found.range),
        finding(found),
        SEVERITIES[found.severity],
      );
      Object.assign(diagnostic, { source: "rmproxy", code: found.code });
      if (found.fix) actions.push(actionFor(document, found.fix, diagnostic));
      return diagnostic;
    });
    this.fixes.set(document, { version, actions });
    if (diagnostics || this.squiggles.has(document.uri)) this.squiggles.set(document.uri, diagnostics);
  }

  private actions(document: vscode.TextDocument, { start, end }: vscode.Range): vscode.CodeAction[] {
    const fixes = this.fixes.get(document);
    const onLines = ({ range }: vscode.Diagnostic) => range.start.line <= end.line && range.end.line >= start.line;
    return fixes?.version === document.version
      ? fixes.actions.filter((action) => action.diagnostics?.some(onLines))
      : [];
  }

  private position(document: vscode.TextDocument, { line, character }: vscode.Position): { position: wire.Position } {
    return { position: { line: line + 1, column: toColumn(document.lineAt(line).text, character) } };
  }

  private async complete(
    document: vscode.TextDocument,
    at: vscode.Position,
  ): Promise<vscode.CompletionList | undefined> {
    const found = await this.ask("script.complete", document, this.position(document, at));
    const items = found?.items.map(({ label, detail, text, range }) => ({
      label: { label: inert(label), description: inert(detail ?? "") },
      documentation: detail ?? undefined,
      kind: vscode.CompletionItemKind.Property,
      insertText: text,
      filterText: text,
      range: rangeIn(document, range),
    }));
    return items?.length ? new vscode.CompletionList(items, items.length >= LONG_LIST) : undefined;
  }

  private async hover(document: vscode.TextDocument, at: vscode.Position): Promise<vscode.Hover | undefined> {
    const found = await this.ask("script.hover", document, this.position(document, at));
    if (!found?.text) return undefined;
    return new vscode.Hover(new vscode.MarkdownString().appendText(found.text), rangeIn(document, found.range));
  }

  private async lenses(document: vscode.TextDocument): Promise<vscode.CodeLens[]> {
    const kind = this.kind(document);
    if (kind !== "script" && kind !== "spec") return [];
    const { target, inProject } = await this.destination(document);
    const lens = (title: string, name: string, tooltip?: string) =>
      new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), {
        title,
        tooltip,
        command: `rmproxy.${name}`,
        arguments: [document.uri],
      });
    const where = target ? ` to ${inert(targetName(target))}` : "";
    return [
      lens(`$(play)\u00a0Submit${where}`, "submit", inProject ? "Syncs and builds the project first" : undefined),
      lens("Debug", "debug"),
      lens("Preview", "preview"),
      ...(kind === "spec" ? [lens("Open in Form", "openInForm")] : []),
      ...(inProject ? [] : [lens("Choose Cluster", "chooseCluster")]),
    ];
  }
}

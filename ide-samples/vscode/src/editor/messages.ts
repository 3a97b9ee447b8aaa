// Commands, questions and errors, as the editor shows them.

import * as vscode from "vscode";
import { Refusal } from "../link/session";
import { inert } from "../model/inert";
import { Outdated } from "../model/release";
import { describe } from "../protocol/failure";

/** The most lines that a dialog lists. */
export const MOST_REASONS = 10;

/** The user closed a question, which ends the command without a word. */
export class Dismissed extends Error {}

export async function answered<T>(question: Thenable<T | undefined>): Promise<T> {
  const answer = await question;
  if (answer === undefined) throw new Dismissed("cancelled");
  return answer;
}

export function report(error: unknown): void {
  if (error instanceof Dismissed || (error instanceof Refusal && error.remedy === "withdrawn")) return;
  if (error instanceof Outdated || (error instanceof Error && error.name === "AbortError")) return;
  void vscode.window.showErrorMessage(inert(describe(error)));
}

export function command<A extends unknown[]>(name: string, run: (...args: A) => unknown): vscode.Disposable {
  return vscode.commands.registerCommand(`rmproxy.${name}`, async (...args: A) => {
    try {
      await run(...args);
    } catch (error) {
      report(error);
    }
  });
}

/** A dialog takes the focus and a space or Enter presses its first button, so that one is `refusal`. */
export async function confirm(question: string, reasons: string[], action: string, refusal = "No"): Promise<boolean> {
  const more =
    reasons.length > MOST_REASONS ? [`and ${(reasons.length - MOST_REASONS).toLocaleString("en")} more`] : [];
  const detail = [...reasons.slice(0, MOST_REASONS).map(inert), ...more].join("\n");
  const buttons: vscode.MessageItem[] = [
    { title: refusal },
    { title: action },
    { title: "Close", isCloseAffordance: true },
  ];
  return (await vscode.window.showWarningMessage(inert(question), { modal: true, detail }, ...buttons)) === buttons[1];
}

export function busy<T>(title: string, work: () => Promise<T>): Thenable<T> {
  return vscode.window.withProgress({ location: vscode.ProgressLocation.Window, title: inert(title) }, work);
}

export function setting<T>(name: string): T {
  return vscode.workspace.getConfiguration("rmproxy").get(name) as T;
}

/** Runs `work` once, `ms` after the first of any number of calls. */
export function gathered(ms: number, work: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  return () => {
    timer ??= setTimeout(() => {
      timer = undefined;
      work();
    }, ms);
  };
}

// Chooses the ranks that a debug session steps, and shows them in the status bar.

import * as vscode from "vscode";
import { inert } from "../model/inert";
import { named } from "../model/stacks";
import { Failure } from "../protocol/failure";
import { answered, command } from "./messages";

export const DEBUG_TYPE = "rmproxy";

export function rankChooser(): vscode.Disposable[] {
  /** By the session's id. One that steps all ranks has no entry. */
  const chosen = new Map<string, string>();
  const item = vscode.window.createStatusBarItem("ranks", vscode.StatusBarAlignment.Left);
  Object.assign(item, { name: "rmproxy ranks", command: "rmproxy.chooseRanks", tooltip: "Choose the ranks to step" });
  const update = (): void => {
    const session = vscode.debug.activeDebugSession;
    if (session?.type !== DEBUG_TYPE) return item.hide();
    const ranks = chosen.get(session.id);
    item.text = `$(layers) Stepping ${ranks ? inert(named(ranks)) : "all ranks"}`;
    item.show();
  };
  const note = (session: vscode.DebugSession, ranks?: string): void => {
    if (ranks) chosen.set(session.id, ranks);
    else chosen.delete(session.id);
    update();
  };
  return [
    item,
    vscode.debug.onDidChangeActiveDebugSession(update),
    vscode.debug.onDidTerminateDebugSession(note),
    vscode.debug.onDidReceiveDebugSessionCustomEvent(({ session, event, body }) => {
      if (session.type === DEBUG_TYPE && event === "focus") note(session, (body as { ranks?: string }).ranks);
    }),
    command("chooseRanks", async () => {
      const session = vscode.debug.activeDebugSession;
      if (session?.type !== DEBUG_TYPE) throw new Failure("invalid_state", "no job is being debugged");
      await session.customRequest("focus", { ranks: await askRanks(session, chosen.get(session.id)) });
    }),
  ];
}

/** Undefined for all. */
async function askRanks(session: vscode.DebugSession, value?: string): Promise<string | undefined> {
  const { threads } = (await session.customRequest("threads")) as { threads: { name: string; ranks?: string }[] };
  const entries = threads.length > 1 ? threads.filter(({ ranks }) => ranks) : [];
  const typed = { label: "Other ranks…", ranks: undefined };
  const items = [
    { label: "All ranks", ranks: undefined },
    ...entries.map(({ name, ranks }) => ({ label: inert(name), ranks })),
    typed,
  ];
  const picked = await answered(vscode.window.showQuickPick(items, { placeHolder: "Which ranks should step?" }));
  if (picked !== typed) return picked.ranks;
  const prompt = "The ranks to step, such as 2 or 0-3,8. They get entries of their own in the call stack.";
  const validateInput = (text: string) =>
    /^\d+(-\d+)?(,\d+(-\d+)?)*$/.test(text.replaceAll(" ", "")) ? undefined : "Write them as 2, 0-7 or 0-1,3.";
  return (await answered(vscode.window.showInputBox({ prompt, value, validateInput }))).trim();
}

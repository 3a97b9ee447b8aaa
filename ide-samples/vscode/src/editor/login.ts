// What a login needs from the editor: the settings, and the user's answers to ssh.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { split } from "shlex";
import * as vscode from "vscode";
import type { Question } from "../link/askpass";
import { hostProblem, LOCAL } from "../link/route";
import type { Login } from "../link/session";
import { configuredHosts } from "../link/ssh-config";
import { inert } from "../model/inert";
import { confirm, setting } from "./messages";

/** The editor has one input box, and a second question would close the first. */
let turn: Promise<string | undefined> = Promise.resolve(undefined);

function sshCommand(): string[] {
  const typed = setting<string>("sshCommand").trim() || "ssh";
  return split(process.platform === "win32" ? typed.replaceAll("\\", "/") : typed);
}

function daemonsIn(folder: string): Record<string, string> {
  const names = readdirSync(folder);
  return Object.fromEntries(names.map((name) => [name.replace("proxyctl-linux-", ""), join(folder, name)]));
}

export function loginTo(host: string, context: vscode.ExtensionContext, log: vscode.OutputChannel): Login {
  const paths = setting<Record<string, string>>("proxyctlPaths");
  const path = Object.hasOwn(paths, host) ? paths[host] : undefined;
  return {
    route: { host, ssh: sshCommand(), path, bundled: daemonsIn(context.asAbsolutePath("dist/daemons")) },
    prompter: {
      program: context.asAbsolutePath("dist/askpass.js"),
      folder: context.globalStorageUri.fsPath,
      ask: (question) => (turn = turn.catch(() => {}).then(() => ask(host, question))),
    },
    log: (text) => log.appendLine(`[${host}] ${text.trimEnd()}`),
  };
}

async function ask(host: string, { prompt, kind, signal }: Question): Promise<string | undefined> {
  if (signal.aborted) return undefined;
  const title = inert(`Log in to ${host}`);
  if (kind === "notice") {
    void vscode.window.showInformationMessage(inert(`${host}: ${prompt}`));
    return undefined;
  }
  if (kind === "confirm") return (await confirm(title, prompt.split("\n"), "Yes")) ? "yes" : undefined;
  const waiting = new vscode.CancellationTokenSource();
  signal.addEventListener("abort", () => waiting.cancel());
  return vscode.window.showInputBox(
    { title, prompt: inert(prompt), password: true, ignoreFocusOut: true },
    waiting.token,
  );
}

/** One of the ssh configuration's hosts, of `known`, or whatever is typed. */
export async function pickHostName(known: string[]): Promise<string | undefined> {
  const names = new Set([...known, ...(await configuredHosts(sshCommand()))]);
  if (process.platform === "linux") names.add(LOCAL);
  const items = [...names].map((name) => ({
    name,
    label: inert(name),
    description: name === LOCAL ? "this machine" : "",
  }));
  const pick = vscode.window.createQuickPick<(typeof items)[number]>();
  Object.assign(pick, { items, title: "Connect to a host", placeholder: "Pick a host, or type HOST or USER@HOST" });
  pick.onDidChangeValue((value) => {
    const name = value.trim();
    const typed = { name, label: inert(name), description: hostProblem(name) ?? "as typed" };
    pick.items = name && !names.has(name) ? [...items, typed] : items;
  });
  return new Promise<string | undefined>((resolve) => {
    pick.onDidAccept(() => {
      const name = pick.selectedItems[0]?.name;
      if (name && !hostProblem(name)) resolve(name);
    });
    pick.onDidHide(() => resolve(undefined));
    pick.show();
  }).finally(() => pick.dispose());
}

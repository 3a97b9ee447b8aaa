// One running `proxyctl connect`, and what it means when there is none.

import { spawn, type ChildProcess } from "node:child_process";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { Client } from "../protocol/client";
import { Failure } from "../protocol/failure";
import { serveAskpass, type Prompter, type Question } from "./askpass";
import { connectCommand, EXIT, installCommand, LOCAL, type Route } from "./route";

const PROTOCOL = 1;
/** OpenSSH exits with 255 for a refused login and a dead network alike. Only its words differ. */
const REFUSED = /permission denied|authentication fail|host key verification failed|no supported authentication/i;
/** How long ssh gets to finish after closing its output. A process that it left may hold its pipes. */
const LAST_WORDS_MS = 2000;
const MAX_MESSAGE_CHARACTERS = 8192;

/** Why there is no connection. `retry` is only for what cannot lock an account. */
export class Refusal extends Failure {
  constructor(
    readonly remedy: "retry" | "install" | "none" | "withdrawn",
    message: string,
    hint?: string,
  ) {
    super("connection", message, { hint });
  }
}

export interface Login {
  route: Route;
  prompter: Prompter;
  /** Gets what ssh says, such as the instructions of a second factor. */
  log(text: string): void;
}

/** Closing the client ends the process. */
export async function openSession(login: Login, install: boolean, signal: AbortSignal): Promise<Client> {
  const { route, prompter } = login;
  const binary = install ? await readFile(route.bundled) : undefined;
  const [program = "", ...args] = binary ? installCommand(route, binary.length) : connectCommand(route);
  const heard = { words: "", asked: false, dismissed: false };
  const ask = async (question: Question): Promise<string | undefined> => {
    heard.asked = true;
    const reply = await prompter.ask(question);
    if (reply === undefined && question.kind !== "notice" && !question.signal.aborted) giveUp();
    return reply;
  };
  const askpass = route.host === LOCAL ? undefined : await serveAskpass({ ...prompter, ask });
  const env = { ...(route.env ?? process.env), ...askpass?.env };
  // In a session of its own, ssh cannot prompt on the terminal that started the editor.
  const child = spawn(program, args, { env, detached: process.platform !== "win32", windowsHide: true });
  const client = new Client(child.stdout, child.stdin);
  const giveUp = (): void => {
    heard.dismissed = true;
    endLogin(child);
    client.close();
  };
  const ended = new Promise<Error | void>((resolve) => child.on("error", resolve).on("close", () => resolve()));
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    heard.words = (heard.words + text).slice(-MAX_MESSAGE_CHARACTERS);
    login.log(stripVTControlCharacters(text));
  });
  if (binary) child.stdin.write(binary);
  signal.addEventListener("abort", giveUp);
  if (signal.aborted) giveUp();
  try {
    const hello = await client.hello;
    if (hello?.protocol === PROTOCOL) {
      void client.closed.then(() => child.kill());
      return client;
    }
    client.close();
    const error = await Promise.race([ended, sleep(LAST_WORDS_MS, undefined, { ref: false })]);
    endLogin(child);
    if (heard.dismissed) throw new Refusal("withdrawn", `the login to ${route.host} was cancelled`);
    if (hello) throw new Refusal("install", `proxyctl ${hello.version} on ${route.host} speaks another protocol`);
    if (error) {
      const hint = "install OpenSSH's client, or name another in the setting rmproxy.sshCommand";
      throw new Refusal("none", `cannot start ${program}: ${error.message}`, hint);
    }
    throw refusal(route.host, child.exitCode, heard, install);
  } finally {
    signal.removeEventListener("abort", giveUp);
    await askpass?.stop();
  }
}

/** With its process group, since the ssh to a jump host may be the one that is asking. */
function endLogin(child: ChildProcess): void {
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  try {
    process.kill(process.platform === "win32" ? child.pid : -child.pid);
  } catch {
    // It has just ended.
  }
}

function refusal(
  host: string,
  code: number | null,
  heard: { words: string; asked: boolean },
  install: boolean,
): Refusal {
  const last = stripVTControlCharacters(heard.words).trim().split(/\r?\n/).slice(-2).join(" ").slice(-300);
  const cause = last ? `: ${last}` : "";
  if (code === null || code === EXIT.ssh) {
    // A login that ended after a question may have counted as a failure, whatever ssh says.
    if (!heard.asked && !REFUSED.test(heard.words)) return new Refusal("retry", `cannot reach ${host}${cause}`);
    return new Refusal("none", `cannot log in to ${host}${cause}`, "nothing is tried again until you connect");
  }
  if (code === EXIT.ownFailure) return new Refusal("retry", `the daemon on ${host} did not start${cause}`);
  if (install && code === EXIT.cannotWrite) {
    const hint = "check your quota, or choose a file in the setting rmproxy.proxyctlPaths";
    return new Refusal("none", `cannot write proxyctl on ${host}${cause}`, hint);
  }
  if (code !== EXIT.cannotRun && code !== EXIT.notFound) {
    return new Refusal("none", `proxyctl on ${host} ended with code ${code}${cause}`);
  }
  if (install || host === LOCAL) {
    const hint = "build proxyctl for that machine, and name it in the setting rmproxy.proxyctlPaths";
    return new Refusal("none", `proxyctl does not run on ${host}${cause}`, hint);
  }
  return new Refusal("install", `proxyctl ${code === EXIT.notFound ? "is not installed" : "does not run"} on ${host}`);
}

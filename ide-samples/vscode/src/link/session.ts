// One running `proxyctl connect`, and what it means when there is none.

import { spawn, type ChildProcess, type ChildProcessWithoutNullStreams } from "node:child_process";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { Client } from "../protocol/client";
import { Failure } from "../protocol/failure";
import { serveAskpass, type Prompter, type Question } from "./askpass";
import { PROBE, verdict } from "./complaints";
import { connectCommand, EXIT, installCommand, LOCAL, READY, settingsCommand, type Route } from "./route";
import { askSettings, UNKNOWN } from "./ssh-settings";

const PROTOCOL = 1;
const PROBE_AFTER_MS = 3000;
/** After so long without an answer or a question, the user is told where to look. */
const LONG_SILENCE_MS = 15_000;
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

/** A login that was given up for its silence. It had asked nothing, so no password was tried. */
export class Stall extends Refusal {
  constructor(host: string) {
    super("retry", `${host} does not answer`);
  }
}

export interface Login {
  route: Route;
  prompter: Prompter;
  /** Gets what ssh says, such as the instructions of a second factor. */
  log(text: string): void;
}

/** Closing the client ends the process. A login that says nothing at all within `patienceMs` is given up. */
export async function openSession(
  login: Login,
  purpose: "connect" | "install" | "reconnect",
  signal: AbortSignal,
  patienceMs?: number,
): Promise<Client> {
  const install = purpose === "install";
  const { route, prompter } = login;
  const { isDirect, overrides } =
    route.host === LOCAL ? UNKNOWN : await askSettings(settingsCommand(route), route.env, signal);
  const [program = "", ...args] = (install ? installCommand : connectCommand)(route, overrides);
  const heard = { words: "", asked: false, isDirect };
  let questions = 0;
  const ask = async (question: Question): Promise<string | undefined> => {
    heard.asked = true;
    questions++;
    const reply = await prompter.ask(question).finally(() => questions--);
    silence.refresh();
    if (reply === undefined && question.kind !== "notice" && !question.signal.aborted) giveUp();
    return reply;
  };
  const askpass = route.host === LOCAL ? undefined : await serveAskpass({ ...prompter, ask });
  const env = { ...(route.env ?? process.env), ...askpass?.env };
  // In a session of its own, ssh cannot prompt on the terminal that started the editor.
  const child = spawn(program, args, { env, detached: process.platform !== "win32", windowsHide: true });
  const client = new Client(child.stdout, child.stdin);
  let reason: unknown;
  const endWith = (why: unknown): void => {
    reason ??= why;
    endLogin(child);
    client.close();
  };
  const giveUp = () => endWith(new Refusal("withdrawn", `the login to ${route.host} was cancelled`));
  const ended = new Promise<Error | void>((resolve) => child.on("error", resolve).on("close", () => resolve()));
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    heard.words = (heard.words + text).slice(-MAX_MESSAGE_CHARACTERS);
    login.log(stripVTControlCharacters(text));
  });
  const probe = setTimeout(() => child.stdin.write(PROBE), PROBE_AFTER_MS);
  // Some shells, such as fish, and a `read` in a start-up file take the probe without a sign.
  const silence = setTimeout(() => {
    const prompt =
      "no answer yet. If the login has worked, ~/.bashrc there may be waiting for input, or starting another shell.";
    if (questions === 0 && purpose !== "reconnect" && route.host !== LOCAL)
      void prompter.ask({ prompt, kind: "notice", signal });
  }, LONG_SILENCE_MS);
  // Words may be those of a second factor that waits for the user's phone.
  const endStall = () => heard.asked || heard.words || endWith(new Stall(route.host));
  const stall = patienceMs ? setTimeout(endStall, patienceMs) : undefined;
  const stopTimers = () => [probe, silence, stall].forEach(clearTimeout);
  // Sent any earlier, the binary might be run as commands by a shell.
  if (install) {
    whenReady(child, (system) => {
      stopTimers();
      const send = (bytes: Buffer) => child.stdin.write(Buffer.concat([Buffer.from(`\n${bytes.length}\n`), bytes]));
      binaryFor(route, system).then(send, endWith);
    });
  }
  signal.addEventListener("abort", giveUp);
  if (signal.aborted) giveUp();
  try {
    const hello = await client.hello.finally(stopTimers);
    if (hello?.protocol === PROTOCOL) {
      void client.closed.then(() => child.kill());
      return client;
    }
    client.close();
    const error = await Promise.race([ended, sleep(LAST_WORDS_MS, undefined, { ref: false })]);
    endLogin(child);
    if (reason instanceof Error) throw reason;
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

/** `system` is such as `Linux x86_64`. */
async function binaryFor({ host, bundled }: Route, system: string): Promise<Buffer> {
  const [, path] = Object.entries(bundled).find(([machine]) => system === `Linux ${machine}`) ?? [];
  if (path) return readFile(path);
  const hint = system.startsWith("Linux ")
    ? "build one, and install it with `proxyctl deploy --binary`"
    : "the daemon runs on Linux only";
  throw new Refusal("none", `this extension has no proxyctl for ${host}, which is ${system}`, hint);
}

function whenReady(child: ChildProcessWithoutNullStreams, action: (system: string) => void): void {
  let printed = "";
  const look = (bytes: Buffer): void => {
    printed = printed.slice(-MAX_MESSAGE_CHARACTERS) + bytes.toString("latin1");
    const system = new RegExp(`${READY} (.*)\\n`).exec(printed)?.[1];
    if (system === undefined) return;
    child.stdout.off("data", look);
    action(system);
  };
  child.stdout.on("data", look);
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
  heard: { words: string; asked: boolean; isDirect: boolean },
  install: boolean,
): Refusal {
  const last = stripVTControlCharacters(heard.words).trim().split(/\r?\n/).slice(-2).join(" ").slice(-300);
  const cause = last ? `: ${last}` : "";
  const meaning = verdict(heard.words, heard.isDirect);
  if (meaning === "other_shell") {
    const hint = "keep a line such as `exec zsh -l` for terminals: `if [ -t 0 ]; then exec zsh -l; fi`";
    return new Refusal(
      "none",
      `~/.bashrc (or ~/.zshenv, ~/.cshrc) on ${host} starts another shell, so proxyctl never runs`,
      hint,
    );
  }
  if (code === null && host === LOCAL) return new Refusal("retry", `proxyctl was killed as it started${cause}`);
  if (code === null || code === EXIT.ssh) {
    // A login that ended after a question may have counted as a failure, whatever ssh says.
    if (!heard.asked && meaning === "retry") return new Refusal("retry", `cannot reach ${host}${cause}`);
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

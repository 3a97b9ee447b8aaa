// Brings the questions of one ssh login to the user. Answers cross a private socket, and are never stored.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

export interface Question {
  prompt: string;
  /** A `notice`, such as "touch your security key", takes no answer. */
  kind: "secret" | "confirm" | "notice";
  /** Aborted when ssh no longer waits. */
  signal: AbortSignal;
}

export interface Prompter {
  /** The bundle of askpass-program.ts. */
  program: string;
  /** For the script that starts it, since the temporary folder may forbid running programs. */
  folder: string;
  /** Undefined gives up the login. */
  ask(question: Question): Promise<string | undefined>;
}

const WINDOWS = process.platform === "win32";
const LAUNCHER = WINDOWS
  ? '@echo off\r\nset ELECTRON_RUN_AS_NODE=1\r\n"%RMPROXY_ASKPASS_NODE%" "%RMPROXY_ASKPASS_PROGRAM%" %*\r\n'
  : '#!/bin/sh\nELECTRON_RUN_AS_NODE=1 exec "$RMPROXY_ASKPASS_NODE" "$RMPROXY_ASKPASS_PROGRAM" "$@"\n';

export async function serveAskpass(prompter: Prompter): Promise<{ env: NodeJS.ProcessEnv; stop(): Promise<void> }> {
  await mkdir(prompter.folder, { recursive: true });
  const scripts = await mkdtemp(join(prompter.folder, "askpass-"));
  const launcher = join(scripts, WINDOWS ? "askpass.cmd" : "askpass.sh");
  await writeFile(launcher, LAUNCHER, { mode: 0o700 });
  // The path of a socket has about 100 bytes at most.
  const short = await mkdtemp(join(tmpdir(), "rmproxy-"));
  const address = WINDOWS ? `\\\\.\\pipe\\rmproxy-${randomUUID()}` : join(short, "askpass");
  const sockets: Socket[] = [];
  const server = createServer((socket) => {
    sockets.push(socket);
    answer(socket, prompter).catch(() => socket.destroy());
  });
  await once(server.listen(address), "listening");
  return {
    env: {
      SSH_ASKPASS: launcher,
      SSH_ASKPASS_REQUIRE: "force",
      // OpenSSH before 8.4 asks only where there is a display.
      DISPLAY: process.env.DISPLAY || "none",
      RMPROXY_ASKPASS_NODE: process.execPath,
      RMPROXY_ASKPASS_PROGRAM: prompter.program,
      RMPROXY_ASKPASS_SOCKET: address,
    },
    async stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
      await Promise.allSettled([scripts, short].map((folder) => rm(folder, { recursive: true })));
    },
  };
}

async function answer(socket: Socket, prompter: Prompter): Promise<void> {
  const gone = new AbortController();
  socket.on("close", () => gone.abort()).on("error", () => {});
  const line = await new Promise<string>((resolve) => {
    let text = "";
    socket.setEncoding("utf8").on("data", (more: string) => {
      text += more;
      if (text.endsWith("\n")) resolve(text);
    });
  });
  const { prompt, kind } = JSON.parse(line) as { prompt: string; kind?: string };
  const confirm = kind === "confirm" || prompt.includes("(yes/no");
  const reply = await prompter.ask({
    prompt,
    kind: kind === "none" ? "notice" : confirm ? "confirm" : "secret",
    signal: gone.signal,
  });
  // Without a reply the program must go on waiting: if it failed, ssh would try an empty password.
  if (reply !== undefined) socket.end(`${reply}\n`);
}

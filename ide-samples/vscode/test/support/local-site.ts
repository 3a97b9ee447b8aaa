// A real daemon on this machine, behind a stand-in for ssh that can be made to misbehave.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { machine, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { TestContext } from "node:test";
import { Link } from "../../src/link/link";
import type { Side } from "../../src/model/conflicts";
import { Host } from "../../src/model/host";
import type { Operator } from "../../src/model/operator";
import { Screen } from "../../src/model/screen";

export const BINARY = resolve(process.env.RMPROXY_BINARY ?? "../../target/debug/proxyctl");
export const BUNDLED = { [machine()]: BINARY };

/** It runs `$HOME/fault` first, with the remote command in `$remote`. */
const SSH = `[ "$1" != -G ] || exit 255; for remote; do :; done; echo >>"$HOME/logins"; cd; [ ! -e fault ] || . ./fault; echo Welcome; eval "$remote"`;

export function scratch(context: TestContext): string {
  const folder = mkdtempSync(join(tmpdir(), "rmproxy-unit-"));
  context.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function write(folder: string, files: Record<string, string | Buffer>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

export function localSite(context: Pick<TestContext, "after">, name = "login", stallMs?: number) {
  const home = mkdtempSync(join(tmpdir(), "rmproxy-unit-"));
  const env = { HOME: home, PATH: "/usr/bin:/bin" };
  write(home, { ".config/rmproxy/clusters/here.yaml": "scheduler: local\ndefault: true\n" });
  const route = {
    host: name,
    ssh: ["sh", "-c", SSH, "ssh"],
    path: name === "local" ? undefined : BINARY,
    bundled: BUNDLED,
    env,
  };
  const prompter = { program: "", folder: home, ask: () => Promise.resolve(undefined) };
  const host = new Host(new Link(name, () => ({ route, prompter, log: () => {} }), stallMs));
  context.after(async () => {
    host.link.disconnect();
    execFileSync(BINARY, ["stop"], { env, stdio: "ignore" });
    // A job may still report. Unlike `rmSync`, this lists the folder again when it retries.
    await rm(home, { recursive: true, force: true, maxRetries: 10 });
  });
  return {
    home,
    host,
    route,
    target: { host, cluster: "here" },
    fault: (code: string) => write(home, { fault: code }),
    logins: () => (existsSync(join(home, "logins")) ? readFileSync(join(home, "logins")).length : 0),
    drop: () => host.link.persist((client) => Promise.resolve(client.close())),
  };
}

/** `agrees` is the answer to each question, or gives it while the question is open. `sideOf` settles conflicts. */
export function operator(agrees: boolean | (() => boolean) = false, sideOf: (path: string) => Side = () => "mine") {
  let text = "";
  const screen = new Screen((more) => (text += more));
  const asked: string[] = [];
  const stop = new AbortController();
  const answer = (reasons: string[]): Promise<boolean> => {
    asked.push(...reasons);
    return Promise.resolve(typeof agrees === "boolean" ? agrees : agrees());
  };
  const made: Operator = {
    screen,
    signal: stop.signal,
    built: () => {},
    overrule: (_question, reasons) => answer(reasons),
    async settle(conflicts) {
      if (!(await answer(conflicts.files.map(({ path, reason }) => `${path}: ${reason}`)))) return false;
      for (const file of conflicts.files) await conflicts.keep(file, sideOf(file.path));
      return true;
    },
  };
  const shown = (): string => {
    screen.flush();
    return text;
  };
  return { ...made, asked, shown, stop: () => stop.abort() };
}

// The login through the real ssh, to the testbed's sshd. It needs root.

import { buildSync } from "esbuild";
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { after, before, test, type TestContext } from "node:test";
import type { Question } from "../../src/link/askpass";
import { verdict, type Verdict } from "../../src/link/complaints";
import { Link } from "../../src/link/link";
import { BINARY, BUNDLED } from "../support/local-site";
import { until } from "../support/waiting";

const TESTBED = resolve("../../tests/testbed");
const PASSWORD = "open sesame";
const folder = mkdtempSync("/tmp/rmproxy-login-");
const [bed, config, program] = [join(folder, "bed"), join(folder, "ssh_config"), join(folder, "askpass.js")];
const logged = (log: string, words: string) => readFileSync(join(bed, "log", log), "utf8").split(words).length - 1;
const endBashrcWith = (line: string) =>
  writeFileSync(join(bed, "home/.bashrc"), `cd; export RMPROXY_RUNTIME_DIR=~/run\n${line}\n`);

before(() => {
  chmodSync(folder, 0o755);
  execFileSync(TESTBED, ["up", bed, "two-factor"]);
  execFileSync("install", [BINARY, join(folder, "proxyctl")]);
  buildSync({ entryPoints: ["src/link/askpass-program.ts"], outfile: program, bundle: true, platform: "node" });
});

after(() => {
  endBashrcWith("");
  execFileSync("ssh", ["-F", join(bed, "ssh/ssh_config"), "login", join(folder, "proxyctl"), "stop"]);
  execFileSync(TESTBED, ["down", bed]);
  rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
});

/** `settings` come before the testbed's own. The user gives `answers`, and then cancels. */
function linkTo(context: TestContext, host: string, settings = "", answers: string[] = []) {
  endBashrcWith("");
  writeFileSync(config, `${settings}\n${readFileSync(join(bed, "ssh/ssh_config"), "utf8")}`);
  const asked: string[] = [];
  const ask = ({ prompt }: Question) => Promise.resolve(asked.push(prompt) ? answers.shift() : undefined);
  const route = { host, ssh: ["ssh", "-F", config], path: join(folder, "proxyctl"), bundled: BUNDLED };
  const link = new Link(host, () => ({ route, prompter: { program, folder, ask }, log: () => {} }));
  context.after(() => link.disconnect());
  return { link, asked, route };
}

test("ssh's complaints mean what they mean to the other clients", () => {
  const { cases } = JSON.parse(readFileSync("../../tests/ssh-complaints.json", "utf8")) as {
    cases: { name: string; said: string; direct: boolean; verdict: Verdict }[];
  };
  assert(cases.length > 0);
  for (const each of cases) assert.equal(verdict(each.said, each.direct), each.verdict, each.name);
});

test("a password and a code log in, and a wrong code or a cancelled prompt is not repeated", async (context) => {
  const counts = () => ["Connection from", "Accepted", "Failed keyboard"].map((it) => logged("two-factor.log", it));
  const answers = [PASSWORD, "000000", PASSWORD, "755224"];
  const { link, asked } = linkTo(context, "two-factor", "NumberOfPasswordPrompts 1", answers);
  await assert.rejects(link.connect(), /cannot log in to two-factor.*Permission denied/);
  await link.connect();
  assert.deepEqual((await link.call("job.list", {})).jobs, []);
  assert.match(asked.slice(2).join("\n"), /Password: \n.*One-time password/);
  assert.deepEqual(counts(), [2, 1, 1]);

  answers.push(PASSWORD);
  await link.persist((client) => Promise.resolve(client.close()));
  await once(link, "loginNeeded");
  assert.deepEqual([link.awaitsLogin, asked.length], [true, 4], "nothing is asked until the user is there");
  await assert.rejects(link.connect(), /was cancelled/);
  assert.deepEqual([link.state, ...counts()], ["disconnected", 3, 1, 1]);
});

test("settings that are meant for the user's own sessions are left to those", async (context) => {
  const settings = [
    "RemoteCommand tmux attach\nRequestTTY force\nSessionType none\nStdinNull yes\nForkAfterAuthentication yes",
    `LocalForward ${folder}/absent/socket ${folder}/socket\nExitOnForwardFailure yes`,
    `PermitLocalCommand yes\nLocalCommand touch ${folder}/local-command`,
  ];
  const { link } = linkTo(context, "login", settings.join("\n"));
  await link.connect();
  assert.deepEqual((await link.call("job.list", {})).jobs, []);
  assert(!existsSync(join(folder, "local-command")));
});

test("a session of the user's outlives ours, and ours uses their login", async (context) => {
  const { link } = linkTo(context, "login", `ControlMaster auto\nControlPath ${folder}/own`);
  await link.connect();
  const own = spawn("ssh", ["-F", config, "login", "echo; cat"]);
  let printed = "";
  own.stdout.on("data", (text: Buffer) => (printed += text.toString()));
  await until("their session", () => printed !== "");
  const logins = logged("sshd.log", "Accepted");
  link.disconnect();
  await link.connect();
  link.disconnect();
  own.stdin.end("alive");
  await once(own, "close");
  assert.deepEqual([printed, logged("sshd.log", "Accepted")], ["\nalive", logins]);
});

test("a start-up file that starts another shell is named, and a slow one is waited for", async (context) => {
  const { link, route } = linkTo(context, "login");
  endBashrcWith("exec zsh -l");
  await assert.rejects(link.connect(), /~\/\.bashrc.* starts another shell/);
  route.path = "~/installed/proxyctl";
  await assert.rejects(link.install(), /starts another shell/);
  endBashrcWith("until read -t 0; do sleep 0.1; done");
  await link.install();
  link.disconnect();
  await link.connect();
  assert.deepEqual((await link.call("job.list", {})).jobs, []);
});

test("a start-up file that takes our input in silence is suspected", async (context) => {
  const { link, asked } = linkTo(context, "login");
  endBashrcWith("cat >/dev/null");
  const connecting = assert.rejects(link.connect(), /was cancelled/);
  assert.match(await until("a notice", () => asked[0]), /~\/\.bashrc there may be waiting for input/);
  link.disconnect();
  await connecting;
});

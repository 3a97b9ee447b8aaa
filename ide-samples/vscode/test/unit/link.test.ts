import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { configuredHosts } from "../../src/link/ssh-config";
import { DOUBLE_CLICK_MS } from "../../src/model/host";
import { reference } from "../../src/model/job-table";
import { start, watch } from "../../src/model/run";
import type { Job } from "../../src/protocol/generated";
import { BINARY, BUNDLED, localSite, operator, scratch, write } from "../support/local-site";
import { until } from "../support/waiting";

/** Passes on all that the daemon says until it names a job, and is then gone. */
const LOSE_THE_ANSWER = `rm fault; exec 3<&0; mkfifo out; (eval "$remote") <&3 >out & sed -un '/"attempt"/q; p' <out; kill $!; exit 255`;

test("`local` needs no ssh, and runs a job in the folder of its file", async (context) => {
  const { host, target, logins } = localSite(context, "local");
  const [user, folder] = [operator(), scratch(context)];
  await host.ready();
  const job = await start({ target, folder, spec: { command: ["pwd"] } }, user);
  assert.equal((await watch(host, job, user.screen, user)).state, "completed");
  assert(user.shown().includes(`${folder}\r\n`));
  assert.equal(logins(), 0);
});

test("a submit whose answer is lost is repeated with its key, and runs once", async (context) => {
  const { host, fault, logins } = localSite(context);
  fault(LOSE_THE_ANSWER);
  await host.ready();
  const job = await host.submit({ spec: { command: ["true"] } });
  assert.equal(logins(), 2);
  const keys = (await host.link.call("job.list", {})).jobs.map(({ key }) => key);
  assert.deepEqual(keys, [job.key]);
  assert.notEqual((await host.submit({ spec: { command: ["true"] } })).key, job.key);
});

test("the key outlasts a login that the user has to repeat", async (context) => {
  const { host, fault } = localSite(context);
  fault(LOSE_THE_ANSWER);
  await host.ready();
  fault("echo 'Permission denied (password).' >&2; exit 255");
  await assert.rejects(host.submit({ spec: { command: ["true"] } }), /before it confirmed the job/);
  fault("");
  await host.ready();
  await host.submit({ spec: { command: ["true"] } });
  assert.equal((await host.link.call("job.list", {})).jobs.length, 1);
});

test("while the link is down a new command fails, and a submit that was stopped is not sent later", async (context) => {
  const { host, fault, drop } = localSite(context);
  await host.ready();
  fault("echo 'ssh: connect to host login port 22: Network is unreachable' >&2; exit 255");
  await drop();
  await until("the loss", () => host.link.state === "reconnecting");
  await assert.rejects(host.ready(), /cannot reach login: .*Network is unreachable/);
  const stop = new AbortController();
  const submit = host.submit({ spec: { command: ["true"] } }, stop.signal);
  stop.abort();
  await assert.rejects(submit, { name: "AbortError" });
  fault("");
  assert.deepEqual((await host.link.insist("job.list", {})).jobs, []);
});

test("a double click resubmits once, and a later click again", async (context) => {
  const { host } = localSite(context);
  await host.ready();
  const job = reference(await host.submit({ spec: { command: ["true"] } }));
  await host.link.call("job.wait", job);
  context.mock.timers.enable({ apis: ["Date"] });
  const { key } = await host.resubmit(job);
  assert.equal((await host.resubmit(job)).key, key);
  context.mock.timers.tick(DOUBLE_CLICK_MS);
  assert.notEqual((await host.resubmit(job)).key, key);
});

test("a dead network is tried again, and a refused login never", async (context) => {
  const { host, fault, logins, drop } = localSite(context);
  await host.ready();
  await until("the snapshot", () => host.loaded);
  fault("rm fault; echo 'ssh: connect to host login port 22: Connection refused' >&2; exit 255");
  await drop();
  await once(host.link, "connected");
  assert.equal(logins(), 3);

  fault("echo 'Permission denied (keyboard-interactive).' >&2; exit 255");
  await drop();
  await once(host.link, "gaveUp");
  assert.deepEqual([host.link.state, logins()], ["disconnected", 4]);
  assert(host.staleSince);

  fault("");
  await host.ready();
  fault("echo 'Connection closed by 192.0.2.1 port 22' >&2; exit 255");
  await drop();
  await once(host.link, "gaveUp");
  assert.equal(logins(), 6);
});

test("a reconnect that stalls is given up for the next attempt", async (context) => {
  const { host, fault, drop } = localSite(context, "login", 500);
  await host.ready();
  fault("cat >/dev/null");
  await drop();
  await until("a stall", () => /does not answer/.test(String(host.link.problem)));
  fault("");
  await once(host.link, "connected");
});

test("the connection of an earlier window is tried until the network is back", async (context) => {
  const { host, fault } = localSite(context);
  fault("echo 'ssh: connect to host login port 22: Network is unreachable' >&2; exit 255");
  host.link.resume();
  await until("a failed attempt", () => host.link.state === "reconnecting");
  fault("");
  await until("the jobs", () => host.loaded);
});

test("a cancel whose answer is lost does not fail, and the job's end is told", async (context) => {
  const { host, drop } = localSite(context);
  await host.ready();
  const job = await host.submit({ spec: { command: ["true"], hold: true } });
  const ended = once(host, "ended");
  const cancelling = host.control("cancel", job);
  await drop();
  await cancelling;
  assert.equal(((await ended) as [Job])[0].state, "cancelled");
});

test("a job that the host no longer knows after an outage does not vanish without a word", async (context) => {
  const { host, drop } = localSite(context);
  await host.ready();
  const job = await host.submit({ spec: { command: ["true"] } });
  await until("its end", () => host.jobs.all()[0]?.final);
  host.jobs.apply({ type: "job", job: { ...job, key: null, id: "77", state: "running", final: false } });
  await drop();
  const [{ id, state }] = (await once(host, "ended")) as [Job];
  assert.deepEqual([id, state], ["77", "lost"]);
});

test("an older daemon is noticed, and replaced by the one for the host's processor", async (context) => {
  const { host, route, fault } = localSite(context);
  const offers: unknown[] = [];
  host.on("outdated", (error) => offers.push(error?.message));
  fault(`eval "$remote" | sed -u 's/,"features":\\[[^]]*\\]//'; exit`);
  await host.ready();
  await assert.rejects(host.need("usage", "to show usage"), /too old/);
  assert.deepEqual(offers, [undefined, "proxyctl on login is too old to show usage"]);

  fault("");
  Object.assign(route, { path: undefined, bundled: { vax: BINARY } });
  await assert.rejects(host.link.install(), /has no proxyctl for login, which is Linux \w+$/);
  route.bundled = { vax: "/dev/null", ...BUNDLED };
  await host.link.install();
  await host.need("usage", "to show usage");
  assert.equal(host.outdated, undefined);
  await host.link.call("daemon.stop", {});
});

test("a host that reads as an option of ssh is refused", async (context) => {
  const { host, logins } = localSite(context, "-V");
  await assert.rejects(host.ready(), /is not a host/);
  assert.equal(logins(), 0);
});

test("hosts come from the ssh configuration and its includes, however it was saved", async (context) => {
  const home = scratch(context);
  write(join(home, ".ssh"), {
    config: "\ufeffInclude sites/*\r\n\r\nHOST tambo t\r\n  User me\r\nHost *.example !x\r\nInclude config\r\n",
    "sites/one": "Host=edward\n",
  });
  assert.deepEqual(await configuredHosts(["ssh"], home), ["edward", "tambo", "t"]);
});

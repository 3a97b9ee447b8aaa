import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { reference } from "../../src/model/job-table";
import { latestRun, provenance, unusedChanges } from "../../src/model/latest";
import { hashOf, start, watch, type Run } from "../../src/model/run";
import { fetchJob, syncProject } from "../../src/model/transfers";
import type { Job } from "../../src/protocol/generated";
import { connectedProject, texts } from "../support/connected-project";
import { operator, write } from "../support/local-site";

const FROZEN = { ".rmproxy.yaml": "remote: ~/there\nruns: frozen\nexclude: ['!result']\n" };
const HELD = { name: "heat", build: "cp value built", command: ["cp", "built", "result"], hold: true };

test("queued runs keep their own files, and their results come to runs/ and stay there", async (context) => {
  const { host, target, project, root, there } = await connectedProject(context, FROZEN);
  const jobs = [];
  for (const value of ["one", "two"]) {
    write(root, { value });
    jobs.push(await start({ target, project, folder: root, spec: HELD }, operator()));
  }
  for (const job of jobs) {
    const user = operator();
    await host.link.call("job.release", reference(job));
    await fetchJob(host, await watch(host, job, user.screen, user), project, user);
    assert.doesNotMatch(user.shown(), /gitignore/);
  }
  assert.deepEqual(texts(root, "runs/1-heat/result", "runs/2-heat/result"), ["one", "two"]);
  await syncProject(host, project, operator());
  assert(!existsSync(join(there, "runs")));
});

test("a resubmit with today's code builds it, and reads only a file of the project again", async (context) => {
  const { host, target, project, root } = await connectedProject(context, { ...FROZEN, "job.yaml": "", ".key": "" });
  const specOf = (word: string) => ({ build: "cp value built", command: ["sh", "-c", `echo ${word} $(cat built)`] });
  const ran = async (run: Run, value: string) => {
    const user = operator();
    write(root, { value });
    const job = await watch(host, await start(run, user), user.screen, user);
    return { job, shown: user.shown() };
  };
  const read = () => Promise.resolve({ spec: specOf("new") });
  const latest = async (job: Job) => latestRun(await provenance(host, job, [project], []), read);
  const first = { target, project, folder: root, spec: specOf("old") };
  for (const [file, word] of [["job.yaml", "new"] as const, [undefined, "old"] as const]) {
    const { job } = await ran({ ...first, file }, "one");
    const { shown } = await ran(await latest(job), "two");
    assert.match(shown, new RegExp(`today's code, which differs[^]*${word} two`));
  }
  const { job } = await ran({ ...first, file: ".key" }, "one");
  await assert.rejects(latest(job), /hidden or outside the project/);
});

test("today's code keeps the first flags, and the changes that a plain resubmit would miss are named", async (context) => {
  const { host, target, project, root, there } = await connectedProject(context, { "job.yaml": "one", value: "one" });
  const [spec, flags] = [{ command: ["true"], memory: "1G" }, { memory_per_cpu: "2M" }];
  const run = { target, project, folder: root, spec, file: "job.yaml", sha256: hashOf("one"), flags };
  const job = await start(run, operator());
  const from = await provenance(host, job, [project], []);
  assert.deepEqual(await unusedChanges(from), []);
  write(root, { "job.yaml": "two" });
  await syncProject(host, project, operator());
  write(root, { value: "two" });
  assert.deepEqual([await unusedChanges(from), texts(there, "value")], [["value", "job.yaml"], ["one"]]);
  assert.deepEqual((await latestRun(from, () => Promise.resolve({ spec }))).spec, { command: ["true"], ...flags });
});

test("a run records the commit and the uncommitted changes, but for those that are excluded", async (context) => {
  const files = { ".rmproxy.yaml": "remote: ~/there\nexclude: [private]\n", steps: "1\n", private: "a\n" };
  const { host, root, run } = await connectedProject(context, files);
  const commit = "git init -qb trunk; git add -A; git -c user.name=a -c user.email=a@example.org commit -qm one";
  const head = execSync(`${commit}; git rev-parse HEAD`, { cwd: root, encoding: "utf8" }).trim();
  write(root, { steps: "2\n", private: "secret\n", fresh: "" });
  // A loaded machine must not make git seem too slow.
  context.mock.method(AbortSignal, "timeout", () => new AbortController().signal);
  const { patch = "", ...git } = (await host.link.call("job.show", reference(await run("true", [])))).origin?.git ?? {};
  assert.deepEqual(git, { commit: head, branch: "trunk", changed: ["steps"], untracked: ["fresh"], truncated: false });
  assert.match(patch, /^diff --git a\/steps b\/steps\n[^]*\n-1\n\+2\n$/);
});

test("a run takes `remote` and `exclude` as they are when it starts", async (context) => {
  const { home, root, run } = await connectedProject(context, { secret: "", open: "" });
  write(root, { ".rmproxy.yaml": "remote: ~/moved\nexclude: [secret]\n" });
  assert.equal((await run("true", [])).cwd, join(home, "moved"));
  assert.deepEqual(
    ["open", "secret"].map((name) => existsSync(join(home, "moved", name))),
    [true, false],
  );
  write(root, { ".rmproxy.yaml": "remote: ~/moved\nhost: other\n" });
  await assert.rejects(run("true", []), /names another host now/);
});

test("runs at once take turns, and a failed build lets the next one in", async (context) => {
  const { host, target, project, root } = await connectedProject(context, FROZEN);
  const shown = async (build: string) => {
    const user = operator();
    const job = await start({ target, project, folder: root, spec: { build, command: ["cat", "built"] } }, user);
    await watch(host, job, user.screen, user);
    return /got \w/.exec(user.shown())?.[0];
  };
  const failed = assert.rejects(shown("false"), /build failed/);
  assert.deepEqual(await Promise.all(["echo got a >built", "echo got b >built"].map(shown)), ["got a", "got b"]);
  await failed;
});

test("in a shared folder, a run names the jobs that it changes and the files edited only there", async (context) => {
  const { host, target, project, root, there } = await connectedProject(context, { value: "one", notes: "" });
  const first = await start({ target, project, folder: root, spec: HELD }, operator());
  write(root, { value: "two" });
  write(there, { notes: "theirs" });
  const user = operator();
  const second = await start({ target, project, folder: root, spec: HELD }, user);
  for (const job of [first, second]) await host.link.call("job.cancel", reference(job));
  assert.match(user.shown(), /changes "value" under the unfinished job 1 \(heat, held\)[^]*runs: frozen/);
  assert.match(user.shown(), /the build may change files under the unfinished job 1/);
  assert.match(user.shown(), /notes: changed only on the cluster/);
});

test("a daemon without frozen runs gets neither files nor a job", async (context) => {
  const login = `eval "$remote" | sed -u 's/,"features":\\[[^]]*\\]//'; exit`;
  const { there, run } = await connectedProject(context, FROZEN, login);
  await assert.rejects(run("true", []), /too old for `runs: frozen`/);
  assert(!existsSync(there));
});

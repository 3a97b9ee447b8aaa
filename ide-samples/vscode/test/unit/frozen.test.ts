import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { reference } from "../../src/model/job-table";
import { latestRun } from "../../src/model/latest";
import { start, watch, type Run } from "../../src/model/run";
import { fetchJob, syncProject } from "../../src/model/transfers";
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
  const read = () => Promise.resolve(specOf("new"));
  const first = { target, project, folder: root, spec: specOf("old") };
  for (const [file, word] of [["job.yaml", "new"] as const, [undefined, "old"] as const]) {
    const { job } = await ran({ ...first, file }, "one");
    const { shown } = await ran(await latestRun(host, job, project, read), "two");
    assert.match(shown, new RegExp(`today's code, which differs[^]*${word} two`));
  }
  const { job } = await ran({ ...first, file: ".key" }, "one");
  await assert.rejects(latestRun(host, job, project, read), /hidden or outside the project/);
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

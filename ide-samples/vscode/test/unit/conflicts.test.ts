import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { hashOf, start } from "../../src/model/run";
import { fetchJob, syncProject } from "../../src/model/transfers";
import { connectedProject, copiesIn, texts } from "../support/connected-project";
import { operator, write } from "../support/local-site";

const BOTH = "changed here and on the cluster";

test("Keep Mine in a sync replaces only the files that were named, and keeps a copy of each", async (context) => {
  const { host, project, root, there } = await connectedProject(context, { both: "", gone: "", theirs: "" });
  await syncProject(host, project, operator());
  write(root, { both: "mine" });
  rmSync(join(root, "gone"));
  write(there, { both: "their both", gone: "their gone", theirs: "theirs" });
  const user = operator(true);
  await syncProject(host, project, user);
  assert.deepEqual(user.asked, [`both: ${BOTH}`, "gone: deleted here, and changed on the cluster"]);
  assert.deepEqual(texts(there, "both", "theirs"), ["mine", "theirs"]);
  assert(!existsSync(join(there, "gone")));
  assert.deepEqual(texts(copiesIn(user.shown()), "both", "gone"), ["their both", "their gone"]);
  assert.match(user.shown(), /login keeps its own version of 1 file:\s+theirs: changed only on the cluster/);
});

test("a sync asks again about a file that changed while the question was open", async (context) => {
  const { host, project, root, there } = await connectedProject(context, { a: "", b: "" });
  await syncProject(host, project, operator());
  write(root, { a: "mine", b: "mine" });
  write(there, { a: "theirs", b: "theirs" });
  const editing = (text: string, again: boolean) => {
    const user = operator(() => {
      if (user.asked.length > 2) return again;
      write(there, { b: text });
      return true;
    });
    return user;
  };
  const careful = editing("newer", false);
  await assert.rejects(syncProject(host, project, careful), /changed nothing/);
  assert.deepEqual(careful.asked, [`a: ${BOTH}`, `b: ${BOTH}`, `b: ${BOTH}`]);
  assert.deepEqual(texts(there, "a", "b"), ["theirs", "newer"]);
  const bold = editing("the newest", true);
  await syncProject(host, project, bold);
  assert.deepEqual(texts(there, "a", "b"), ["mine", "mine"]);
  assert.deepEqual(texts(copiesIn(bold.shown()), "a", "b"), ["theirs", "the newest"]);
});

const byName = (path: string) => (path.endsWith("mine") ? "mine" : "theirs");

test("a sync keeps either side, file by file, and has no conflict afterwards", async (context) => {
  const { host, project, root, there } = await connectedProject(context, { mine: "", theirs: "", deleted: "" });
  await syncProject(host, project, operator());
  write(root, { mine: "my text", theirs: "my text" });
  rmSync(join(root, "deleted"));
  write(there, { mine: "their text", theirs: "their text", deleted: "their text" });
  const user = operator(true, byName);
  await syncProject(host, project, user);
  for (const side of [root, there]) {
    assert.deepEqual(texts(side, "mine", "theirs", "deleted"), ["my text", "their text", "their text"]);
  }
  assert.deepEqual(texts(copiesIn(user.shown(), "Yours"), "theirs"), ["my text"]);
  write(root, { theirs: "later" });
  await syncProject(host, project, operator());
  assert.deepEqual(texts(there, "theirs"), ["later"]);
});

test("a run does not go on with a spec that its conflict has replaced", async (context) => {
  const { host, target, project, root, there } = await connectedProject(context, { "job.yaml": "mine" });
  write(there, { "job.yaml": "theirs" });
  const run = { target, project, folder: root, spec: { command: ["true"] }, file: "job.yaml", sha256: hashOf("mine") };
  await assert.rejects(start(run, operator(true, byName)), /job.yaml has changed since this run read it/);
  assert.deepEqual([texts(root, "job.yaml"), (await host.link.call("job.list", {})).jobs], [["theirs"], []]);
});

test("a sync by itself also settles the files that changed only on the cluster", async (context) => {
  const { host, project, root, there } = await connectedProject(context, { mine: "old", theirs: "old" });
  await syncProject(host, project, operator());
  write(there, { mine: "new", theirs: "new" });
  await syncProject(host, project, operator(true, byName), true);
  for (const side of [root, there]) assert.deepEqual(texts(side, "mine", "theirs"), ["old", "new"]);
});

test("while one run waits for a choice, a frozen project's folder is free for another", async (context) => {
  const files = { ".rmproxy.yaml": "remote: ~/there\nruns: frozen\n", both: "" };
  const { host, project, root, there } = await connectedProject(context, files);
  await syncProject(host, project, operator());
  write(root, { both: "mine" });
  write(there, { both: "theirs" });
  const settle = () => syncProject(host, project, operator(true)).then(() => true);
  await syncProject(host, project, { ...operator(), settle });
  assert.deepEqual(texts(there, "both"), ["mine"]);
});

for (const runs of ["shared", "frozen"]) {
  test(`a fetch of a ${runs} run keeps either side, file by file, and asks only once`, async (context) => {
    const { host, project, root, run } = await connectedProject(context, {
      ".rmproxy.yaml": `remote: ~/there\nruns: ${runs}\n`,
    });
    const job = await run("mkdir out; touch out/mine out/theirs", ["out"]);
    const { folder } = await fetchJob(host, job, project, operator());
    const here = join(root, folder ?? "");
    write(here, { "out/mine": "my text", "out/theirs": "my text" });
    write(job.cwd!, { "out/mine": "their text", "out/theirs": "their text" });
    const user = operator(true, byName);
    await fetchJob(host, job, project, user);
    await fetchJob(host, job, project, user);
    assert.equal(user.asked.length, 2);
    assert.deepEqual(texts(here, "out/mine", "out/theirs"), ["my text", "their text"]);
    const copies = copiesIn(user.shown(), "Yours");
    assert.match(copies, /\/\.rmproxy\/replaced\/\d{4}-\d\d-\d\dT\d\d\.\d\d\.\d\dZ$/);
    assert.deepEqual(readdirSync(join(copies, folder ?? "", "out")), ["theirs"]);
    assert.match(user.shown(), /You keep your own version of 1 file:\s+\S*out\/mine: changed only here/);
  });
}

test("a daemon without features gets nothing new, and no `force` in place of an overruling", async (context) => {
  const login = `tee requests | eval "$remote" | sed -u 's/,"features":\\[[^]]*\\]//'; exit`;
  const { host, home, project, root, there, run } = await connectedProject(context, { input: "one" }, login);
  const job = await run("cp input result", ["result"]);
  await fetchJob(host, job, project, operator());
  assert.deepEqual(texts(root, "result"), ["one"]);
  write(root, { input: "mine", result: "mine" });
  write(there, { input: "theirs", result: "theirs" });
  const user = operator(true);
  await assert.rejects(syncProject(host, project, user), /too old/);
  await assert.rejects(fetchJob(host, job, project, user), /too old/);
  assert.deepEqual([user.asked, texts(there, "input"), texts(root, "result")], [[], ["theirs"], ["mine"]]);
  assert.match(user.shown(), /input: changed here[^]*result: changed here/);
  const [requests = ""] = texts(home, "requests");
  assert.match(requests, /"fs.write"/);
  assert.doesNotMatch(requests, /"(force|overrule|hashed_only|modified|listed|stall_notices|fs.write_parts)"/);
});

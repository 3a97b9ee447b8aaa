import assert from "node:assert/strict";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fetchJob, syncProject } from "../../src/model/transfers";
import { connectedProject, copiesIn, texts } from "../support/connected-project";
import { operator, write } from "../support/local-site";

const BOTH = "changed here and on the cluster";

test("Replace in a sync takes only the files that were named, and keeps a copy of each", async (context) => {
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

test("Replace in a fetch takes only the files as they were named, and keeps a copy of each", async (context) => {
  const { host, project, root, there, run } = await connectedProject(context, {});
  const job = await run("mkdir out; touch out/a out/b out/mine", ["out"]);
  await fetchJob(host, job, project, operator());
  write(root, { "out/a": "my a", "out/b": "my b", "out/mine": "mine" });
  write(there, { "out/a": "theirs", "out/b": "theirs" });
  const user = operator(() => {
    write(root, { "out/b": "newer" });
    return user.asked.length === 2;
  });
  await fetchJob(host, job, project, user);
  assert.deepEqual(user.asked, [`out/a: ${BOTH}`, `out/b: ${BOTH}`, `out/b: ${BOTH}`]);
  assert.deepEqual(texts(root, "out/a", "out/b", "out/mine"), ["theirs", "newer", "mine"]);
  const copies = copiesIn(user.shown());
  assert.match(copies, /\/\.rmproxy\/replaced\/\d{4}-\d\d-\d\dT\d\d\.\d\d\.\d\dZ$/);
  assert.deepEqual([readdirSync(join(copies, "out")), texts(copies, "out/a")], [["a"], ["my a"]]);
  assert.match(user.shown(), /You keep your own version of 1 file:\s+out\/mine: changed only here/);
});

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

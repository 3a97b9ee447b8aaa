import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { syncProject } from "../../src/model/transfers";
import { connectedProject, drafts, texts } from "../support/connected-project";
import { withFaultyFs } from "../support/faulty-fs";
import { operator, scratch, write } from "../support/local-site";
import { until } from "../support/waiting";

const LARGE = 1 << 20;

test("a file that grows is sent up to its size at the start", async (context) => {
  const log = randomBytes(LARGE);
  const { host, project, root, there, meddle } = await connectedProject(context, { log });
  await meddle("fs.write", (_params, pass) => {
    fs.appendFileSync(join(root, "log"), randomBytes(1000));
    return pass();
  });
  await syncProject(host, project, operator());
  assert(fs.readFileSync(join(there, "log")).equals(log));
});

test("a file that is rewritten while it is sent arrives whole or not at all", async (context) => {
  const { host, project, root, there, meddle } = await connectedProject(context, { data: "old" });
  await syncProject(host, project, operator());
  write(root, { data: randomBytes(LARGE) });
  let rewrites = Infinity;
  await meddle("fs.write", ({ offset }, pass) => {
    if (offset === 0 && rewrites-- > 0) {
      write(root, { data: randomBytes(LARGE) });
      // The file system's clock may not have moved since the last write.
      fs.utimesSync(join(root, "data"), 0, Math.random() * 1e9);
    }
    return pass();
  });
  await assert.rejects(syncProject(host, project, operator()), /data was rewritten/);
  assert.deepEqual([texts(there, "data"), drafts(there)], [["old"], []]);
  rewrites = 1;
  await syncProject(host, project, operator());
  assert(fs.readFileSync(join(there, "data")).equals(fs.readFileSync(join(root, "data"))));
});

test("a sync that a change on the cluster overtakes plans again, and leaves no sync open", async (context) => {
  const { host, project, root, there, meddle } = await connectedProject(context, { a: "" });
  await syncProject(host, project, operator());
  write(root, { a: "mine" });
  const open = new Set<number>();
  await meddle("sync.begin", (_params, pass) => pass().then((plan) => (open.add(plan.sync), plan)));
  await meddle("sync.finish", ({ sync }, pass) => pass().finally(() => open.delete(sync)));
  await meddle("fs.write", (_params, pass) => {
    write(there, { a: "theirs" });
    return pass();
  });
  const user = operator(false);
  await assert.rejects(syncProject(host, project, user), /conflicts/);
  assert.deepEqual([user.asked, texts(there, "a"), open.size], [["a: changed here and on the cluster"], ["theirs"], 0]);
});

test("four syncs at once all succeed", async (context) => {
  const data = randomBytes(5 * LARGE);
  const { host, project, there } = await connectedProject(context, { data });
  await Promise.all([1, 2, 3, 4].map(() => syncProject(host, project, operator())));
  assert(fs.readFileSync(join(there, "data")).equals(data));
  assert.deepEqual(drafts(there), []);
});

test("a list and hashes that are too long for one request go in pages", async (context) => {
  // JSON spells each of these characters in six, so that few files fill 16 MiB.
  const folder = Array.from({ length: 4 }, () => "\x01".repeat(250)).join("/");
  const files = Object.fromEntries(Array.from({ length: 3000 }, (_, index) => [`${folder}/${index}`, "same"]));
  assert(JSON.stringify(files).length > 16 << 20);
  const { host, project, root, there } = await connectedProject(context, files);
  write(there, files);
  write(root, { added: "new" });
  const user = operator();
  await syncProject(host, project, user);
  assert.match(user.shown(), /Sent 1 file/);
});

test("files arrive in the order of their times", async (context) => {
  const names = ["z", "configure.ac", "m", "configure", "a"];
  const { host, project, root, there } = await connectedProject(context, Object.fromEntries(names.map((n) => [n, n])));
  names.forEach((name, index) => fs.utimesSync(join(root, name), 0, 1e9 + index));
  await syncProject(host, project, operator());
  const times = names.map((name) => fs.statSync(join(there, name), { bigint: true }).mtimeNs);
  assert(
    times.slice(1).every((time, index) => time > times[index]!),
    times.join(),
  );
});

test("a folder that works only here stays here with a note, and an ignored folder of outputs is made", async (context) => {
  const files = { ".venv/pyvenv.cfg": "", ".gitignore": "results/\n" };
  const { host, project, there, run } = await connectedProject(context, files);
  const user = operator();
  await syncProject(host, project, user);
  assert.match(user.shown(), /only on this machine are not sent:\s+\.venv[^]*'!\.venv'/);
  assert.deepEqual(fs.readdirSync(there), [".gitignore"]);
  assert.equal((await run("echo 1 >results/deep/a.csv", ["results/deep/*.csv"])).state, "completed");
});

test("the files of a folder that became a link stay on the cluster, also if the link is ignored", async (context) => {
  const { host, project, root, there } = await connectedProject(context, { "data/a": "a", "ignored/b": "b" });
  await syncProject(host, project, operator());
  const disk = scratch(context);
  for (const name of ["data", "ignored"]) {
    fs.renameSync(join(root, name), join(disk, name));
    fs.symlinkSync(join(disk, name), join(root, name));
  }
  const user = operator();
  write(root, { ".rmproxy.yaml": "remote: ~/there\nexclude: [ignored]\n" });
  await syncProject(host, project, user);
  fs.rmSync(join(disk, "data"), { recursive: true });
  assert.deepEqual(texts(there, "data/a", "ignored/b"), ["a", "b"]);
  assert.match(user.shown(), /data: a link here, and a folder on the cluster/);
});

test("a full quota or disk on the cluster is named, and leaves the old file and no draft", async (context) => {
  const { host, project, root, there } = await connectedProject(context, { data: "old" });
  await syncProject(host, project, operator());
  write(root, { data: randomBytes(LARGE) });
  await withFaultyFs(there, async (faults) => {
    for (const fault of ["quota", "full"] as const) {
      faults.on(fault, "", LARGE / 2);
      await assert.rejects(syncProject(host, project, operator()), fault === "quota" ? /quota/i : /No space/);
      faults.off(fault);
      assert.deepEqual([texts(there, "data"), drafts(there)], [["old"], []]);
    }
  });
});

test("a file system that hangs is named, and the sync can be stopped meanwhile", async (context) => {
  const { host, project, root, there } = await connectedProject(context, { a: "old" });
  await syncProject(host, project, operator());
  write(root, { a: "newer" });
  let stalled = "";
  host.link.on("stalled", (path) => (stalled = path));
  await withFaultyFs(there, async (faults) => {
    faults.on("hang", "/a");
    const user = operator();
    const syncing = syncProject(host, project, user);
    assert.equal(await until("the notice", () => stalled), there);
    user.stop();
    await assert.rejects(syncing, { name: "AbortError" });
    faults.off("hang");
    await syncProject(host, project, operator());
    assert.deepEqual(texts(there, "a"), ["newer"]);
  });
});

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { fetchJob, syncProject } from "../../src/model/transfers";
import { connectedProject, copiesIn, drafts, texts } from "../support/connected-project";
import { withFaultyFs } from "../support/faulty-fs";
import { operator, write } from "../support/local-site";
import { until } from "../support/waiting";

/** More than the parts that are asked for at once. */
const LARGE = 5 << 20;

/** A job whose `result` was fetched when it was "old", and is now `content` on the cluster. */
async function renewedResult(context: TestContext, content: string | Buffer = randomBytes(LARGE)) {
  const site = await connectedProject(context, {});
  const job = await site.run("printf old >result", ["result*"]);
  const fetch = (user = operator()) => fetchJob(site.host, job, site.project, user);
  await fetch();
  write(site.there, { result: content });
  const [local, remote] = [join(site.root, "result"), join(site.there, "result")];
  return { ...site, fetch, local, remote, isFetched: () => fs.readFileSync(local).equals(fs.readFileSync(remote)) };
}

test("a file that grows arrives as it was when the cluster hashed it", async (context) => {
  const { fetch, local, remote, meddle } = await renewedResult(context);
  let size = 0;
  await meddle("fs.stat", async (_params, pass) => {
    fs.appendFileSync(remote, randomBytes(1000));
    const hashed = await pass();
    fs.appendFileSync(remote, randomBytes(1000));
    size = hashed.size;
    return hashed;
  });
  await fetch();
  assert.equal(size, LARGE + 1000);
  assert(fs.readFileSync(local).equals(fs.readFileSync(remote).subarray(0, size)));
});

test("a file that is rewritten while it is fetched arrives whole or not at all", async (context) => {
  const { fetch, root, there, meddle, isFetched } = await renewedResult(context);
  let [rewrites, size] = [Infinity, LARGE];
  await meddle("fs.read", async ({ offset }, pass) => {
    const part = await pass();
    if (offset === 0 && rewrites-- > 0) write(there, { result: randomBytes((size -= 1000)) });
    return part;
  });
  const user = operator();
  await assert.rejects(fetch(user), /1 output could not be fetched/);
  assert.match(user.shown(), /never arrived whole/);
  assert.deepEqual([texts(root, "result"), drafts(root)], [["old"], []]);
  rewrites = 1;
  await fetch();
  assert(isFetched());
});

test("two fetches at once both succeed, and the result is not sent back", async (context) => {
  const { fetch, host, project, root, meddle, isFetched } = await renewedResult(context);
  let asked = 0;
  await meddle("fs.stat", async (_params, pass) => {
    asked++;
    await until("both have their plan", () => asked === 2);
    return pass();
  });
  await Promise.all([fetch(), fetch()]);
  assert(isFetched());
  assert.deepEqual(drafts(root), []);
  const user = operator();
  await syncProject(host, project, user);
  assert.match(user.shown(), /Nothing to send/);
});

test("an edit during a fetch stays, another client's copy is no failure, and the rest arrives", async (context) => {
  const { fetch, root, there, meddle } = await renewedResult(context, "new");
  write(there, { result2: "same", result3: "third" });
  await meddle("fs.stat", ({ path }, pass) => {
    if (path.endsWith("result")) write(root, { result: "my edit" });
    if (path.endsWith("result2")) write(root, { result2: "same" });
    return pass();
  });
  const user = operator();
  await assert.rejects(fetch(user), /1 output could not be fetched/);
  assert.match(user.shown(), /result changed here while it was fetched/);
  assert.deepEqual([texts(root, "result", "result2", "result3"), drafts(root)], [["my edit", "same", "third"], []]);
});

test("a stop leaves the old file and no draft, and a dropped link only costs time", async (context) => {
  const { fetch, root, meddle, drop, logins, isFetched } = await renewedResult(context);
  const user = operator();
  await meddle("fs.read", async (_params, pass) => {
    const part = await pass();
    user.stop();
    return part;
  });
  await assert.rejects(fetch(user), { name: "AbortError" });
  await until("the draft is gone", () => drafts(root).length === 0);
  assert.deepEqual(texts(root, "result"), ["old"]);
  await meddle("fs.read", ({ offset }, pass) => (offset === 4 << 20 ? drop().then(pass) : pass()));
  await fetch();
  assert.deepEqual([isFetched(), drafts(root), logins()], [true, [], 2]);
});

test("a full quota or disk here is named, and leaves the old file and no draft", async (context) => {
  const { fetch, root, there } = await renewedResult(context);
  await withFaultyFs(root, async (faults) => {
    const cases = [
      ["quota", 10, /disk quota exceeded/i],
      ["quota", LARGE, /disk quota exceeded/i],
      ["full", LARGE, /no space left/],
    ] as const;
    for (const [fault, size, cause] of cases) {
      write(there, { result: randomBytes(size) });
      faults.on(fault, "", 1000);
      const user = operator();
      await assert.rejects(fetch(user), /could not be fetched/);
      faults.off(fault);
      assert.match(user.shown(), cause);
      assert.deepEqual([texts(root, "result"), drafts(root)], [["old"], []]);
    }
  });
});

test("without hard links a copy is still kept, and a file whose copy fails is not replaced", async (context) => {
  const { fetch, root } = await renewedResult(context, "theirs");
  write(root, { result: "mine" });
  await withFaultyFs(root, async (faults) => {
    faults.on("no-links");
    faults.on("quota", "/replaced/");
    await assert.rejects(fetch(operator(true, () => "theirs")), /cannot keep a copy/);
    assert.deepEqual(texts(root, "result"), ["mine"]);
    faults.off("quota");
    const user = operator(true, () => "theirs");
    await fetch(user);
    assert.deepEqual([texts(root, "result"), texts(copiesIn(user.shown(), "Yours"), "result")], [["theirs"], ["mine"]]);
  });
});

test("outputs get the order of their times, and equal times stay equal", async (context) => {
  const { host, project, root, run } = await connectedProject(context, {});
  const code = "touch -d @1000.0001 z; touch -d @1000.0002 m n; touch -d @1000.5 b; touch -d @1001 a";
  const started = BigInt(Date.now()) * 1_000_000n;
  await fetchJob(host, await run(code, ["?"]), project, operator());
  const time = (name: string) => fs.statSync(join(root, name), { bigint: true }).mtimeNs;
  assert(started < time("z") && time("z") < time("m") && time("n") < time("b") && time("b") < time("a"));
  assert.equal(time("m"), time("n"));
});

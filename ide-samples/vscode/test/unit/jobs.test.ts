import assert from "node:assert/strict";
import { test } from "node:test";
import { inert } from "../../src/model/inert";
import { jobRow } from "../../src/model/job-rows";
import { JobTable } from "../../src/model/job-table";
import { PAGE } from "../../src/model/job-tree";
import { tally } from "../../src/model/tally";
import { resubmission, status } from "../../src/model/wording";
import { madeUpJob } from "../support/crowd";
import { crowdedHost } from "../support/crowded-host";

test("of 5,000 jobs the editor gets a page, running ones first, and then only what changed", () => {
  const { host, jobs, tree, rows, now } = crowdedHost(5000);
  assert.equal(rows.length, PAGE + 1);
  assert.equal(tree.row(rows[0]!)?.job?.state, "running");
  assert.equal(tree.row(rows[PAGE]!)?.look.description, "4,800 not shown");
  assert.deepEqual(tree.changes(now), []);

  for (const job of [jobs[0]!, jobs[4998]!]) host.jobs.apply({ type: "job", job: { ...job, reason: "Resources" } });
  assert.deepEqual(tree.changes(now), ["large k4999[]"]);
  tree.showMore(tree.row(rows[PAGE]!)!);
  assert.deepEqual(tree.changes(now), ["large"]);
  assert.equal(tree.children("large").length, 2 * PAGE + 1);
  tree.filter = "ANNEAL resources";
  assert.deepEqual(tree.children("large"), ["large k4999[]", "large k1[]"]);
});

test("a row offers what both the cluster and the job's state allow", () => {
  const { host } = crowdedHost(0);
  const capabilities = { verbs: ["cancel" as const, "hold" as const] };
  host.clusters = [{ name: "large", default: true, profiles: [], health: { status: "ok" }, capabilities }];
  const offers = (changes: object) => jobRow(host, madeUpJob(1, changes), "", 0).look.offers;
  assert.equal(offers({}), "job output ranks own cancel hold");
  assert.equal(offers({ state: "running" }), "job output ranks own running inside cancel");
  assert.equal(offers({ state: "failed", final: true }), "job output ranks own resubmit");
  assert.equal(offers({ state: "failed", final: true, key: null }), "job output ranks");
});

test("an end is announced once, also if it came while the link was down, and never for history", () => {
  const ended: unknown[] = [];
  const table = new JobTable((job) => ended.push(job.id));
  const done = (id: number) => madeUpJob(id, { state: "completed", final: true });
  table.apply({ type: "snapshot", jobs: [madeUpJob(1), madeUpJob(2), done(3)], health: {} });
  table.apply({ type: "job", job: done(1) });
  table.apply({ type: "snapshot", jobs: [done(1)], health: {} });
  table.remember([done(1), done(2), done(4)]);
  assert.deepEqual(ended, ["1", "2"]);
});

test("a name makes no link, icon or second line", () => {
  assert.doesNotMatch(inert("[a](command:b) $(bug)\n\x1b"), /\]\(|\$\(|\p{Cc}/u);
});

test("the count has an array's elements, held jobs apart, and each job once", () => {
  const array = { indices: "1-9", counts: { running: 2, queued: 4, completed: 3 } };
  const jobs = [
    madeUpJob(1, { state: "running" }),
    madeUpJob(2, { state: "running", parent: "k1" }),
    madeUpJob(3, { state: "running", array }),
    madeUpJob(4, { state: "held" }),
  ];
  assert.equal(tally([...jobs, ...jobs]), "3 running, 4 waiting, 1 held");
  assert.equal(tally([madeUpJob(5, { state: "failed", final: true })]), "No active jobs");
});

test("a job that waits after a checkpoint says that it has run before", () => {
  assert.equal(status(madeUpJob(1, { attempt: 2, reason: "BeginTime" }), 0), "queued · attempt 2 · BeginTime");
});

test("a resubmit says which code runs, and which jobs came back", () => {
  const back = { severity: "note" as const, code: "dependent_back", message: "job 2 is back as job 4" };
  const shared = resubmission(madeUpJob(1), madeUpJob(3, { diagnostics: [back] }));
  assert.match(shared, /files that are on the cluster now\. Job 2 is back as job 4\. .* with Today's Code\.$/);
  const frozen = madeUpJob(3, { frozen: { folder: "/heat.runs/k3.0", shared: "/heat" } });
  assert.match(resubmission(madeUpJob(1), frozen), /\(3\) runs the code that was frozen for job .*\(1\)/);
});

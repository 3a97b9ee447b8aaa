import assert from "node:assert/strict";
import { test } from "node:test";
import { namedHeadings } from "../../src/model/headings";
import { Lookout } from "../../src/model/lookout";
import { status } from "../../src/model/wording";
import { madeUpJob } from "../support/crowd";
import { crowdedHost } from "../support/crowded-host";

test("an array is found by its elements' states, says why it waits, and stays unfolded when it ends", () => {
  const { host, tree } = crowdedHost(0);
  const array = (counts: Record<string, number>, changes: object) =>
    madeUpJob(1, { array: { indices: "1-3", counts }, ...changes });
  assert.equal(status(array({ queued: 3 }, { reason: "BeginTime" }), 0), "3 queued · BeginTime");
  host.jobs.apply({ type: "job", job: array({ running: 2, failed: 1 }, { state: "running" }) });
  tree.filter = "failed";
  const [row = ""] = tree.children("large");
  assert.equal(tree.row(row)?.look.folded, true);
  tree.setFolded(row, false);
  host.jobs.apply({ type: "job", job: array({ completed: 2, failed: 1 }, { state: "failed", final: true }) });
  const [moved = ""] = tree.children(tree.children("large")[0]!);
  assert.notEqual(moved, row);
  assert.equal(tree.row(moved)?.look.folded, false);
});

test("jobs from elsewhere are looked for while the list is watched, and else the list says since when not", (context) => {
  const { host } = crowdedHost(0);
  host.link.state = "connected";
  const { mock } = context.mock.method(host.link, "call", () => Promise.resolve({}));
  const lookout = new Lookout(() => [host]);
  const tick = (minute: number, isFocused: boolean) => [
    lookout.tick(true, isFocused, minute * 60_000),
    mock.callCount(),
  ];
  assert.deepEqual(tick(1, true), [undefined, 1]);
  assert.deepEqual(tick(1.1, true), [undefined, 1]);
  assert.deepEqual(tick(9, false), [undefined, 2]);
  assert.deepEqual(tick(20, false), [9 * 60_000, 2]);
  assert.deepEqual(tick(21, true), [undefined, 3]);
});

test("an array's headings have its name in the place of its key, wherever the text is cut", () => {
  const text =
    "\n==> k1[2]: 3 bytes <==\n==\n\n==> k1[3]: 0 bytes here, and 9 in its own file <==\n==> k2[1]: 1 bytes <==\n=";
  for (let cut = 0; cut <= text.length; cut++) {
    const named = namedHeadings(madeUpJob(1, { name: "$&", array: { indices: "2-3", counts: {} } }));
    const shown = named(text.slice(0, cut)) + named(text.slice(cut)) + named();
    assert.equal(shown, "\n==> $&[2] <==\n==\n\n==> $&[3] in its own file <==\n==> k2[1]: 1 bytes <==\n=");
  }
});

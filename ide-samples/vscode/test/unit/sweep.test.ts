import assert from "node:assert/strict";
import { test } from "node:test";
import { start, watch } from "../../src/model/run";
import { withTables } from "../../src/model/tables";
import { localSite, operator, scratch, write } from "../support/local-site";

const saved = () => undefined;

test("a table beside the spec runs on a host that lacks it, and the elements' output is shown", async (context) => {
  const { host, target } = localSite(context);
  const [user, folder] = [operator(), scratch(context)];
  write(folder, { "t.csv": "mesh\r\ncoarse\r\nfiné\r\n" });
  const command = ["sh", "-c", 'echo "out $mesh"; echo "err $mesh" >&2'];
  const spec = await withTables({ command, parameters: "t.csv" }, folder, saved);
  await host.ready();
  const job = await start({ target, folder, spec }, user);
  assert.equal((await watch(host, job, user.screen, user)).state, "completed");
  for (const text of [/your home on login/, /^==> sh\[\d\] <==/m, /^out coarse/m, /^out finé/m, /▌.* err finé/]) {
    assert.match(user.shown(), text);
  }
});

test("an array that writes nothing ends without a warning", async (context) => {
  const { host } = localSite(context);
  const user = operator();
  await host.ready();
  await watch(host, await host.submit({ spec: { command: ["true"], array: "1-2" } }), user.screen, user);
  assert(!user.shown().includes("\x1b[33m"), user.shown());
});

test("a table is read as a spreadsheet or the editor has it, or left to the cluster", async (context) => {
  const folder = scratch(context);
  const wide = Buffer.from("\ufeffa\né\n", "utf16le");
  write(folder, { le: wide, be: Buffer.from(wide).swap16(), old: Buffer.from("a\né\n", "latin1") });
  write(folder, { large: Buffer.alloc((2 << 20) + 1, "a") });
  const read = async (parameters: string, unsaved?: string) =>
    (await withTables({ parameters }, folder, () => unsaved)).parameters_text;
  assert.deepEqual([await read("le"), await read("be"), await read("le", "b\n")], ["a\né\n", "a\né\n", "b\n"]);
  assert.equal(await read("elsewhere.csv"), undefined);
  await assert.rejects(read("old"), /not UTF-8/);
  await assert.rejects(read("large"), /larger than 2 MiB/);
  assert.deepEqual(await withTables({ clusters: { a: { parameters: "le" }, b: {} } }, folder, saved), {
    clusters: { a: { parameters: "le", parameters_text: "a\né\n" }, b: {} },
  });
});

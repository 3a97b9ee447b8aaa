// Files that have changed on both sides.

import assert from "node:assert/strict";
import { write } from "../../support/local-site";
import { editor, scenario, site } from "../scenario";

const { step, workspace } = scenario("conflicts");

step("replaces only the files that a conflict names, and none at a stray space", async () => {
  const dialog = editor.page.locator(".monaco-dialog-box");
  const sync = async () => {
    if (await editor.terminal.count()) await editor.closeTerminals();
    await editor.command("rmproxy: Sync the Project");
  };
  write(workspace, { "grid.dat": "first", "notes.txt": "first" });
  await sync();
  await editor.printed(/Sent \d files/);
  write(workspace, { "grid.dat": "mine" });
  site.run("echo theirs >conflicts/grid.dat; echo theirs >conflicts/notes.txt");
  await sync();
  await dialog.locator(".monaco-button:focus").waitFor();
  assert.match(await dialog.innerText(), /Replace 1 file on login\?\s+grid.dat: changed here[^\n]*\s+A copy/);
  await editor.photograph("conflict", ["dark"]);
  await editor.page.keyboard.press("Space");
  await editor.printed("changed nothing");
  assert.equal(site.run("cat conflicts/grid.dat"), "theirs");

  await sync();
  await dialog.waitFor();
  site.run("echo newer >conflicts/grid.dat");
  await editor.dialog("grid.dat", "Replace");
  await editor.printed(/In conflict[^]*In conflict/);
  await editor.dialog("grid.dat", "Replace");
  assert.match(await editor.printed("Sent 1 file"), /is kept in login:[^]*notes.txt: changed only on the cluster/);
  assert.equal(site.run("cd conflicts; cat .rmproxy/replaced/*/grid.dat notes.txt grid.dat"), "newer\ntheirs\nmine");

  const names = [..."abcdefghijkl"].map((letter) => `part-${letter}`);
  write(workspace, Object.fromEntries(names.map((name) => [name, "mine"])));
  site.run(`cd conflicts; touch ${names.join(" ")}`);
  await sync();
  await editor.dialog("and 2 more", "Show All…");
  await editor.pick("part-l");
  await editor.photograph("conflicts", ["dark"]);
  await editor.pick("Replace All 12 Files");
  await editor.printed("Sent 12 files");
  await editor.closeTerminals();
});

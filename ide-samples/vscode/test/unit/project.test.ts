import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { start, watch } from "../../src/model/run";
import { fetchJob, syncProject } from "../../src/model/transfers";
import { listFiles } from "../../src/project/listing";
import { inside } from "../../src/project/local-files";
import { outputFolders } from "../../src/project/output-folders";
import { findProject } from "../../src/project/project";
import { connectedProject } from "../support/connected-project";
import { operator, scratch, write } from "../support/local-site";

test("a project file reads the same with a BOM and CRLF, and its mistakes are named", async (context) => {
  const root = scratch(context);
  const read = (text: string) => {
    write(root, { ".rmproxy.yaml": text });
    return findProject(join(root, "below"));
  };
  const expected = { root, host: "007", cluster: undefined, remote: "~/a b", exclude: ["*.o"] };
  assert.deepEqual(
    await read("\ufeffversion: 1\r\n\r\nhost: 007\r\ncluster:\r\nremote: ~/a b\r\nexclude: ['*.o']\r\n"),
    expected,
  );
  await assert.rejects(read("Remote: x"), /unknown key "Remote"/);
  await assert.rejects(read(""), /"remote" is missing/);
  await assert.rejects(read("version: 2\nremote: x\nnew: y"), /only version 1/);
  await assert.rejects(read("remote: x\nexclude: y"), /list of patterns/);
});

test("the list honours nested .gitignore files and `exclude`", async (context) => {
  const root = scratch(context);
  const names = ["a.c", "a.o", "A.O", "build/x", "lib/keep.o", "lib/b.o", "lib/top", "top", "big.dat", ".git/HEAD"];
  write(root, Object.fromEntries(names.map((name) => [name, ""])));
  write(root, { ".gitignore": "\ufeff*.o\r\nbuild/\r\n/top\r\n", "lib/.gitignore": "!keep.o\n" });
  const paths = (await listFiles({ root, remote: "", exclude: ["*.dat"] })).files.map(({ path }) => path);
  assert.deepEqual(paths.sort(), [".gitignore", "A.O", "a.c", "lib/.gitignore", "lib/keep.o", "lib/top"]);
});

test("the list has empty folders, and honours the repository around the project", async (context) => {
  const repository = scratch(context);
  const names = [".git/HEAD", "sim/.env", "sim/mesh.h5", "sim/out/big.h5", "sim/top", "sim/a.c"];
  write(repository, Object.fromEntries(names.map((name) => [name, ""])));
  write(repository, { ".gitignore": ".env\r*.h5\r/sim/top\r/a.c\r", "sim/.gitignore": "!mesh.h5\n" });
  const list = () => listFiles({ root: join(repository, "sim"), remote: "", exclude: [] });
  const { files, emptyFolders } = await list();
  assert.deepEqual([files.map(({ path }) => path).sort(), emptyFolders], [[".gitignore", "a.c", "mesh.h5"], ["out"]]);
  write(repository, { ".gitignore": "*" });
  assert.equal((await list()).files.length, 6);
});

test("folders that work only here are left out, unless `exclude` asks for them", async (context) => {
  const root = scratch(context);
  const names = ["env/pyvenv.cfg", "conda/conda-meta/x", "web/node_modules/x", "out/CMakeCache.txt", "[v]/pyvenv.cfg"];
  write(root, Object.fromEntries([...names, "src/CMakeCache.txt", "src/CMakeLists.txt"].map((name) => [name, ""])));
  write(root, { ".gitignore": "?v?/\n*.o\n", "[v]/a.o": "" });
  const { files, emptyFolders, localOnly } = await listFiles({ root, remote: "", exclude: [] });
  assert.deepEqual([localOnly, emptyFolders], [["conda", "env", "out", "web/node_modules"], ["web"]]);
  assert.deepEqual(files.map(({ path }) => path).sort(), [".gitignore", "src/CMakeCache.txt", "src/CMakeLists.txt"]);
  const asked = await listFiles({ root, remote: "", exclude: ["!env", "!?v?", "src", ".gitignore"] });
  assert.deepEqual(asked.files.map(({ path }) => path).sort(), ["[v]/pyvenv.cfg", "env/pyvenv.cfg"]);
});

test("the folders of outputs are found from the job's folder, for each cluster, and only in the project", (context) => {
  const root = scratch(context);
  write(root, { "case/plots/old": "" });
  const outputs = ["results/*.csv", "a/b*/c", "plots", "log", "../top/x", "../../out/x", "../.git/x"];
  const spec = { outputs, clusters: { other: { cwd: "~/there/big", outputs: ["data/x"] } } };
  assert.deepEqual(outputFolders({ root, remote: "there/", exclude: [] }, spec, join(root, "case")), [
    "case/results",
    "case/a",
    "case/plots",
    "top",
    "big/data",
  ]);
});

test("no path from the daemon leads out of the project", async (context) => {
  const root = scratch(context);
  symlinkSync(scratch(context), join(root, "out"));
  for (const path of ["../x", "/x", "a/../../x", ".git/config", ".GIT./x", ".rmproxy.yaml", "out/x", ""]) {
    await assert.rejects(inside(root, path), /inside the project|symbolic link/, path);
  }
  assert.equal(await inside(root, "a/b"), join(root, "a/b"));
});

test("a sync carries bytes, modes, links and deletions, and asks before it replaces a change", async (context) => {
  const large = randomBytes(700_000);
  const { host, project, root, there } = await connectedProject(context, {
    large,
    empty: "",
    "bin/é run": "one",
    old: "x",
  });
  chmodSync(join(root, "bin/é run"), 0o755);
  symlinkSync("large", join(root, "link"));
  await syncProject(host, project, operator());
  assert(readFileSync(join(there, "large")).equals(large));
  assert(statSync(join(there, "bin/é run")).mode & 0o100);
  assert.equal(readlinkSync(join(there, "link")), "large");

  rmSync(join(root, "old"));
  write(root, { empty: "mine" });
  write(there, { empty: "theirs" });
  const careful = operator(false);
  await assert.rejects(syncProject(host, project, careful), /conflicts/);
  assert.match(careful.asked.join(), /^empty: /);
  assert.equal(readFileSync(join(there, "empty"), "utf8"), "theirs");
  await syncProject(host, project, operator(true));
  assert.equal(readFileSync(join(there, "empty"), "utf8"), "mine");
  assert(!existsSync(join(there, "old")));
});

test("a job runs in its spec's folder, and its outputs replace local changes only on request", async (context) => {
  const { host, target, project, root, there } = await connectedProject(context, { "case/input": "" });
  const command = ["sh", "-c", "head -c 3000000 /dev/urandom >field.bin; echo theirs >note"];
  const user = operator(false);
  const job = await start(
    { target, project, folder: join(root, "case"), spec: { command, outputs: ["field.bin", "note"] } },
    user,
  );
  await watch(host, job, user.screen, user);
  write(root, { "case/note": "mine" });
  await fetchJob(host, job, project, user);
  assert(readFileSync(join(root, "case/field.bin")).equals(readFileSync(join(there, "case/field.bin"))));
  assert.equal(readFileSync(join(root, "case/note"), "utf8"), "mine");
  await fetchJob(
    host,
    job,
    project,
    operator(true, () => "theirs"),
  );
  assert.equal(readFileSync(join(root, "case/note"), "utf8"), "theirs\n");
  assert.deepEqual(readdirSync(join(root, "case")).sort(), ["field.bin", "input", "note"]);
});

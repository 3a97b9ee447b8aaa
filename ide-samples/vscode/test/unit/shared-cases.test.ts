// The cases of tests/project-files.json, which the CLI and Eclipse run too.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { listFiles } from "../../src/project/listing";
import { inside } from "../../src/project/local-files";
import { findProject } from "../../src/project/project";
import { scratch } from "../support/local-site";

interface Layout {
  files: string[];
  texts?: Record<string, string>;
  links?: Record<string, string>;
}

type Lists = Partial<Record<"exclude" | "needed" | "sent" | "empty_folders" | "local_only", string[]>>;

const cases = JSON.parse(readFileSync("../../tests/project-files.json", "utf8")) as {
  listings: (Layout & Lists & { name: string })[];
  paths: Layout & { safe: string[]; unsafe: string[] };
  project_files: { valid: string[]; invalid: string[] };
};

function lay(root: string, { files, texts = {}, links = {} }: Layout): void {
  const place = (path: string): string => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  for (const path of files) {
    if (path.endsWith("/")) mkdirSync(place(path), { recursive: true });
    else writeFileSync(place(path), "");
  }
  for (const [path, text] of Object.entries(texts)) writeFileSync(place(path), text);
  for (const [path, target] of Object.entries(links)) symlinkSync(target, place(path));
}

for (const each of cases.listings) {
  test(`as for the other clients, ${each.name}`, async (context) => {
    const root = join(scratch(context), "outer/project");
    lay(root, each);
    const listing = await listFiles({ root, remote: "r", exclude: each.exclude ?? [] }, each.needed);
    assert.deepEqual(
      [listing.files.map(({ path }) => path), listing.emptyFolders, listing.localOnly].map((list) => list.toSorted()),
      [each.sent, each.empty_folders, each.local_only].map((list = []) => list.toSorted()),
    );
  });
}

test("the same paths are safe as for the other clients", async (context) => {
  const root = scratch(context);
  lay(root, cases.paths);
  for (const path of cases.paths.safe) assert.equal(await inside(root, path), join(root, path));
  for (const path of cases.paths.unsafe) await assert.rejects(inside(root, path), Error, path);
});

test("the same project files are valid as for the other clients", async (context) => {
  const root = scratch(context);
  const read = (text: string) => {
    writeFileSync(join(root, ".rmproxy.yaml"), text);
    return findProject(root);
  };
  for (const text of cases.project_files.valid) assert.ok(await read(text), text);
  for (const text of cases.project_files.invalid) await assert.rejects(read(text), /\.rmproxy\.yaml: /, text);
});

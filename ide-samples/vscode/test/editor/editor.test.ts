// The packaged extension in a real editor, through sshd to Slurm. It runs each file in scenarios/.
//
// SCENARIOS=form,conflicts runs only those. With KEEP_GOING=1, a scenario goes on after a step has failed.

import { readdirSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { basename } from "node:path";
import { after, before } from "node:test";
import { start, stop } from "./scenario";

/** It needs a cluster that nobody has used. */
const FIRST = "first-day";

const all = readdirSync("test/editor/scenarios").map((file) => basename(file, ".ts"));
const chosen = process.env.SCENARIOS?.split(",") ?? all;

rmSync("screenshots", { recursive: true, force: true });
before(start);
after(stop);
for (const name of chosen.toSorted((a, b) => Number(b === FIRST) - Number(a === FIRST)))
  createRequire(__filename)(`./scenarios/${name}.ts`);

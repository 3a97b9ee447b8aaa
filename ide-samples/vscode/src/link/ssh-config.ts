// The hosts that the user's ssh configuration names.

import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { LineType, parse, type Line } from "ssh-config";
import { convertPathToPattern, glob } from "tinyglobby";
import { hostProblem } from "./route";

/** `ssh` is the command, whose `-F` names another file. Patterns are left out. */
export async function configuredHosts(ssh: string[], home = homedir()): Promise<string[]> {
  const hosts = new Set<string>();
  const seen = new Set<string>();

  async function read(file: string): Promise<void> {
    if (seen.has(file)) return;
    seen.add(file);
    const text = await readFile(file, "utf8").catch(() => "");
    await visit(parse(text.trimStart()));
  }

  async function visit(lines: Iterable<Line>): Promise<void> {
    for (const line of lines) {
      if (line.type !== LineType.DIRECTIVE) continue;
      const values = typeof line.value === "string" ? [line.value] : line.value.map((value) => value.val);
      for (const value of values) {
        if (/^host$/i.test(line.param) && !/[*?!]/.test(value) && !hostProblem(value)) hosts.add(value);
        if (!/^include$/i.test(line.param)) continue;
        const pattern = value.replace(/^~(?=\/)/, () => convertPathToPattern(home));
        const files = await glob(pattern, { cwd: join(home, ".ssh"), absolute: true, expandDirectories: false });
        for (const file of files.sort()) await read(resolve(file));
      }
      if ("config" in line) await visit(line.config);
    }
  }

  await read((ssh.includes("-F") && ssh[ssh.indexOf("-F") + 1]) || join(home, ".ssh", "config"));
  return [...hosts];
}

// Which of a project's paths are not sent.

import ignore, { type Ignore } from "ignore";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { expandBraces } from "./braces";

/** Patterns, and how a path in the project is written from their folder. */
export interface Rules {
  locate: (path: string) => string;
  patterns: Ignore;
}

export function rules(lines: string[], locate: Rules["locate"] = (path) => path): Rules {
  return { locate, patterns: ignore({ ignoreCase: false, allowRelativePaths: true }).add(lines.flatMap(expandBraces)) };
}

export async function gitignoreIn(folder: string, locate: Rules["locate"]): Promise<Rules> {
  const text = new TextDecoder().decode(await readFile(join(folder, ".gitignore")));
  return rules(text.split(/[\r\n]/), locate);
}

/** The first of `layers` that speaks of the path decides. Undefined if none does. */
export function isIgnored(layers: Rules[], path: string): boolean | undefined {
  const verdicts = layers.map(({ locate, patterns }) => patterns.test(locate(path)));
  return verdicts.find(({ ignored, unignored }) => ignored || unignored)?.ignored;
}

/** The layers for the contents of a folder that is sent. One that was outranked would go on to ignore all of them. */
export function within(layers: Rules[], folder: string): Rules[] {
  return layers.map((layer) => {
    const path = layer.locate(folder);
    if (!folder || !layer.patterns.ignores(path)) return layer;
    const exception = `!/${path.replace(/[\\*?[]/g, "\\$&")}`;
    return { ...layer, patterns: rules([]).patterns.add(layer.patterns).add(exception) };
  });
}

/** Those of the repository around the project, nearest first. */
export async function outerRules(root: string): Promise<Rules[]> {
  const found: [folder: string, way: string][] = [];
  for (let [folder, way] = [root, ""]; !existsSync(join(folder, ".git"));) {
    if (dirname(folder) === folder) return [];
    [folder, way] = [dirname(folder), `${basename(folder)}/${way}`];
    if (existsSync(join(folder, ".gitignore"))) found.push([folder, way]);
  }
  const layers = await Promise.all(found.map(([folder, way]) => gitignoreIn(folder, (path) => way + path)));
  // A repository that ignores the whole project, as one of dotfiles does, says nothing about its files.
  return isIgnored(layers, "") ? [] : layers;
}

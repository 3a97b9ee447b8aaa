// Tells batch scripts, specs and profiles from the user's other files.

import { isMap, isScalar, parseDocument } from "yaml";
import { PROFILE_KEYS, SPEC_KEYS, type DocumentKind } from "../protocol/generated";

/** The daemon's limit for a script, a spec or a profile. */
export const MAX_DOCUMENT_CHARACTERS = 4 << 20;
/** Enough of a file to see what it is. */
const HEAD = 16 * 1024;

export function isYaml(path: string): boolean {
  return /\.(ya?ml|json)$/i.test(path);
}

export function hasDirective(text: string, prefix: string): boolean {
  const lines = text
    .slice(0, HEAD)
    .toLowerCase()
    .split(/[\r\n]/);
  return lines.some((line) => line.trimStart().startsWith(prefix.toLowerCase()));
}

/** `prefixes` are those of the directives that the known clusters read. */
export function kindOf(path: string, language: string, text: string, prefixes: string[]): DocumentKind | undefined {
  if (text.length > MAX_DOCUMENT_CHARACTERS) return undefined;
  if (!isYaml(path)) {
    const isScript = /^\ufeff?#!/.test(text) || ["shellscript", "plaintext"].includes(language);
    return isScript && prefixes.some((prefix) => hasDirective(text, prefix)) ? "script" : undefined;
  }
  if (/rmproxy\/clusters\/[^/]+$/.test(path)) return "profile";
  if (/[/.]job\.ya?ml$/i.test(path) && !/^apiVersion:/m.test(text)) return "spec";
  const { contents } = parseDocument(text.slice(0, HEAD), { uniqueKeys: false });
  const keys = isMap(contents)
    ? contents.items.map(({ key }) => (isScalar(key) ? String(key.value).toLowerCase() : ""))
    : [];
  const mostly = (known: readonly string[]): boolean =>
    2 * keys.filter((key) => known.includes(key)).length > keys.length;
  if (keys.some((key) => ["command", "script", "script_text"].includes(key)) && mostly(SPEC_KEYS)) return "spec";
  return keys.includes("scheduler") && mostly(PROFILE_KEYS) ? "profile" : undefined;
}

/** The protocol counts Unicode characters from 1, and the editor UTF-16 units from 0. */
export function toCharacter(line: string, column: number): number {
  return [...line].slice(0, column - 1).join("").length;
}

export function toColumn(line: string, character: number): number {
  return [...line.slice(0, character)].length + 1;
}

// Alternatives in an ignore pattern, as in `*.{o,mod}`, which proxyctl knows and git does not.

const MAX_PATTERNS = 1000;
/** An escape, a class or a character. */
const TOKEN = /\\.|\[(?:[!^].|[^!^])[^\]]*\]|./gs;

/** Lines without alternatives that together mean the same. None if a brace has no partner. */
export function expandBraces(line: string): string[] {
  if (line.startsWith("#") || !/[{}]/.test(line)) return [line];
  const negation = line.startsWith("!") ? "!" : "";
  const pattern = line.slice(negation.length).replace(/(?<!\\) +$/, "");
  const folder = pattern.endsWith("/") ? "/" : "";
  const glob = pattern.slice(0, pattern.length - folder.length);
  // A slash in one alternative anchors them all.
  const anchor = glob.includes("/") ? "/" : "**/";
  return alternatives(glob.replace(/^\//, ""))
    .filter((text) => text && !text.endsWith("/"))
    .map((text) => negation + (text.startsWith("**/") ? "" : anchor) + text + folder);
}

function alternatives(glob: string): string[] {
  // For each open brace, the texts that lead up to it, and its alternatives so far.
  const open: { starts: string[]; choices: string[] }[] = [];
  let texts = [""];
  for (const token of glob.match(TOKEN) ?? []) {
    const group = open.at(-1);
    if (token === "{") {
      open.push({ starts: texts, choices: [] });
      texts = [""];
    } else if (token === "," && group) {
      group.choices.push(...texts);
      texts = [""];
    } else if (token === "}") {
      if (!group) return [];
      open.pop();
      const choices = [...group.choices, ...texts].filter(Boolean);
      if (group.starts.length * choices.length > MAX_PATTERNS) {
        throw new Error(`${glob} has more than ${MAX_PATTERNS} alternatives: write it with * or on several lines`);
      }
      texts = choices.length > 0 ? group.starts.flatMap((start) => choices.map((end) => start + end)) : group.starts;
    } else {
      texts = texts.map((text) => text + token);
    }
  }
  return open.length > 0 ? [] : texts;
}

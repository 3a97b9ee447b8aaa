// Changes one value of a YAML or JSON text, and leaves every other character as it is.

import {
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseDocument,
  stringify,
  type Node,
  type Pair,
  type YAMLMap,
  type YAMLSeq,
} from "yaml";

/** An empty object is an empty map. */
export type Value = string | number | boolean | string[] | Record<string, never>;

const BOM = "\ufeff";

/** Scalars stay the texts that were written, as they do for the daemon: `001` is no number. */
export function parse(text: string) {
  return parseDocument(text, { schema: "failsafe", customTags: ["null"], merge: true });
}

/** Undefined removes the key, and a map that it leaves empty. `text` must be well-formed. */
export function withValue(text: string, path: string[], value: Value | undefined): string {
  if (text.startsWith(BOM)) return BOM + withValue(text.slice(1), path, value);
  const source = new Source(text);
  let map: unknown = parse(text).contents;
  if (!isMap(map)) return value === undefined ? text : source.append(path, value);
  for (const [depth, key] of path.entries()) {
    if (!isMap(map)) break;
    const pair = (map as YAMLMap<Node, Node>).items.find((item) => isScalar(item.key) && item.key.value === key);
    const rest = path.slice(depth + 1);
    if (!pair) return value === undefined ? text : source.add(map, [key, ...rest], value);
    const inner: unknown = pair.value;
    const isLastInside = isMap(inner) && inner.items.length === 1 && inner.has(rest[0]);
    if (value === undefined && (rest.length === 0 || isLastInside)) return source.remove(map, pair);
    if (value !== undefined && (rest.length === 0 || !isMap(inner))) return source.replace(map, pair, rest, value);
    map = inner;
  }
  return text;
}

class Source {
  private readonly eol: string;
  private readonly isJson: boolean;

  constructor(private readonly text: string) {
    this.eol = text.includes("\r\n") ? "\r\n" : "\n";
    this.isJson = /^\s*\{\s*["}]/.test(text);
  }

  append(path: string[], value: Value): string {
    const gap = this.text === "" || this.text.endsWith("\n") ? "" : this.eol;
    return this.text + gap + this.blockEntry(path, value, "") + this.eol;
  }

  add(map: YAMLMap, [key = "", ...rest]: string[], value: Value): string {
    const last = map.items.at(-1);
    if (map.flow) {
      const at = last ? this.end(last) : start(map) + 1;
      const isOnOwnLine = last && this.text.slice(this.lineStart(start(last.key)), start(last.key)).trim() === "";
      const gap = !last ? "" : isOnOwnLine ? `,${this.eol}${this.indent(last.key)}` : ", ";
      return this.splice(at, at, `${gap}${this.word(key)}: ${this.nested(rest, value)}`);
    }
    const [at, indent] = [this.lineEnd(this.end(last)), this.indent(map.items[0]?.key)];
    return this.splice(at, at, this.eol + this.blockEntry([key, ...rest], value, indent));
  }

  remove(map: YAMLMap, pair: Pair): string {
    const [from, to] = [start(pair.key), this.end(pair)];
    if (map.flow) {
      const at = map.items.indexOf(pair);
      const [before, after] = [map.items[at - 1], map.items[at + 1]];
      return after ? this.splice(from, start(after.key), "") : this.splice(before ? this.end(before) : from, to, "");
    }
    const comment = this.text.slice(to, this.lineEnd(to)).trim();
    if (comment) return this.splice(from, this.lineEnd(to), comment);
    return this.splice(this.lineStart(from), this.lineEnd(to) + this.eol.length, "");
  }

  /** `rest` are the keys of maps to make around `value`. */
  replace(map: YAMLMap, pair: Pair, rest: string[], value: Value): string {
    const old = pair.value;
    if (isSeq(old) && Array.isArray(value) && old.items.length > 0) return this.withItems(old, value);
    const isBlock = !map.flow && rest.length === 0 && typeof value === "string" && value.includes("\n");
    const [head, body] = isBlock ? ["|", this.block(value, this.indent(pair.key))] : [this.nested(rest, value), ""];
    const [colon, to] = [this.text.indexOf(":", this.end(pair.key)) + 1, this.end(pair)];
    if (isScalar(old) && old.type?.startsWith("BLOCK")) {
      const header = this.text.slice(start(old), this.lineEnd(start(old)));
      return this.splice(start(old), Math.max(to, this.lineEnd(start(old))), header.replace(/^\S+/, () => head) + body);
    }
    const isBeside = isNode(old) && start(old) < to && start(old) < this.lineEnd(colon);
    const comment = this.text.slice(to, this.lineEnd(to));
    return this.splice(isBeside ? start(old) : colon, this.lineEnd(to), (isBeside ? "" : " ") + head + comment + body);
  }

  /** The items that stay keep their spelling and their comments. */
  private withItems(list: YAMLSeq, words: string[]): string {
    const { items } = list;
    const stays = (item: unknown, word?: string): boolean => isScalar(item) && item.source === word;
    const most = Math.min(items.length, words.length);
    let [first, last] = [0, 0];
    while (first < most && stays(items[first], words[first])) first++;
    while (first + last < most && stays(items.at(-1 - last), words.at(-1 - last))) last++;
    const [gone, come] = [items.slice(first, items.length - last), words.slice(first, words.length - last)];
    const [before, after, paired] = [items[most - last - 1], items[items.length - last], most - first - last];
    const written = come.map((word) => this.word(word));
    let text = this.text;
    if (come.length > paired) {
      const dash = this.text.slice(this.lineStart(start(items[0])), start(items[0]));
      const added = written.slice(paired);
      if (list.flow) {
        const at = before ? this.end(before) : start(after);
        text = this.splice(at, at, before ? `, ${added.join(", ")}` : `${added.join(", ")}, `);
      } else {
        const at = before ? this.lineEnd(this.end(before)) : this.lineStart(start(after));
        text = this.splice(
          at,
          at,
          added.map((word) => (before ? this.eol + dash + word : dash + word + this.eol)).join(""),
        );
      }
    } else if (gone.length > paired) {
      const [from, to] = [start(gone[paired]), this.end(gone.at(-1))];
      if (!list.flow) text = this.splice(this.lineStart(from), this.lineEnd(to) + this.eol.length, "");
      else text = before ? this.splice(this.end(before), to, "") : this.splice(from, start(after), "");
    }
    // From the end, so that the places before stay true.
    for (let at = paired - 1; at >= 0; at--) {
      if (!stays(gone[at], come[at]))
        text = text.slice(0, start(gone[at])) + written[at] + text.slice(this.end(gone[at]));
    }
    return text;
  }

  private blockEntry([key, ...rest]: string[], value: Value, indent: string): string {
    if (rest.length > 0) return `${indent}${key}:${this.eol}${this.blockEntry(rest, value, `${indent}  `)}`;
    const isBlock = typeof value === "string" && value.includes("\n");
    return `${indent}${key}: ${isBlock ? `|${this.block(value, indent)}` : this.nested([], value)}`;
  }

  private block(code: string, indent: string): string {
    return code
      .split("\n")
      .map((line) => this.eol + (line && `${indent}  ${line}`))
      .join("");
  }

  private nested([key, ...rest]: string[], value: Value): string {
    if (key !== undefined) return `{${this.word(key)}: ${this.nested(rest, value)}}`;
    if (Array.isArray(value)) return `[${value.map((word) => this.word(word)).join(", ")}]`;
    return typeof value === "string" ? this.word(value) : JSON.stringify(value);
  }

  /** Bare only if it is the same text to any reader, also inside brackets. */
  private word(text: string): string {
    const isBare = !this.isJson && !/[[\]{},]/.test(text) && stringify(text, { lineWidth: 0 }) === `${text}\n`;
    return isBare ? text : JSON.stringify(text);
  }

  /** Just past the last character of a node or a pair, without the comments and blank lines that follow. */
  private end(item: unknown): number {
    if ((isMap(item) || isSeq(item)) && !item.flow) return this.end(item.items.at(-1));
    if (isNode(item)) return this.text.slice(0, item.range?.[1]).trimEnd().length;
    const { key, value } = item as Pair;
    const isEmpty = !isNode(value) || value.range?.[0] === value.range?.[1];
    return isEmpty ? this.text.indexOf(":", this.end(key)) + 1 : this.end(value);
  }

  private indent(node: unknown): string {
    return " ".repeat(start(node) - this.lineStart(start(node)));
  }

  private lineStart(at: number): number {
    return at === 0 ? 0 : this.text.lastIndexOf("\n", at - 1) + 1;
  }

  private lineEnd(at: number): number {
    return at + this.text.slice(at).search(/\r?\n|$/);
  }

  private splice(from: number, to: number, text: string): string {
    return this.text.slice(0, from) + text + this.text.slice(to);
  }
}

function start(node: unknown): number {
  return (isNode(node) && node.range?.[0]) || 0;
}

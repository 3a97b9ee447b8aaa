// The run form's fields, and the spec that they make. The form edits a YAML text, so comments and other keys stay.

import { isDeepStrictEqual } from "node:util";
import { join, split } from "shlex";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Field, Values } from "../webview/messages";
import { duration, plural } from "./wording";
import { parse, withValue, type Value } from "./yaml-edit";

type Key = keyof wire.Spec | `bluegene.${keyof wire.BlueGeneOptions}`;
type Form = "text" | "number" | "words" | "code" | "flag" | "choice";

const FIELDS: [section: string, key: Key, label: string, form: Form, placeholder?: string][] = [
  ["Program", "command", "Command", "words", "./solver input.dat"],
  ["Program", "name", "Name", "text"],
  ["Program", "cwd", "Folder", "text"],
  ["Program", "modules", "Modules", "words"],
  ["Resources", "queue", "Queue", "choice"],
  ["Resources", "account", "Account", "text"],
  ["Resources", "time", "Time limit", "text", "1h30m"],
  ["Resources", "nodes", "Nodes", "number"],
  ["Resources", "tasks", "Ranks", "number"],
  ["Resources", "tasks_per_node", "Ranks per node", "number"],
  ["Resources", "cpus_per_task", "CPUs per rank", "number"],
  ["Resources", "gpus_per_node", "GPUs per node", "number"],
  ["Resources", "memory", "Memory per node", "text", "4G"],
  ["BlueGene", "bluegene.mode", "Mode", "choice"],
  ["BlueGene", "bluegene.mapping", "Mapping", "choice"],
  ["BlueGene", "bluegene.conn_type", "Connection", "choice"],
  ["Launch", "launcher", "Launcher", "choice"],
  ["Launch", "interconnect", "Interconnect", "choice"],
  ["Launch", "array", "Array", "text", "1-100%10"],
  ["Launch", "parameters", "Table of parameters", "text", "sweep.csv"],
  ["Launch", "checkpoint", "Checkpoint before the time limit, and run again", "flag"],
  ["Launch", "labels", "Label each line with its rank", "flag"],
  ["Before and after", "build", "Build command", "code", "make"],
  ["Before and after", "outputs", "Files to fetch", "words", "results/*.csv"],
];

function queueChoice(queue: wire.Queue): [string, string] {
  const facts = [
    queue.max_time_seconds && `up to ${duration(queue.max_time_seconds)}`,
    queue.nodes && plural(queue.nodes, "node"),
    !queue.available && "closed",
  ].filter(Boolean);
  return [queue.name, facts.length ? `${queue.name} (${facts.join(", ")})` : queue.name];
}

/** A field that the cluster refuses, or has no choices for, is left out unless it has a value to remove. */
export function fieldsFor(can: wire.Capabilities, queues: wire.Queue[], values: Values, changes: Values = {}): Field[] {
  const plain = (names: string[] = []) => names.map((name): [string, string] => [name, name]);
  const choices: Partial<Record<Key, [string, string][]>> = {
    queue: queues.map(queueChoice),
    launcher: plain(can.launchers),
    interconnect: plain(can.interconnects?.length ? ["any", ...can.interconnects] : []),
    "bluegene.mode": plain(can.bluegene_choices?.modes),
    "bluegene.mapping": plain(can.bluegene_choices?.mappings),
    "bluegene.conn_type": plain(can.bluegene_choices?.conn_types),
  };
  return FIELDS.flatMap(([section, key, label, form, placeholder]): Field[] => {
    const [given, known] = [[...new Set([values[key] ?? "", changes[key] ?? ""])].filter(Boolean), choices[key]];
    if (given.length === 0 && (can.unsupported_fields?.includes(key) || known?.length === 0)) return [];
    const own = plain(given.filter((value) => !known?.some(([name]) => name === value)));
    const control = form === "flag" || form === "code" ? form : "line";
    return [{ section, key, label, placeholder, control, choices: known && [["", "default"], ...known, ...own] }];
  });
}

/** The form's field for a field of the spec, such as `build` for `build.time`. */
export function fieldNamed(name?: string | null): { key: string; label: string } | undefined {
  const found = FIELDS.find(([, key]) => key === name || name?.startsWith(`${key}.`));
  return found && { key: found[1], label: found[2] };
}

/** As much as can be read of `text`. Every scalar is a string. */
function contents(text: string): unknown {
  try {
    return parse(text).toJS();
  } catch {
    return undefined;
  }
}

function at(tree: unknown, path: string[]): unknown {
  return path.reduce((found, key) => (Object(found) as Record<string, unknown>)[key], tree);
}

/** A `build` with a time limit keeps its commands in `run`. */
function pathOf(key: Key, tree: unknown): string[] {
  return key === "build" && at(tree, [key, "run"]) !== undefined ? [key, "run"] : key.split(".");
}

function shown(value: unknown, form: Form): string {
  if (value == null) return "";
  if (form === "flag") return typeof value === "string" && /^(false|no|off|n)$/i.test(value) ? "" : "true";
  if (!Array.isArray(value)) return typeof value === "string" ? value.replace(/\n$/, "") : JSON.stringify(value);
  const words = value.map((word) => shown(word, "text"));
  return form === "words" ? join(words) : words.join(form === "code" ? "\n" : ",");
}

/** The fields as `text` spells them, also if it has mistakes. */
export function valuesOf(text: string): Values {
  const tree = contents(text);
  return Object.fromEntries(FIELDS.map(([, key, , form]) => [key, shown(at(tree, pathOf(key, tree)), form)]));
}

/** `text` with `changes`, and all else to the byte. The daemon judges the values. */
export function edited(text: string, changes: Values): string {
  for (const [, key, label, form] of FIELDS) {
    const value = changes[key]?.trim();
    if (value === undefined || value === valuesOf(text)[key]?.trim()) continue;
    const [error] = parse(text).errors;
    if (error) throw new Failure("invalid_spec", `the spec is not well-formed: ${error.message.split(":\n")[0]}`);
    const tree = contents(text);
    const path = value ? pathOf(key, tree) : key.split(".");
    const wanted = !value ? undefined : key === "checkpoint" ? {} : typed(value, form, key, at(tree, path));
    const after = withValue(text, path, wanted);
    const isSet =
      shown(at(contents(after), path), form) === shown(Array.isArray(wanted) ? wanted : value || null, form);
    const isAlone = isDeepStrictEqual(without(tree, path), without(contents(after), path));
    if (!isSet || !isAlone || parse(after).errors.length > 0) {
      const hint = `change it in the file, where an anchor or an alias may tie ${label} to other keys`;
      throw new Failure("invalid_spec", "the form cannot change this alone", { field: key, hint });
    }
    text = after;
  }
  return text;
}

/** All that is not at `path`, without the maps that this leaves empty. */
function without(tree: unknown, [key = "", ...rest]: string[]): Record<string, unknown> {
  const { [key]: inner, ...others } = (tree ?? {}) as Record<string, unknown>;
  const kept = rest.length > 0 ? without(inner, rest) : {};
  return Object.keys(kept).length > 0 ? { ...others, [key]: kept } : others;
}

/** A list of commands stays a list, if `old` has a line for each. */
function typed(value: string, form: Form, key: Key, old: unknown): Value {
  if (form === "flag") return true;
  if (form === "number") return /^(0|[1-9]\d{0,14})$/.test(value) ? Number(value) : value;
  if (form === "code" && Array.isArray(old) && !String(old).includes("\n")) return value.split("\n");
  if (form !== "words") return value;
  try {
    return split(value);
  } catch {
    throw new Failure("invalid_spec", "a quote is not closed, or it ends with a backslash", { field: key });
  }
}

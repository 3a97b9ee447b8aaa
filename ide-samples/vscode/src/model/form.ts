// The run form's fields, and the spec that they make. The form edits a YAML text, so comments and other keys stay.

import { join, split } from "shlex";
import { isCollection, parseDocument } from "yaml";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Field, Values } from "../webview/messages";
import { duration, plural } from "./wording";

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
export function fieldsFor(can: wire.Capabilities, queues: wire.Queue[], values: Values): Field[] {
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
    const [value, known] = [values[key], choices[key]];
    if (!value && (can.unsupported_fields?.includes(key) || known?.length === 0)) return [];
    const own = value && !known?.some(([name]) => name === value) ? plain([value]) : [];
    const control = form === "flag" || form === "code" ? form : "line";
    return [{ section, key, label, placeholder, control, choices: known && [["", "default"], ...known, ...own] }];
  });
}

function documentOf(text: string) {
  const document = parseDocument(text, { merge: true });
  const [error] = document.errors;
  if (error) throw new Failure("invalid_spec", `the spec is not well-formed: ${error.message.split(":\n")[0]}`);
  return document;
}

/** A `build` with a time limit keeps its commands in `run`. */
function pathOf(key: Key, spec: wire.Spec): string[] {
  const limited = key === "build" && typeof spec.build === "object" && spec.build !== null && "run" in spec.build;
  return limited ? [key, "run"] : key.split(".");
}

export function valuesOf(spec: wire.Spec): Values {
  const entries = FIELDS.map(([, key, , form]): [string, string] => {
    const found = pathOf(key, spec).reduce<unknown>((at, name) => (at as Record<string, unknown> | null)?.[name], spec);
    if (form === "flag") return [key, found ? "true" : ""];
    const value = found as string[] | string | number | null | undefined;
    if (!Array.isArray(value)) return [key, value == null ? "" : String(value)];
    return [key, form === "words" ? join(value) : value.join(form === "code" ? "\n" : ",")];
  });
  return Object.fromEntries(entries);
}

/** `text` with the fields that the user changed since they were `before`. The daemon judges their values. */
export function edited(text: string, before: Values, values: Values): string {
  const document = documentOf(text);
  const spec = Object(document.toJS()) as wire.Spec;
  for (const [, key, label, form] of FIELDS) {
    const [value = "", path] = [values[key]?.trim(), pathOf(key, spec)];
    if (value === before[key]?.trim()) continue;
    if (value) {
      document.setIn(path, document.createNode(key === "checkpoint" ? {} : typed(value, form, label), { flow: true }));
    } else if (document.hasIn(path)) {
      document.deleteIn(path);
      const section = document.get(path[0]);
      if (key === "build" || (isCollection(section) && section.items.length === 0)) document.delete(path[0]);
    }
  }
  return document.toString({ flowCollectionPadding: false, lineWidth: 0 });
}

function typed(value: string, form: Form, label: string): unknown {
  if (form === "flag") return true;
  if (form === "number") return /^\d{1,15}$/.test(value) ? Number(value) : value;
  if (form !== "words") return value;
  try {
    return split(value);
  } catch {
    throw new Failure("invalid_spec", `${label} has a quote that is not closed, or ends with a backslash`);
  }
}

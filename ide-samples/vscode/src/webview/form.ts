// The run form, beside a live preview of the script.

import { button, connect, element, option, remember, withCode } from "./dom";
import type { Field, FormState, FromForm, Note, ToForm, Values } from "./messages";

const PREVIEW_MS = 200;

/** The spec's own values, and the user's over them. */
let values: Values = {};
let changes: Values = {};
let state: FormState | undefined;
/** The fields as they were last drawn. */
let layout = "";
let marks: Note[] = [];
let timer: number | undefined;
const send = connect<ToForm, FromForm>((message) => {
  if (message.type === "fields") showFields(message);
  else if (message.type === "preview") showPreview(message);
  else changes = Object.fromEntries(Object.entries(changes).filter(([key, value]) => message.changes[key] !== value));
});

const target = element("select", {
  id: "target",
  onchange: () => send({ type: "target", index: target.selectedIndex }),
});
const note = element("p", { className: "muted" });
const sections = element("div", {}, element("p", { className: "muted" }, "Asking the cluster…"));
const notes = element("div", { role: "status" });
const preview = element("div", { className: "preview" });
const save = button("Save as Spec…", () => send({ type: "save", changes }), { className: "secondary" });
const run = button("Run", () => send({ type: "run", changes }), { title: "Ctrl+Enter" });
const reconnect = button("Connect", () => send({ type: "connect" }), { className: "secondary", hidden: true });

function control({ key, placeholder = "", control, choices }: Field): HTMLElement {
  const change = (value: string): void => {
    if (value === values[key]) delete changes[key];
    else changes[key] = value;
    remember({ ...state, changes });
    clearTimeout(timer);
    timer = window.setTimeout(() => send({ type: "changed", changes }), PREVIEW_MS);
  };
  if (control === "flag") {
    const box = element("input", { id: key, type: "checkbox" });
    box.onchange = () => change(box.checked ? "true" : "");
    return box;
  }
  const input = choices
    ? element("select", {}, ...choices.map(([value, label]) => option(value, label)))
    : control === "code"
      ? element("textarea", { placeholder, rows: 1, spellcheck: false })
      : element("input", { placeholder, spellcheck: false });
  return Object.assign(input, { id: key, oninput: () => change(input.value) });
}

function labelled(field: Field): HTMLElement {
  const label = element("label", { htmlFor: field.key }, field.label);
  const size =
    field.control === "flag" ? "flag" : field.key === "command" ? "wide" : field.key === "queue" ? "double" : "";
  return element("div", { className: `field ${size}` }, label, control(field));
}

function showFields(message: Extract<ToForm, { type: "fields" }>): void {
  const isFirst = !state;
  if (isFirst) changes = message.state.changes;
  ({ state, values } = message);
  remember({ ...state, changes });
  const names = [...target.options].map(({ value }) => value);
  if (String(names) !== String(message.targets))
    target.replaceChildren(...message.targets.map((name) => option(name, name)));
  target.selectedIndex = message.chosen;
  note.textContent = message.note;
  if (layout !== JSON.stringify(message.fields)) draw(message.fields);
  for (const { key } of message.fields) {
    const [input, value] = [document.getElementById(key) as HTMLInputElement, changes[key] ?? values[key] ?? ""];
    if (input.type === "checkbox") input.checked = Boolean(value);
    else if (input.value !== value) input.value = value;
  }
  if (isFirst && document.hasFocus()) document.getElementById("command")?.focus();
}

function draw(fields: Field[]): void {
  const focused = document.activeElement?.id;
  const titles = [...new Set(fields.map((field) => field.section))];
  const sets = titles.map((title) => {
    const own = fields.filter((field) => field.section === title).map(labelled);
    return element("fieldset", {}, element("legend", {}, title), ...own);
  });
  layout = JSON.stringify(fields);
  sections.replaceChildren(...sets);
  if (focused && document.hasFocus()) document.getElementById(focused)?.focus();
  markFields();
}

function markFields(): void {
  for (const input of sections.querySelectorAll<HTMLElement>("[id]")) {
    const own = marks.filter(({ field, severity }) => field === input.id && severity !== "note");
    input.ariaInvalid = own.some(({ severity }) => severity === "error") ? "true" : null;
    input.classList.toggle("doubted", own.length > 0);
    input.title = own.map(({ text }) => text).join("\n");
  }
}

function showPreview({ shown, notes: found, offline }: Extract<ToForm, { type: "preview" }>): void {
  marks = found;
  markFields();
  reconnect.hidden = !offline;
  const notice = ({ severity, text, field = "" }: Note) =>
    element(
      "p",
      { className: `notice ${severity}`, onclick: () => document.getElementById(field)?.focus() },
      ...withCode(text),
    );
  notes.replaceChildren(...found.map(notice));
  // The last good script stays, so that the page is steady while a value is half typed.
  preview.classList.toggle("outdated", !shown);
  if (!shown) return;
  const scrolled = preview.querySelector(".script")?.scrollTop ?? 0;
  const lines = shown.script
    .split("\n")
    .map((line) => element("span", { className: /^#/.test(line) ? "comment" : "" }, `${line}\n`));
  const script = element("pre", { className: "script", tabIndex: 0, ariaLabel: "Script" }, ...lines);
  const line = (title: string, text: string) =>
    text ? [element("h2", {}, title), element("pre", { className: "command" }, text)] : [];
  preview.replaceChildren(
    ...line("Launch", shown.launch),
    ...line("Submit", shown.submit),
    element("h2", {}, "Script"),
    script,
  );
  script.scrollTop = scrolled;
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) run.click();
});
document.body.append(
  element("header", {}, element("label", { htmlFor: "target" }, "Cluster"), target, run, save, reconnect, note),
  element("main", {}, sections, element("aside", { ariaLabel: "Preview" }, notes, preview)),
);
send({ type: "ready" });

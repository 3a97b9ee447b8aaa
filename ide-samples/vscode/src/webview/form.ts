// The run form, beside a live preview of the script.

import { connect, element, option } from "./dom";
import type { Field, FromForm, ToForm, Values } from "./messages";

const PREVIEW_MS = 200;

let values: Values = {};
let timer: number | undefined;
const send = connect<ToForm, FromForm>((message) =>
  message.type === "fields" ? showFields(message) : showPreview(message),
);

const target = element("select", {
  id: "target",
  onchange: () => send({ type: "target", index: target.selectedIndex }),
});
const note = element("p", { className: "muted" });
const sections = element("div", {}, element("p", { className: "muted" }, "Asking the cluster…"));
const notes = element("div", { role: "status" });
const preview = element("div", { className: "preview" });
const save = element("button", { type: "button", className: "secondary" }, "Save as Spec…");
const run = element("button", { type: "button", title: "Ctrl+Enter" }, "Run");

function control({ key, placeholder = "", control, choices }: Field): HTMLElement {
  const change = (value: string): void => {
    values[key] = value;
    clearTimeout(timer);
    timer = window.setTimeout(() => send({ type: "changed", values }), PREVIEW_MS);
  };
  if (control === "flag") {
    const box = element("input", { id: key, type: "checkbox", checked: Boolean(values[key]) });
    box.onchange = () => change(box.checked ? "true" : "");
    return box;
  }
  const input = choices
    ? element("select", {}, ...choices.map(([value, label]) => option(value, label)))
    : control === "code"
      ? element("textarea", { placeholder, rows: 1, spellcheck: false })
      : element("input", { placeholder, spellcheck: false });
  return Object.assign(input, { id: key, value: values[key] ?? "", oninput: () => change(input.value) });
}

function labelled(field: Field): HTMLElement {
  const label = element("label", { htmlFor: field.key }, field.label);
  const size =
    field.control === "flag" ? "flag" : field.key === "command" ? "wide" : field.key === "queue" ? "double" : "";
  return element("div", { className: `field ${size}` }, label, control(field));
}

function showFields(message: Extract<ToForm, { type: "fields" }>): void {
  const isFirst = target.length === 0;
  values = { ...message.values, ...values };
  target.replaceChildren(...message.targets.map((name) => option(name, name)));
  target.selectedIndex = message.chosen;
  note.textContent = message.note;
  const titles = [...new Set(message.fields.map((field) => field.section))];
  const sets = titles.map((title) => {
    const fields = message.fields.filter((field) => field.section === title).map(labelled);
    return element("fieldset", {}, element("legend", {}, title), ...fields);
  });
  sections.replaceChildren(...sets);
  if (isFirst) document.getElementById("command")?.focus();
}

function showPreview({ shown, notes: found }: Extract<ToForm, { type: "preview" }>): void {
  notes.replaceChildren(...found.map(({ severity, text }) => element("p", { className: `notice ${severity}` }, text)));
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

run.onclick = () => send({ type: "run", values });
save.onclick = () => send({ type: "save", values });
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.repeat) run.click();
});
document.body.append(
  element("header", {}, element("label", { htmlFor: "target" }, "Cluster"), target, run, save, note),
  element("main", {}, sections, element("aside", { ariaLabel: "Preview" }, notes, preview)),
);
send({ type: "ready" });

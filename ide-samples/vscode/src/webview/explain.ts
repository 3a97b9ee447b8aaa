// Why jobs wait or ended, with a button for each thing that can be done.

import { button, connect, element, withCode } from "./dom";
import type { Explained, FromExplain, ToExplain } from "./messages";

const send = connect<ToExplain, FromExplain>(receive);
const title = element("h1");
const time = element("p", { className: "muted" }, "Asking the cluster…");
const trouble = element("p", { className: "notice warning", role: "alert", hidden: true });
const jobs = element("div");

function receive(message: ToExplain): void {
  title.textContent = message.title;
  trouble.hidden = !message.trouble;
  trouble.textContent = message.trouble ?? "";
  time.textContent = message.time ? `as of ${message.time}` : message.trouble ? "" : "Asking the cluster…";
  jobs.replaceChildren(...message.jobs.map(section));
}

function section({ summary, tone, steps, details, log }: Explained): HTMLElement {
  const titled = (heading: string, items: HTMLElement[]) =>
    items.length ? [element("h2", {}, heading), element("ul", {}, ...items)] : [];
  const advice = steps.map(({ text, buttons }, at) => {
    const className = at === 0 ? "" : "secondary";
    const made = buttons.map(({ id, title }) => button(title, () => send({ type: "act", id }), { className }));
    return element("li", { className: "step" }, element("span", {}, ...withCode(text)), ...made);
  });
  const lines = details.map((detail) => element("li", {}, ...withCode(detail)));
  const tail = log ? [element("h2", {}, log.title), element("pre", { tabIndex: 0 }, log.lines.join("\n"))] : [];
  const head = element("p", { className: `notice summary ${tone}` }, summary);
  return element("section", {}, head, ...titled("What to do", advice), ...titled("Details", lines), ...tail);
}

const refresh = button("Refresh", () => send({ type: "refresh" }), { className: "secondary" });
document.body.append(element("header", {}, title, time, refresh), element("main", {}, trouble, jobs));
send({ type: "refresh" });

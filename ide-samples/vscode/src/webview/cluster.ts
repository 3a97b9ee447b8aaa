// The cluster view: queues, a map of the nodes, and the facts of one node.

import { duration, plural } from "../model/wording";
import type * as wire from "../protocol/generated";
import { button, connect, element, option, remember } from "./dom";
import type { FromCluster, ToCluster } from "./messages";
import { cpuText, idleCpus, isOverloaded, NodeMap } from "./node-map";

type Test = (node: wire.Node) => boolean;

const STATES: wire.NodeState[] = ["idle", "mixed", "allocated", "drained", "down", "unknown"];
/** The legend, whose entries also filter: the class of the swatch, the words, and the nodes meant. */
const KINDS: [string, string, Test][] = [
  ...STATES.map((state): [string, string, Test] => [state, state, (node) => node.state === state]),
  ["overloaded", "overloaded", isOverloaded],
  ["mine", "with your jobs", (node) => Boolean(node.jobs?.length)],
];

let data: Extract<ToCluster, { type: "cluster" }> | undefined;
let only: Test | undefined;
const send = connect<ToCluster, FromCluster>(receive);

const title = element("h1");
const totals = element("p", { className: "muted" }, "Asking the cluster…");
const trouble = element("p", { className: "notice warning", role: "alert", hidden: true });
const queues = element("table", { ariaLabel: "Queues" });
const legend = element("div", { className: "legend" });
const search = element("input", {
  type: "search",
  placeholder: "Name or feature",
  ariaLabel: "Find nodes",
  oninput: showNodes,
});
const queue = element("select", { ariaLabel: "Queue", onchange: showNodes });
const none = element("p", { className: "muted", hidden: true }, "No node matches.");
const facts = element("footer", { role: "status" });
const reconnect = button("Connect", () => send({ type: "connect" }), { hidden: true });
const map = new NodeMap(showFacts);

function number(value?: number | null): string {
  return value == null ? "–" : value.toLocaleString("en");
}

function receive(message: ToCluster): void {
  remember(message.state);
  title.textContent = message.state.title;
  reconnect.hidden = message.type !== "trouble" || !message.offline;
  trouble.hidden = message.type !== "trouble";
  for (const part of [map.grid, queues]) part.toggleAttribute("data-stale", message.type === "trouble");
  if (message.type === "trouble") {
    trouble.textContent = message.text + (data ? ` What you see is from ${data.time}.` : "");
    if (!data) totals.textContent = "";
    return;
  }
  data = message;
  data.nodes.sort(byName);
  const sum = (key: "cpus" | "gpus") => message.nodes.reduce((total, node) => total + (node[key] ?? 0), 0);
  const parts = [
    plural(data.nodes.length, "node"),
    sum("cpus") &&
      `${number(message.nodes.reduce((total, node) => total + (idleCpus(node) ?? 0), 0))} of ${plural(sum("cpus"), "CPU")} idle`,
    sum("gpus") && plural(sum("gpus"), "GPU"),
    `as of ${data.time}`,
  ];
  totals.textContent = parts.filter(Boolean).join(" · ");
  showQueues(data.queues);
  showLegend(data.nodes);
  showNodes();
}

const collator = new Intl.Collator("en", { numeric: true });
function byName(a: wire.Node, b: wire.Node): number {
  return collator.compare(a.name, b.name);
}

function showQueues(all: wire.Queue[]): void {
  const time = (seconds?: number | null): string => (seconds == null ? "–" : duration(seconds));
  const share = (idle?: number | null, of?: number | null) =>
    idle == null || of == null ? number(of) : `${number(idle)} of ${number(of)} idle`;
  const heads = ["Queue", "State", "Time limit", "Default time", "Nodes per job", "Nodes", "CPUs"];
  const rows = all.map((one) => {
    const name = element(
      "th",
      { scope: "row" },
      one.name,
      element("span", { className: "muted" }, one.default ? " default" : ""),
    );
    const limits = [time(one.max_time_seconds), time(one.default_time_seconds), number(one.max_nodes)];
    const cells = [
      one.available ? "open" : "closed",
      ...limits,
      share(one.nodes_idle, one.nodes),
      share(one.cpus_idle, one.cpus),
    ];
    return element("tr", {}, name, ...cells.map((text) => element("td", {}, text)));
  });
  queues.replaceChildren(element("tr", {}, ...heads.map((head) => element("th", { scope: "col" }, head))), ...rows);
  const chosen = queue.value;
  queue.replaceChildren(option("", "All queues"), ...all.map(({ name }) => option(name, name)));
  queue.value = all.some(({ name }) => name === chosen) ? chosen : "";
}

function showLegend(nodes: wire.Node[]): void {
  const focused = document.activeElement?.id;
  const buttons = KINDS.flatMap(([swatch, words, test], index) => {
    const count = nodes.filter(test).length;
    if (count === 0 && only !== test) return [];
    const onclick = (): void => {
      only = only === test ? undefined : test;
      showLegend(nodes);
      showNodes();
    };
    const properties = { id: `kind-${index}`, ariaPressed: String(only === test), title: "Show only these", onclick };
    return [element("button", properties, element("i", { className: `node ${swatch}` }), `${number(count)} ${words}`)];
  });
  legend.replaceChildren(...buttons);
  buttons.find((button) => button.id === focused)?.focus();
}

function showNodes(): void {
  const word = search.value.trim().toLowerCase();
  const nodes = (data?.nodes ?? [])
    .filter((node) => (only?.(node) ?? true) && (!queue.value || node.queues.includes(queue.value)))
    .filter((node) => [node.name, ...node.features].some((text) => text.toLowerCase().includes(word)));
  none.hidden = nodes.length > 0;
  map.show(nodes);
}

function showFacts(node?: wire.Node): void {
  if (!node) return facts.replaceChildren();
  const jobs = new Map(data?.jobs);
  const parts = [
    node.state + (node.reason ? `: ${node.reason}` : ""),
    cpuText(node),
    node.load != null && `load ${node.load.toFixed(1)}`,
    node.memory_mib && `${number(Math.round(node.memory_mib / 102.4) / 10)} GiB`,
    node.gpus && plural(node.gpus, "GPU"),
    node.queues.length && `in ${node.queues.join(", ")}`,
    node.features.join(", "),
    node.jobs?.length && `yours: ${node.jobs.map((job) => jobs.get(String(job)) ?? job).join(", ")}`,
  ];
  facts.replaceChildren(element("b", {}, node.name), parts.filter(Boolean).join(" · "));
}

const refresh = button("Refresh", () => send({ type: "refresh" }), { className: "secondary" });
const tools = element("div", { className: "tools" }, legend, search, queue);
document.body.append(
  element("header", {}, title, totals, refresh, reconnect),
  element("main", {}, trouble, queues, tools, none, map.grid),
  facts,
);
send({ type: "refresh" });

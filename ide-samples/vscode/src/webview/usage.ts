// The usage page: what a running job wastes, and its CPU and memory by rank.

import { sizeOf } from "../model/sizes";
import type * as wire from "../protocol/generated";
import { connect, element } from "./dom";
import { lineChart, lineStyle, type Scale } from "./line-chart";
import type { Chart, FromUsage, ToUsage } from "./usage-messages";

const percent = (value: number) => `${Math.round(value)}%`;
const CPU: Scale = { floor: 100, format: percent };
const MEMORY: Scale = { floor: 4 << 20, format: sizeOf };

const title = element("h1");
const clock = element("p", { className: "muted" });
const notices = element("div", { role: "status" });
const cpu = element("figure");
const memory = element("figure");
const legend = element("p", { className: "legend" });
const tables = element("div");
const charts = element("div", { className: "charts" }, cpu, memory);
const main = element("main", {}, notices, charts, legend, tables);
document.body.append(element("header", {}, title, clock), main);
let shown: ToUsage | undefined;

function show(view: ToUsage): void {
  const { sample, notice } = (shown = view);
  title.textContent = view.title;
  clock.textContent = sample ? `at ${new Date(sample.at).toLocaleTimeString()}` : "";
  main.classList.toggle("stale", notice !== undefined);
  showNotices(view);
  drawCharts();
  const key = ({ name }: { name: string }, index: number) => element("span", { className: lineStyle(index) }, name);
  legend.replaceChildren(...view.cpu.lines.map(key));
  tables.replaceChildren(...(sample ? [nodeTable(sample.nodes), ...rankTable(sample)] : []));
}

/** Only when they have changed, since a screen reader says them anew each time. */
function showNotices({ sample, notice }: ToUsage): void {
  const box = (tone: string, ...parts: (Node | string)[]) => element("p", { className: `notice ${tone}` }, ...parts);
  const boxes = (sample?.waste ?? []).map(({ message, advice }) =>
    box("warning", element("b", {}, capital(message)), `\n${capital(advice)}`),
  );
  if (sample && boxes.length === 0) boxes.push(box("", "No waste was found."));
  if (notice) boxes.unshift(box("error", notice));
  if (!sample && !notice) boxes.push(box("", "Waiting for the first sample…"));
  if (boxes.map((it) => it.textContent).join("") !== notices.textContent) notices.replaceChildren(...boxes);
}

function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function drawCharts(): void {
  const draw = (figure: HTMLElement, name: string, unit: string, chart: Chart, scale: Scale): void => {
    const caption = element("h2", {}, name, element("span", { className: "muted" }, ` ${unit}`));
    figure.replaceChildren(caption, lineChart(chart, scale, figure.clientWidth, `${name} over time`));
  };
  if (!shown) return;
  draw(cpu, "CPU by rank", "100% is one core", shown.cpu, CPU);
  draw(memory, "Memory by rank", "resident", shown.memory, MEMORY);
}

function table(heads: string[], rows: (Node | string)[][]): HTMLElement {
  const head = element("tr", {}, ...heads.map((name) => element("th", { scope: "col" }, name)));
  const row = ([name = "", ...cells]: (Node | string)[]) =>
    element("tr", {}, element("th", { scope: "row" }, name), ...cells.map((cell) => element("td", {}, cell)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...rows.map(row)));
}

function bar(value: number, most: number | null | undefined, text: string): HTMLElement {
  const filled = element("span");
  filled.style.width = `${most ? Math.min((100 * value) / most, 100) : 0}%`;
  return element("span", { className: "measure" }, element("span", { className: "bar" }, filled), text);
}

function nodeTable(nodes: wire.NodeUsage[]): HTMLElement {
  const hasGpus = nodes.some(({ gpus }) => gpus.length > 0);
  const row = ({ host, problem, cpu_percent, cpus, rss_bytes, memory_limit_bytes: limit, gpus }: wire.NodeUsage) => {
    if (problem) return [host, problem];
    const cores = bar(cpu_percent / 100, cpus, `${(cpu_percent / 100).toFixed(1)}${cpus ? ` of ${cpus}` : ""}`);
    const used = bar(rss_bytes, limit, sizeOf(rss_bytes) + (limit ? ` of ${sizeOf(limit)}` : ""));
    const busy = gpus.map(({ busy_percent }) => (busy_percent == null ? "?" : percent(busy_percent))).join(", ");
    return [host, cores, used, ...(hasGpus ? [busy] : [])];
  };
  return table(["Node", "Cores in use", "Memory", ...(hasGpus ? ["GPUs busy"] : [])], nodes.map(row));
}

function rankTable({ ranks, rankCount }: NonNullable<ToUsage["sample"]>): HTMLElement[] {
  const mostCpu = Math.max(CPU.floor, ...ranks.map((rank) => rank.cpu_percent));
  const mostMemory = Math.max(...ranks.map((rank) => rank.rss_bytes));
  const rows = ranks.map(({ name, cpu_percent, rss_bytes, host, program, threads, cores }) => [
    name,
    bar(cpu_percent, mostCpu, percent(cpu_percent)),
    bar(rss_bytes, mostMemory, sizeOf(rss_bytes)),
    ...[host, program, String(threads), cores],
  ]);
  const rest = `and ${(rankCount - ranks.length).toLocaleString("en")} more ranks, which count in the charts`;
  const more = rankCount > ranks.length ? [element("p", { className: "muted" }, rest)] : [];
  return [table(["Rank", "CPU", "Memory", "Node", "Program", "Threads", "Cores"], rows), ...more];
}

window.addEventListener("resize", drawCharts);
connect<ToUsage, FromUsage>(show)({ type: "ready" });

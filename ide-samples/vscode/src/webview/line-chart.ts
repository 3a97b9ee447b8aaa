// A chart of lines over time, as SVG.

import type { Chart } from "./usage-messages";

const HEIGHT = 170;
const MARGIN = { left: 62, right: 10, top: 8, bottom: 22 };
const SHORTEST_SPAN_MS = 60_000;
/** Samples that are further apart are not joined, since the link was down between them. */
const GAP_MS = 30_000;
const GRID_LINES = 4;

export interface Scale {
  /** The least value at the top of the axis. */
  floor: number;
  format(value: number): string;
}

function shape(tag: string, attributes: Record<string, string | number>, text = ""): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.textContent = text;
  return made;
}

/** The classes that give the line at `index` its colour and its dashes. */
export function lineStyle(index: number): string {
  return `line colour-${index % 6}${index >= 6 ? " dashed" : ""}`;
}

export function lineChart({ times, lines }: Chart, scale: Scale, width: number, label: string): SVGElement {
  const highest = Math.max(0, ...lines.flatMap(({ values }) => values.map((value) => value ?? 0)));
  // A rank that uses one core is often measured a little above it.
  const top = scale.floor * 2 ** Math.max(0, Math.ceil(Math.log2(highest / 1.05 / scale.floor)));
  const [first = 0, last = first] = [times[0], times.at(-1)];
  const span = Math.max(last - first, SHORTEST_SPAN_MS);
  const x = (time: number) => MARGIN.left + ((time - first) / span) * (width - MARGIN.left - MARGIN.right);
  const y = (value: number) => HEIGHT - MARGIN.bottom - (value / top) * (HEIGHT - MARGIN.top - MARGIN.bottom);

  const svg = shape("svg", { width, height: HEIGHT, role: "img", "aria-label": label });
  for (let step = 0; step <= GRID_LINES; step++) {
    const value = (top * step) / GRID_LINES;
    svg.append(shape("path", { class: "grid", d: `M${MARGIN.left} ${y(value)}H${width - MARGIN.right}` }));
    svg.append(shape("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, scale.format(value)));
  }
  ["start", "middle", "end"].forEach((anchor, half) => {
    const time = first + (span * half) / 2;
    const place = { x: x(time), y: HEIGHT - 5, "text-anchor": anchor };
    if (times.length > 0) svg.append(shape("text", place, new Date(time).toLocaleTimeString()));
  });
  lines.forEach(({ name, values }, index) => {
    const steps = times.map((time, at) => {
      const value = values[at];
      if (value == null) return "";
      const isJoined = values[at - 1] != null && time - (times[at - 1] ?? 0) < GAP_MS;
      // With round ends, a step of no length is a dot.
      return isJoined ? `L${x(time)} ${y(value)}` : `M${x(time)} ${y(value)}h0`;
    });
    const path = shape("path", { class: lineStyle(index), d: steps.join("") });
    path.append(shape("title", {}, name));
    svg.append(path);
  });
  return svg;
}

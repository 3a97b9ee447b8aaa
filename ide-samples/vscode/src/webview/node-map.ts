// The map of nodes: named tiles for a small cluster, and rows of cells, each row named by its first node, for a large one.

import type * as wire from "../protocol/generated";
import { element } from "./dom";

/** Up to how many nodes, the class of the map, and a cell's width with its gap in pixels. */
const SCALES = [
  { most: 96, name: "tiles", width: 142 },
  { most: 1500, name: "medium", width: 20 },
  { most: Infinity, name: "small", width: 9 },
] as const;
const ROW_NAME_WIDTH = 96;

/** The share of its CPUs that is taken, or where that is not known, its load. */
function usage({ cpus, cpus_allocated, load }: wire.Node): number {
  return cpus ? Math.min(1, (cpus_allocated ?? load ?? 0) / cpus) : 0;
}

/** A node that is out of service has none to give. */
export function idleCpus({ state, cpus, cpus_allocated }: wire.Node): number | undefined {
  if (state !== "idle" && state !== "mixed") return 0;
  const taken = cpus_allocated ?? (state === "idle" ? 0 : undefined);
  return cpus == null || taken === undefined ? undefined : Math.max(0, cpus - taken);
}

/** Counts are of idle CPUs, here and in the table of queues. */
export function cpuText(node: wire.Node): string {
  const idle = idleCpus(node);
  return node.cpus == null ? "" : idle === undefined ? `${node.cpus} CPUs` : `${idle} of ${node.cpus} CPUs idle`;
}

/** Running more than it has CPUs for. */
export function isOverloaded({ cpus, load }: wire.Node): boolean {
  return cpus != null && load != null && load > cpus * 1.25;
}

export class NodeMap {
  readonly grid = element("div", { role: "grid", tabIndex: 0, ariaLabel: "Nodes" });
  private nodes: wire.Node[] = [];
  private cells: HTMLElement[] = [];
  private columns = 0;
  private active = 0;

  constructor(private readonly describe: (node?: wire.Node) => void) {
    const indexOf = (event: Event): number =>
      this.cells.indexOf((event.target as Element).closest(".node") as HTMLElement);
    this.grid.onclick = (event) => indexOf(event) >= 0 && this.select(indexOf(event));
    this.grid.onmouseover = (event) => indexOf(event) >= 0 && describe(this.nodes[indexOf(event)]);
    this.grid.onmouseleave = () => describe(this.nodes[this.active]);
    this.grid.onkeydown = (event) => this.move(event);
    // A hidden page has no width.
    window.addEventListener(
      "resize",
      () => this.grid.clientWidth > 0 && this.fit().columns !== this.columns && this.show(this.nodes),
    );
  }

  show(nodes: wire.Node[]): void {
    const selected = this.nodes[this.active]?.name;
    this.nodes = nodes;
    const { name, columns } = this.fit();
    this.columns = columns;
    this.cells = nodes.map((node, index) => cell(node, index, name === "tiles"));
    const rows = document.createDocumentFragment();
    for (let first = 0; first < nodes.length; first += columns) {
      const heading = name === "tiles" ? [] : [element("span", { role: "rowheader" }, nodes[first]?.name ?? "")];
      rows.append(element("div", { role: "row" }, ...heading, ...this.cells.slice(first, first + columns)));
    }
    this.grid.className = name;
    this.grid.replaceChildren(rows);
    const kept = nodes.findIndex((node) => node.name === selected);
    this.select(
      kept >= 0
        ? kept
        : Math.max(
            0,
            nodes.findIndex((node) => node.jobs?.length),
          ),
    );
  }

  /** Rows of a multiple of ten keep numbered names round. */
  private fit(): { name: string; columns: number } {
    const { name, width } = SCALES.find(({ most }) => this.nodes.length <= most) ?? SCALES[2];
    if (name === "tiles") return { name, columns: Math.max(1, Math.floor(this.grid.clientWidth / width)) };
    const fitting = Math.floor((this.grid.clientWidth - ROW_NAME_WIDTH) / width / 10) * 10;
    return { name, columns: Math.max(10, Math.min(fitting, 200)) };
  }

  private select(index: number): void {
    this.cells[this.active]?.removeAttribute("aria-selected");
    this.active = index;
    this.cells[index]?.setAttribute("aria-selected", "true");
    this.grid.setAttribute("aria-activedescendant", this.cells[index]?.id ?? "");
    this.describe(this.nodes[index]);
  }

  private move(event: KeyboardEvent): void {
    const { columns, nodes } = this;
    const steps: Record<string, number> = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: -columns,
      ArrowDown: columns,
      PageUp: -10 * columns,
      PageDown: 10 * columns,
      Home: -nodes.length,
      End: nodes.length,
    };
    const step = steps[event.key];
    if (step === undefined) return;
    event.preventDefault();
    this.select(Math.max(0, Math.min(nodes.length - 1, this.active + step)));
    this.cells[this.active]?.scrollIntoView({ block: "nearest" });
  }
}

function cell(node: wire.Node, index: number, named: boolean): HTMLElement {
  const marks = [node.jobs?.length ? "mine" : "", isOverloaded(node) ? "overloaded" : ""];
  const ariaLabel = [node.name, node.state, cpuText(node), node.jobs?.length && "runs your job"]
    .filter(Boolean)
    .join(", ");
  const made = element("div", {
    id: `node-${index}`,
    role: "gridcell",
    className: `node ${node.state} ${marks.join(" ")}`,
    ariaLabel,
  });
  if (node.state === "mixed") made.style.setProperty("--usage", `${Math.round(100 * usage(node))}%`);
  const works = ["idle", "mixed", "allocated"].includes(node.state);
  if (named) made.append(element("b", {}, node.name), element("span", {}, (works && cpuText(node)) || node.state));
  return made;
}

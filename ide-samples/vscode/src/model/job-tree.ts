// The rows of the Jobs view. However many jobs there are, the editor is told of a page, and of what changed in it.

import { isDeepStrictEqual } from "node:util";
import type * as wire from "../protocol/generated";
import type { Host } from "./host";
import { hostRow, jobRow, parametersOf, troubleRows, type Look, type Row } from "./job-rows";
import { identity, matcher, reference } from "./job-table";

export const PAGE = 200;
/** The id of the rows' common parent. */
export const ROOT = "";

export class JobTree {
  filter = "";
  /** The children that the editor has been given, by their parent. */
  private readonly given = new Map<string, string[]>();
  private readonly rows = new Map<string, Row>();
  private readonly limits = new Map<string, number>();
  /** The unfolded ones, by `arrayName`: a row's id changes when its job moves to the history. */
  private readonly arrays = new Map<string, { of?: wire.Job; elements: wire.Job[]; loading?: boolean }>();

  /** `loaded` is called when an array's elements have come. */
  constructor(
    private readonly hosts: () => Host[],
    private readonly loaded: () => void,
  ) {}

  row(id: string): Row | undefined {
    return this.rows.get(id);
  }

  children(parent: string, now = Date.now()): string[] {
    const rows = this.compute(parent, now);
    const ids = rows.map((row) => row.id);
    const kept = new Set(ids);
    for (const id of this.given.get(parent) ?? []) if (!kept.has(id)) this.drop(id);
    for (const row of rows) this.rows.set(row.id, row);
    this.given.set(parent, ids);
    return ids;
  }

  /** The rows to draw again, each with its children. */
  changes(now = Date.now()): string[] {
    const changed: string[] = [];
    for (const [parent, before] of this.given) {
      const looks = before.map((id) => this.rows.get(id)?.look);
      const after = this.children(parent, now);
      if (!isDeepStrictEqual(before, after)) changed.push(parent);
      else changed.push(...after.filter((id, at) => !isDeepStrictEqual(looks[at], this.rows.get(id)?.look)));
    }
    return changed;
  }

  showMore(more: Row): void {
    const parent = more.id.replace(/ more$/, "");
    this.limits.set(parent, (this.limits.get(parent) ?? PAGE) + PAGE);
  }

  /** A folded array's elements are not kept current. */
  setFolded(id: string, folded: boolean): void {
    const row = this.rows.get(id);
    if (!row?.job?.array) return;
    const name = arrayName(row.host, row.job);
    if (folded) this.arrays.delete(name);
    else if (!this.arrays.has(name)) this.arrays.set(name, { elements: [] });
  }

  /** An unfolded sweep is also listed for the parameters of its elements. */
  listed(host: Host): wire.Job[] {
    const matches = matcher(this.filter);
    return host.jobs.all().filter((job) => matches(job) || (job.array && this.matchingElements(host, job).length > 0));
  }

  private matchingElements(host: Host, job: wire.Job): wire.Job[] {
    const matches = matcher(this.filter);
    const elements = this.arrays.get(arrayName(host, job))?.elements ?? [];
    return this.filter ? elements.filter((element) => matches(element, parametersOf(host, element))) : elements;
  }

  private drop(id: string): void {
    for (const child of this.given.get(id) ?? []) this.drop(child);
    for (const map of [this.given, this.rows, this.limits]) map.delete(id);
  }

  private compute(parent: string, now: number): Row[] {
    if (parent === ROOT) return this.hosts().map(hostRow);
    const row = this.rows.get(parent);
    if (!row) return [];
    const { host } = row;
    const extra = (kind: Row["kind"], look: Look): Row => ({ id: `${parent} ${kind}`, kind, host, look });
    const page = (jobs: wire.Job[]): Row[] => {
      const limit = this.limits.get(parent) ?? PAGE;
      const rows = jobs
        .slice(0, limit)
        .map((job) => jobRow(host, job, parent, now, Boolean(job.array) && this.arrays.has(arrayName(host, job))));
      const description = `${(jobs.length - limit).toLocaleString("en")} not shown`;
      return jobs.length > limit
        ? [...rows, extra("more", { label: "Show more", description, icon: ["ellipsis"] })]
        : rows;
    };
    if (row.job) return page(this.elements(row, row.job));

    const jobs = this.listed(host);
    const finished = jobs.filter((job) => job.final);
    if (row.kind === "history") {
      const rows = page(finished);
      const older = host.hasOlderJobs && rows.at(-1)?.kind !== "more";
      return older ? [...rows, extra("older", { label: "Load older jobs", icon: ["ellipsis"] })] : rows;
    }
    const running = jobs.filter((job) => job.state === "running");
    const waiting = jobs.filter((job) => !job.final && job.state !== "running");
    const rows = [...troubleRows(host), ...page([...running, ...waiting])];
    if (finished.length > 0 || host.hasOlderJobs) {
      rows.push(extra("history", { label: "History", icon: ["history"], folded: false }));
    } else if (host.loaded && host.jobs.all().length === 0) {
      rows.push(extra("first", { label: "Run a first job…", icon: ["rocket", "charts.blue"] }));
    }
    return rows;
  }

  private elements({ host }: Row, job: wire.Job): wire.Job[] {
    const array = this.arrays.get(arrayName(host, job));
    if (array && array.of !== job && !array.loading && host.link.state === "connected") {
      [array.of, array.loading] = [job, true];
      host.link
        .call("job.status", { ...reference(job), expand: true })
        .then((whole) => (array.elements = whole.array?.elements ?? []))
        // The next event or snapshot brings another try.
        .catch(() => {})
        .finally(() => {
          array.loading = false;
          this.loaded();
        });
    }
    return this.matchingElements(host, job);
  }
}

function arrayName(host: Host, job: wire.Job): string {
  return `${host.name} ${identity(job)}`;
}

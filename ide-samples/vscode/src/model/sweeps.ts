// The parameters of sweeps' elements, for the rows that show them.

import type { Link } from "../link/link";
import type * as wire from "../protocol/generated";
import { reference } from "./job-table";

const PAGE_ROWS = 10_000;
/** The sweeps whose tables stay in memory. */
const KEPT = 32;

export class Sweeps {
  /** By the array's key, and then by index. */
  private readonly tables = new Map<string, Map<number, string>>();

  /** `loaded` is called when more rows have come. */
  constructor(
    private readonly link: Link,
    private readonly loaded: () => void,
  ) {}

  /** Such as `dt=0.1 n=64`. `job` is the array or any of its elements. The first call starts to load them. */
  parameters(job: wire.Job, index: number): string | undefined {
    if (!job.key) return undefined;
    let table = this.tables.get(job.key);
    if (!table && this.link.state === "connected") {
      this.tables.set(job.key, (table = new Map<number, string>()));
      for (const oldest of [...this.tables.keys()].slice(0, -KEPT)) this.tables.delete(oldest);
      // Rows without parameters are still of use.
      this.load({ ...job, index: null }, table).catch(() => {});
    }
    return table?.get(index);
  }

  private async load(array: wire.Job, table: Map<number, string>): Promise<void> {
    if (!(await this.link.has("many_jobs"))) return;
    let cursor: number | null | undefined;
    do {
      const page = await this.link.insist("job.sweep", { ...reference(array), limit: PAGE_ROWS, cursor });
      if (page.columns.length === 0) return;
      for (const { index, cells } of page.rows) {
        table.set(index, page.columns.flatMap((name, at) => (cells[at] ? `${name}=${cells[at]}` : [])).join(" "));
      }
      this.loaded();
      cursor = page.next_cursor;
    } while (cursor != null);
  }
}

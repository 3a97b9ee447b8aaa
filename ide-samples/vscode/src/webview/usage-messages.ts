// What the extension and the usage page say to each other.

import type * as wire from "../protocol/generated";

export interface Line {
  name: string;
  /** One for each of the chart's times. Null where there was no sample. */
  values: (number | null)[];
}

export interface Chart {
  /** In milliseconds since 1970. */
  times: number[];
  lines: Line[];
}

export interface ToUsage {
  title: string;
  /** Why what is shown is not current. */
  notice?: string;
  cpu: Chart;
  memory: Chart;
  /** The latest sample, with its first ranks. */
  sample?: Omit<wire.Sample, "ranks"> & { ranks: (wire.RankUsage & { name: string })[]; rankCount: number };
}

export interface FromUsage {
  type: "ready";
}

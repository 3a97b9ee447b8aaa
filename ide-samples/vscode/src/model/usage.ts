// A running job's samples, as the lines of a chart.

import type * as wire from "../protocol/generated";
import type { Chart, Line } from "../webview/usage-messages";

/** Ten minutes, at the daemon's usual pace. */
const KEPT_SAMPLES = 300;
/** More ranks than these are drawn as their highest, median and lowest. */
export const MOST_LINES = 12;
const SPREAD = { highest: 1, median: 0.5, lowest: 0 };

type Measure = "cpu_percent" | "rss_bytes";
/** One sample's values of a measure, by the name of their line. */
type Values = Map<string, number>;

export function rankName({ run, rank }: wire.RankUsage): string {
  return run ? `run ${run} rank ${rank}` : `rank ${rank}`;
}

/** Advice with a spec's fields in the place of the command line's flags. */
export function inSpecWords(advice: string): string {
  return advice.replace(/--bind (\w+)/, '"bind: $1" in the spec').replace(/--(\w+)/g, '"$1" in the spec');
}

export class UsageHistory {
  latest?: wire.Sample;
  private readonly samples: ({ at: number } & Record<Measure, Values>)[] = [];

  add(sample: wire.Sample): void {
    const [cpu_percent, rss_bytes] = [valuesOf(sample.ranks, "cpu_percent"), valuesOf(sample.ranks, "rss_bytes")];
    this.latest = sample;
    if (this.samples.push({ at: Date.parse(sample.at), cpu_percent, rss_bytes }) > KEPT_SAMPLES) this.samples.shift();
  }

  chart(measure: Measure): Chart {
    const ranks = this.latest?.ranks ?? [];
    const last = this.samples.findLast((sample) => sample[measure].size > 0)?.[measure];
    const names = ranks.length > MOST_LINES ? Object.keys(SPREAD) : [...(last?.keys() ?? [])].slice(0, MOST_LINES);
    const line = (name: string): Line => ({ name, values: this.samples.map((it) => it[measure].get(name) ?? null) });
    return { times: this.samples.map(({ at }) => at), lines: names.map(line) };
  }
}

function valuesOf(ranks: wire.RankUsage[], measure: Measure): Values {
  if (ranks.length <= MOST_LINES) return new Map(ranks.map((rank) => [rankName(rank), rank[measure]]));
  const sorted = ranks.map((rank) => rank[measure]).sort((a, b) => a - b);
  const at = (share: number) => sorted[Math.round(share * (sorted.length - 1))] ?? 0;
  return new Map(Object.entries(SPREAD).map(([name, share]) => [name, at(share)]));
}

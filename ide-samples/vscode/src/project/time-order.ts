// Gives files that arrive oldest first the order of times that their sources have.
//
// `make` needs that order. It cannot be given the times themselves: if the two clocks differ, an edit could look older
// than what was built from the file before. So a file keeps the time of its arrival, moved only as the order demands.

import { stat, utimes } from "node:fs/promises";
import type * as wire from "../protocol/generated";

/** A file is tied to the one before it only for so long, or it could look older than a build in between. */
const TIED_FOR_MS = 10_000;

/** A remote file's mtime, in microseconds since 1970. `Date` alone would drop all below a millisecond. */
export function modifiedOf({ modified_at }: wire.FileInfo): number {
  const [seconds, fraction = ""] = (modified_at ?? "").replace("Z", "").split(".");
  return (Date.parse(`${seconds}Z`) || 0) * 1000 + Number(fraction.padEnd(6, "0").slice(0, 6));
}

export class TimeOrder {
  /** The last file: its source's time and the one that it was given, in microseconds, and when that was. */
  private last?: { modified: number; given: number; at: number };

  /** Stamps the next file, whose source was `modified` then. Where times cannot be set, they stay. */
  async stamp(path: string, modified: number): Promise<void> {
    const found = await stat(path, { bigint: true }).catch(() => undefined);
    if (!found) return;
    const [own, at] = [Number(found.mtimeNs / 1000n), performance.now()];
    const last = this.last && at - this.last.at < TIED_FOR_MS ? this.last : undefined;
    const given = !last ? own : modified === last.modified ? last.given : Math.max(own, last.given + 1);
    // Node.js takes seconds, and rounds down to a microsecond.
    await utimes(path, found.atime, (given + 0.5) / 1e6).catch(() => {});
    this.last = { modified, given, at };
  }
}

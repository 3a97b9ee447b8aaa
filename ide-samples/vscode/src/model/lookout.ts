// Looks for jobs that were submitted elsewhere, while someone watches the list. An idle daemon does so only every few minutes.

import type { Host } from "./host";

const LOOK_MS = 30_000;
/** The user may be typing `sbatch` in the window beside this one. */
const ATTENTION_MS = 10 * 60_000;

export class Lookout {
  private lookedAt = 0;
  private focusedAt = 0;

  constructor(private readonly hosts: () => Host[]) {}

  /** Returns the time of the last look, if it has stopped looking. */
  tick(isVisible: boolean, isFocused: boolean, now: number): number | undefined {
    if (isFocused || this.focusedAt === 0) this.focusedAt = now;
    const online = this.hosts().filter(({ link }) => link.state === "connected");
    if (online.length === 0 || now - this.lookedAt < LOOK_MS) return undefined;
    if (!isVisible || now - this.focusedAt > ATTENTION_MS) return this.lookedAt || undefined;
    this.lookedAt = now;
    // The daemon keeps to its profile's interval, and events bring what it finds. A host's row tells of a failure.
    for (const host of online) host.link.call("job.list", { final: false, limit: 1 }).catch(() => {});
    return undefined;
  }

  async refresh(host: Host): Promise<void> {
    await host.ready();
    await Promise.all([host.loadClusters(), host.link.call("job.list", { final: false, limit: 1, refresh: true })]);
    await host.loadHistory(null);
  }
}

// A shell on the cluster, between a terminal's keys and its screen.

import { setTimeout as sleep } from "node:timers/promises";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { Channel, outlast, type Ending } from "./channel";
import { readFeed } from "./follow";
import type { Host } from "./host";
import { Screen } from "./screen";
import { summary } from "./wording";

/** An editor's terminal cannot ask for a pause, so it gets no more than it can draw. */
const CHARACTERS_PER_MS = 2000;
const CTRL_C = "\x03";

/** All that is needed to go on with a shell in a new window. */
export interface ShellPlace extends Pick<wire.Opening, "cluster" | "job" | "node"> {
  channel: string;
  cwd?: string;
  /** The job was submitted for this shell, and ends with it. */
  ownsJob?: boolean;
  /** Whether its channel may exist. */
  isOpen?: boolean;
}

export class Shell {
  private readonly screen: Screen;
  private readonly stop = new AbortController();
  private channel?: Channel;
  private staysOpen = false;
  private wasLost = false;

  constructor(
    private readonly host: Host,
    private readonly place: ShellPlace,
    private size: wire.TerminalSize,
    private readonly write: (text: string) => void,
  ) {
    this.screen = new Screen(write);
  }

  /** Resolves when the shell is over. `opened` hears of the change to its place. */
  async run(opened: () => void): Promise<Ending> {
    const { host, place } = this;
    host.link.on("state", this.tellLink);
    try {
      if (place.isOpen) this.say("Back in the same shell.");
      else await this.waitForJob();
      const { cluster, job, node, cwd } = place;
      const program = { cwd, terminal: this.size, env: { TERM: "xterm-256color", COLORTERM: "truecolor" } };
      const opening = place.isOpen ? undefined : { cluster, job, node, program };
      const channel = (this.channel = new Channel(host.link, opening, place.channel));
      if (place.isOpen) channel.resize(this.size);
      place.isOpen = true;
      opened();
      for await (const text of channel.setEncoding("utf8") as AsyncIterable<string>) {
        this.write(text);
        if (text.length >= CHARACTERS_PER_MS) await sleep(text.length / CHARACTERS_PER_MS);
      }
      return await channel.ended;
    } catch (error) {
      return this.stop.signal.aborted ? {} : { error: error as Error };
    } finally {
      host.link.off("state", this.tellLink);
      if (place.ownsJob && place.job && !this.staysOpen) {
        // Should this not arrive, the allocation ends when it has been idle.
        host.link.insist("job.cancel", { cluster: place.cluster, job: place.job }).catch(() => {});
      }
    }
  }

  /** Keys that are typed while the link is down are dropped, since they would run later, unseen. */
  type(keys: string): void {
    if (!this.channel && keys === CTRL_C) this.close();
    if (this.host.link.state === "connected" && this.channel?.writable) this.channel.write(keys);
  }

  resize(size: wire.TerminalSize): void {
    this.size = size;
    this.channel?.resize(size);
  }

  close(): void {
    this.stop.abort();
    this.channel?.destroy();
  }

  /** The shell goes on, for the next window. */
  leave(): void {
    this.staysOpen = true;
    this.stop.abort();
    this.channel?.leave();
  }

  say(text: string, tone?: "warning" | "error"): void {
    this.screen.say(text, tone);
    this.screen.flush();
  }

  private async waitForJob(): Promise<void> {
    const [{ cluster, job, ownsJob }, { signal }] = [this.place, this.stop];
    if (!job || !ownsJob) return;
    let said = "";
    const look = (event: wire.Event): wire.Job | undefined => {
      const now = event.type === "job" ? event.job : event.type === "snapshot" ? event.jobs[0] : undefined;
      if (!now || now.final || now.state === "running") return now;
      if (summary(now) !== said) this.say((said = summary(now)));
      return undefined;
    };
    const { link } = this.host;
    const params = { cluster, job };
    const found = await outlast(link, (client) => readFeed(client, "events.subscribe", params, signal, look), signal);
    if (found.final) throw new Failure("invalid_state", summary(found));
    const { nodes } = await link.insist("job.enter", params, signal);
    signal.throwIfAborted();
    this.say(`This is job ${found.id}, on ${nodes[0]}. Leaving the shell ends it.`);
  }

  private readonly tellLink = (): void => {
    const isLost = this.host.link.state !== "connected";
    if (isLost === this.wasLost) return;
    this.wasLost = isLost;
    if (isLost)
      this.say(`\nThe connection to ${this.host.name} was lost. The shell goes on, and waits for it.`, "warning");
    else this.say("Connected again");
  };
}

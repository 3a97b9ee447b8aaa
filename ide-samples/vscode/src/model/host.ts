// What is known of one host: its clusters and jobs, kept current by events.

import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import type { Link } from "../link/link";
import type { Client } from "../protocol/client";
import { Failure, isFailure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { JobTable, reference } from "./job-table";
import { isOlder, Outdated } from "./release";
import { Sweeps } from "./sweeps";

const HISTORY_PAGE = 200;
/** A click that repeats another within this time asks for no second job. */
export const DOUBLE_CLICK_MS = 1000;

/** Where a job goes. */
export interface Target {
  host: Host;
  cluster: string;
}

export function targetName({ host, cluster }: Target): string {
  return host.name === cluster ? cluster : `${cluster} on ${host.name}`;
}

interface Events {
  jobs: [];
  clusters: [];
  ended: [wire.Job];
  trouble: [unknown];
  /** The daemon is older than the extension: with the error, if that has stopped something. */
  outdated: [Outdated?];
}

export class Host extends EventEmitter<Events> {
  readonly jobs = new JobTable((job) => this.emit("ended", job));
  readonly sweeps: Sweeps;
  clusters: wire.Cluster[] = [];
  /** The daemon's version, if it is older than the extension. */
  outdated?: string;
  /** When events stopped coming, if they have. */
  staleSince?: Date;
  /** Whether the first snapshot has come. */
  loaded = false;
  private historyCursor?: string | null;
  /** The keys of submits that have had no answer, by what they asked for. */
  private readonly unanswered = new Map<string, string>();
  private lastResubmit?: { asked: string; at: number; job: Promise<wire.Job> };

  constructor(readonly link: Link) {
    super();
    this.setMaxListeners(0);
    this.sweeps = new Sweeps(link, () => this.emit("jobs"));
    link.on("connected", (client) => this.background(this.watch(client)));
    link.on("state", () => {
      if (link.state !== "connected" && this.loaded) this.staleSince ??= new Date();
    });
  }

  get name(): string {
    return this.link.host;
  }

  get hasOlderJobs(): boolean {
    return Boolean(this.historyCursor);
  }

  /** By default, the host's default cluster. */
  cluster(name?: string | null): wire.Cluster | undefined {
    return this.clusters.find((cluster) => (name ? cluster.name === name : cluster.default));
  }

  /** Whether the job's cluster can do it, and the job's state allows it. */
  allows(job: wire.Job, verb: wire.Verb): boolean {
    if (job.final || !this.cluster(job.cluster)?.capabilities?.verbs?.includes(verb)) return false;
    const has = (state: wire.State): boolean => (job.array ? Boolean(job.array.counts[state]) : job.state === state);
    const needed: Partial<Record<wire.Verb, wire.State>> = { hold: "queued", release: "held", resume: "suspended" };
    return verb === "cancel" || has(needed[verb] ?? "running");
  }

  /** Connects if need be. */
  async ready(): Promise<void> {
    await this.link.connect();
    if (this.clusters.length === 0) await this.loadClusters();
  }

  /** Fails, and offers the upgrade, unless the daemon has `feature`. `purpose` is such as "to debug". */
  async need(feature: wire.Feature, purpose: string, signal?: AbortSignal): Promise<void> {
    if (await this.link.has(feature, signal)) return;
    const error = new Outdated(this.name, purpose);
    this.emit("outdated", error);
    throw error;
  }

  /** A cancel whose answer is lost is repeated. Any other verb might be done twice. */
  async control(verb: Exclude<wire.Verb, "signal">, job: wire.Job): Promise<wire.Job> {
    const wasSent = this.link.state === "connected";
    try {
      return await this.link[wasSent && verb === "cancel" ? "insist" : "call"](`job.${verb}`, reference(job));
    } catch (error) {
      if (!wasSent || !isFailure(error, "connection")) throw error;
      throw new Failure("connection", `${this.name} was disconnected before it answered, and may have done it`, {
        hint: "the job's row will show that, once the connection is back",
      });
    }
  }

  async loadClusters(): Promise<void> {
    this.clusters = (await this.link.insist("cluster.list", {})).clusters;
    this.emit("clusters");
  }

  async loadHistory(cursor = this.historyCursor): Promise<void> {
    const page = await this.link.call("job.list", { final: true, limit: HISTORY_PAGE, cursor });
    this.jobs.remember(page.jobs);
    this.historyCursor = page.next_cursor;
    this.emit("jobs");
  }

  /** `sending` hears the job's key before the job can exist. */
  submit(
    params: Omit<wire.Methods["job.submit"]["params"], "key">,
    signal?: AbortSignal,
    sending?: (key: string) => void,
  ): Promise<wire.Job> {
    return this.keyed([params.cluster, params.spec], (key) => {
      sending?.(key);
      return this.link.insist("job.submit", { ...params, key }, signal);
    });
  }

  resubmit(
    params: Omit<wire.Methods["job.resubmit"]["params"], "key">,
    sending?: (key: string) => void,
  ): Promise<wire.Job> {
    const [asked, at, last] = [JSON.stringify(params), Date.now(), this.lastResubmit];
    if (last?.asked === asked && at - last.at < DOUBLE_CLICK_MS) return last.job;
    const job = this.keyed(params, (key) => {
      sending?.(key);
      return this.link.insist("job.resubmit", { ...params, key });
    });
    this.lastResubmit = { asked, at, job };
    return job;
  }

  /** A request keeps its key until it is answered, also if the user has to log in and ask again. */
  private async keyed(request: unknown, send: (key: string) => Promise<wire.Job>): Promise<wire.Job> {
    const asked = JSON.stringify(request);
    const key = this.unanswered.get(asked) ?? `v${randomBytes(8).toString("hex")}`;
    this.unanswered.set(asked, key);
    try {
      const job = await send(key);
      this.unanswered.delete(asked);
      this.jobs.expect(job);
      return job;
    } catch (error) {
      if (!isFailure(error, "connection")) {
        // A submit that the user stopped may have arrived.
        if (error instanceof Failure) this.unanswered.delete(asked);
        throw error;
      }
      throw new Failure("connection", `${this.name} was disconnected before it confirmed the job`, {
        hint: "connect and submit it again in this window: it will not be queued twice",
      });
    }
  }

  private async watch(client: Client): Promise<void> {
    const [hello, before] = [await client.hello, this.outdated];
    this.outdated = hello && isOlder(hello) ? hello.version : undefined;
    if (this.outdated && this.outdated !== before) this.emit("outdated");
    await Promise.all([this.loadClusters(), client.subscribe("events.subscribe", {}, (event) => this.receive(event))]);
  }

  private receive(event: wire.Event): void {
    if (event.type === "health") return this.setHealth(event.cluster, event.health);
    this.jobs.apply(event);
    if (event.type === "snapshot") {
      [this.loaded, this.staleSince] = [true, undefined];
      for (const [name, health] of Object.entries(event.health)) if (this.cluster(name)) this.setHealth(name, health);
      this.background(this.loadHistory(null).then(() => this.findMissing()));
    }
    this.emit("jobs");
  }

  /** Asks for the jobs that ended during an outage, and are in neither the snapshot nor the first page of history. */
  private async findMissing(): Promise<void> {
    for (const job of this.jobs.missing()) {
      const now = await this.link.call("job.status", reference(job)).catch((error: unknown) => {
        if (!isFailure(error, "unknown_job")) throw error;
        return { ...job, state: "lost" as const, final: true, reason: "it ended while there was no connection" };
      });
      this.jobs.remember([now]);
      this.emit("jobs");
    }
  }

  private setHealth(name: string, health: wire.Health): void {
    const cluster = this.cluster(name);
    // Capabilities are known only once the scheduler has answered, and a profile may have been edited.
    if (cluster?.health.status !== health.status) this.background(this.loadClusters());
    if (cluster) cluster.health = health;
    this.emit("clusters");
  }

  private background(work: Promise<void>): void {
    work.catch((error: unknown) => isFailure(error, "connection") || this.emit("trouble", error));
  }
}

// A port on this machine's loopback that leads to one on the loopback of a job's first node.

import { EventEmitter, once } from "node:events";
import { readFile, readlink } from "node:fs/promises";
import { createServer, type AddressInfo, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Method, Params, Result } from "../protocol/client";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { Channel, outlast } from "./channel";
import { readFeed } from "./follow";
import type { Host } from "./host";
import { reference } from "./job-table";
import { jupyterToken } from "./jupyter";
import { summary } from "./wording";

const LOOPBACK = "127.0.0.1";
/** How long a connection waits for a server that is still starting. */
const SERVER_WAIT_SECONDS = 30;
const FIRST_URL_PAUSE_MS = 200;
/** The pause grows by a tenth each time, so these looks take a quarter of an hour. */
const URL_LOOKS = 64;

export class Tunnel extends EventEmitter<{ changed: []; trouble: [Error] }> {
  /** Set once it listens. */
  localPort?: number;
  /** The token of a Jupyter server that was started with one. */
  token?: string;
  /** Resolves once the job runs and the port here listens. */
  readonly opened: Promise<void>;
  /** Resolves when the job has ended or the tunnel was closed. */
  readonly closed: Promise<unknown>;
  private readonly stop = new AbortController();
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => this.carry(socket));
  private lastTrouble?: string;

  /** `wanted` is the port here, if that is free. */
  constructor(
    readonly host: Host,
    public job: wire.Job,
    readonly port: number,
    wanted?: number,
  ) {
    super();
    this.closed = once(this.stop.signal, "abort");
    this.follow().then(
      (ended) => this.close(new Failure("invalid_state", summary(ended))),
      (error: unknown) => this.close(error),
    );
    this.opened = this.open(wanted).catch((error: unknown) => {
      this.close(error);
      throw this.stop.signal.reason;
    });
  }

  close(reason?: unknown): void {
    this.stop.abort(reason);
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  /** With the path and the token that the server has printed, if it has. */
  async url(): Promise<string> {
    return (await this.printedUrl()) ?? this.withToken(`http://${LOOPBACK}:${this.localPort}/`);
  }

  /** Waits until the server has printed its URL, which is when it listens. */
  async announcedUrl(): Promise<string> {
    for (let [looks, pause] = [0, FIRST_URL_PAUSE_MS]; looks < URL_LOOKS; looks++, pause *= 1.1) {
      const url = await this.printedUrl();
      if (url) return url;
      await sleep(pause, undefined, { signal: this.stop.signal });
    }
    return this.url();
  }

  private async printedUrl(): Promise<string | undefined> {
    await this.opened;
    const params = { ...reference(this.job), port: this.port, local_port: this.localPort ?? this.port };
    const { url } = await this.call("job.url", params);
    return url ? this.withToken(url) : undefined;
  }

  private withToken(url: string): string {
    return this.token && !url.includes("?") ? `${url}?token=${encodeURIComponent(this.token)}` : url;
  }

  private call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return outlast(this.host.link, (client) => client.call(method, params), this.stop.signal);
  }

  private follow(): Promise<wire.Job> {
    const { signal } = this.stop;
    const receive = (event: wire.Event): wire.Job | undefined => {
      this.job = (event.type === "job" ? event.job : event.type === "snapshot" ? event.jobs[0] : undefined) ?? this.job;
      this.emit("changed");
      return this.job.final ? this.job : undefined;
    };
    const params = reference(this.job);
    return outlast(this.host.link, (client) => readFeed(client, "events.subscribe", params, signal, receive), signal);
  }

  private async open(wanted?: number): Promise<void> {
    const { signal } = this.stop;
    while (this.job.state !== "running") await once(this, "changed", { signal });
    const { loopback } = await this.call("job.enter", reference(this.job));
    if (await this.host.link.has("records", signal)) {
      this.token = jupyterToken((await this.call("job.show", reference(this.job))).spec, this.port);
    }
    // On the node itself, taking the server's port would keep the server from it.
    const same = loopback && loopback === (await ownLoopback()) ? undefined : this.port;
    for (const port of [wanted, same, 0].filter((port) => port !== undefined)) {
      const listening = once(this.server.listen({ port, host: LOOPBACK, signal }), "listening", { signal });
      if (port === 0 ? await listening : await listening.catch(() => undefined)) break;
    }
    // Out of descriptors, most likely.
    this.server.on("error", (error) => this.complain(error));
    this.localPort = (this.server.address() as AddressInfo).port;
    this.emit("changed");
  }

  private carry(socket: Socket): void {
    const port = { number: this.port, wait_seconds: SERVER_WAIT_SECONDS };
    const channel = new Channel(this.host.link, { ...reference(this.job), port });
    this.sockets.add(socket);
    socket.on("close", () => this.sockets.delete(socket));
    pipeline(socket, channel, socket, () => channel.destroy());
    void channel.ended.then(({ error }) => {
      if (error) socket.destroy();
      if (error && !this.stop.signal.aborted) this.complain(error);
    });
  }

  /** A browser tries again and again, and one warning is enough. */
  private complain(error: Error): void {
    if (error.message !== this.lastTrouble) this.emit("trouble", error);
    this.lastTrouble = error.message;
  }
}

/** As `job.enter` describes a node's. Undefined off Linux. */
async function ownLoopback(): Promise<string | undefined> {
  try {
    const boot = await readFile("/proc/sys/kernel/random/boot_id", "utf8");
    return `${boot.trim()} ${await readlink("/proc/self/ns/net")}`;
  } catch {
    return undefined;
  }
}

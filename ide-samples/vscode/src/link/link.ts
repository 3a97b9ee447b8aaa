// The connection to one host's daemon, and the rules for making it again.

import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Method, Params, Result } from "../protocol/client";
import { Failure, isFailure } from "../protocol/failure";
import type { Feature } from "../protocol/generated";
import { openSession, Refusal, type Login } from "./session";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 30_000;
/** About an hour, for a laptop between two networks. */
const ATTEMPTS = 160;
/** A connection that lasted this long was a recovery, not one more failure. */
const STEADY_MS = 10_000;

export type LinkState = "disconnected" | "connecting" | "connected" | "reconnecting";

export class Link extends EventEmitter<{ state: []; connected: [Client]; gaveUp: [unknown]; stalled: [path: string] }> {
  state: LinkState = "disconnected";
  /** Why the last attempt failed. */
  problem?: unknown;
  private client?: Client;
  private opening?: Promise<void>;
  private wanted = new AbortController();
  private pause = new AbortController();

  /** `login` is called for each attempt, so that changed settings apply. */
  constructor(
    readonly host: string,
    private readonly login: () => Login,
  ) {
    super();
    this.setMaxListeners(0);
  }

  /** Tries once: what fails the first time is more likely a mistake than bad luck. */
  async connect(): Promise<void> {
    if (this.state !== "reconnecting") {
      return this.state === "disconnected" ? (this.opening = this.open(false)) : this.opening;
    }
    // Commands that waited for the link instead would all run, unseen, once it is back.
    this.pause.abort();
    await once(this, "state");
    if (!this.client) throw this.problem instanceof Error ? this.problem : this.absent();
  }

  /** Copies the bundled proxyctl to the host, and connects to it. */
  install(): Promise<void> {
    this.disconnect();
    return (this.opening = this.open(true));
  }

  disconnect(): void {
    this.wanted.abort();
    this.pause.abort();
    this.client?.close();
    this.enter("disconnected");
  }

  /** Fails at once while there is no connection. */
  async call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    if (!this.client) throw this.absent();
    return this.client.call(method, params);
  }

  /** Repeats a call until it is answered. Only for requests that are safe to repeat. */
  insist<M extends Method>(method: M, params: Params<M>, signal?: AbortSignal): Promise<Result<M>> {
    return this.persist((client) => client.call(method, params), signal);
  }

  /** Whether the daemon has announced it. */
  has(feature: Feature, signal?: AbortSignal): Promise<boolean> {
    return this.persist((client) => Promise.resolve(client.has(feature)), signal);
  }

  /** Starts `work` again on each new connection, until it ends in another way than by losing one, or `signal` aborts. */
  async persist<T>(work: (client: Client) => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (;;) {
      signal?.throwIfAborted();
      while (!this.client) {
        if (this.state === "disconnected") throw this.absent();
        await once(this, "state", { signal });
      }
      const client = this.client;
      try {
        return await work(client);
      } catch (error) {
        if (!isFailure(error, "connection")) throw error;
        client.close();
        if (this.client === client) await once(this, "state");
      }
    }
  }

  private absent(): Failure {
    return new Failure("connection", `there is no connection to ${this.host}`);
  }

  private enter(state: LinkState, problem?: unknown, client?: Client): void {
    [this.state, this.problem, this.client] = [state, problem, client];
    if (client) this.emit("connected", client);
    this.emit("state");
  }

  private async open(install: boolean): Promise<void> {
    const { signal } = (this.wanted = new AbortController());
    this.enter("connecting");
    try {
      this.adopt(await openSession(this.login(), install ? "install" : "connect", signal), 0, signal);
    } catch (error) {
      if (!signal.aborted) this.enter("disconnected", error);
      throw error;
    }
  }

  private adopt(client: Client, failures: number, signal: AbortSignal): void {
    if (signal.aborted) return client.close();
    const opened = Date.now();
    client.onStall((path) => this.emit("stalled", path));
    this.enter("connected", undefined, client);
    void client.closed.then(() => this.recover(Date.now() - opened > STEADY_MS ? 0 : failures, signal));
  }

  private async recover(failures: number, signal: AbortSignal): Promise<void> {
    let problem: unknown = new Failure("connection", `the connection to ${this.host} was lost`);
    while (!signal.aborted && failures < ATTEMPTS) {
      this.pause = new AbortController();
      this.enter("reconnecting", problem);
      // The jitter keeps the clients of a restarted login node from all coming back at once.
      const longest = Math.min(FIRST_PAUSE_MS * 2 ** failures++, LONGEST_PAUSE_MS);
      await sleep(longest * (0.5 + Math.random() / 2), undefined, { signal: this.pause.signal }).catch(() => {});
      if (signal.aborted) return;
      try {
        return this.adopt(await openSession(this.login(), "reconnect", signal), failures, signal);
      } catch (error) {
        problem = error;
        if (!(error instanceof Refusal && error.remedy === "retry")) break;
      }
    }
    if (signal.aborted) return;
    this.enter("disconnected", problem);
    this.emit("gaveUp", problem);
  }
}

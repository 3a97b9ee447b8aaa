// The connection to one host's daemon, and the rules for making it again.

import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Method, Params, Result } from "../protocol/client";
import { Failure, isFailure } from "../protocol/failure";
import type { Feature } from "../protocol/generated";
import { Attendance } from "./attendance";
import { openSession, Refusal, Stall, type Login } from "./session";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 30_000;
/** About an hour, for a laptop between two networks. */
const ATTEMPTS = 160;
/** A connection that lasted this long was a recovery, not one more failure. */
const STEADY_MS = 10_000;
/** How long an attempt to reconnect may stay silent. It doubles after each that did, for a host that is only slow. */
const STALL_MS = 10_000;
const LONGEST_STALL_MS = 80_000;

export type LinkState = "disconnected" | "connecting" | "connected" | "reconnecting";

interface Events {
  state: [];
  connected: [Client];
  gaveUp: [unknown];
  stalled: [path: string];
  /** A login that nobody asked for has a question, which waits for `connect`. */
  loginNeeded: [];
}

export class Link extends EventEmitter<Events> {
  state: LinkState = "disconnected";
  /** Why the last attempt failed. */
  problem?: unknown;
  private client?: Client;
  private opening?: Promise<void>;
  private wanted = new AbortController();
  private pause = new AbortController();
  /** That of the attempt that is under way, or of the next. */
  private attendance = this.attended(false);

  /** `login` is called for each attempt, so that changed settings apply. */
  constructor(
    readonly host: string,
    private readonly login: () => Login,
    private readonly stallMs = STALL_MS,
  ) {
    super();
    this.setMaxListeners(0);
  }

  /** Whether ssh has a question that waits for `connect`. */
  get awaitsLogin(): boolean {
    return this.attendance.isNeeded;
  }

  /** Tries once: what fails the first time is more likely a mistake than bad luck. */
  async connect(): Promise<void> {
    if (this.state === "connected") return;
    if (this.state === "disconnected") return (this.opening = this.open("connect"));
    this.attendance.arrive();
    if (this.state === "connecting") return this.opening;
    // Commands that waited for the link instead would all run, unseen, once it is back.
    this.pause.abort();
    await once(this, "state");
    if (!this.client) throw this.problem instanceof Error ? this.problem : this.absent();
  }

  /** Takes up the connection of an earlier window, as if it had been lost. */
  resume(): void {
    // The host's row says what went wrong.
    if (this.state === "disconnected") (this.opening = this.open("resume")).catch(() => {});
  }

  /** Copies the bundled proxyctl to the host, and connects to it. */
  install(): Promise<void> {
    this.disconnect();
    return (this.opening = this.open("install"));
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

  private attended(isPresent: boolean): Attendance {
    return new Attendance(isPresent, () => this.emit("loginNeeded"));
  }

  private attempt(purpose: Parameters<typeof openSession>[1], signal: AbortSignal, patienceMs?: number) {
    const login = this.login();
    return openSession({ ...login, prompter: this.attendance.guard(login.prompter) }, purpose, signal, patienceMs);
  }

  private async open(purpose: "connect" | "install" | "resume"): Promise<void> {
    const { signal } = (this.wanted = new AbortController());
    const resumes = purpose === "resume";
    this.attendance = this.attended(!resumes);
    this.enter("connecting");
    try {
      const attempt = resumes ? this.attempt("reconnect", signal, 2 * this.stallMs) : this.attempt(purpose, signal);
      this.adopt(await attempt, 0, signal);
    } catch (error) {
      if (resumes && mayRetry(error)) void this.recover(0, signal, error);
      else if (!signal.aborted) this.enter("disconnected", error);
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

  private async recover(failures: number, signal: AbortSignal, problem?: unknown): Promise<void> {
    problem ??= new Failure("connection", `the connection to ${this.host} was lost`);
    for (let patienceMs = this.stallMs; !signal.aborted && failures < ATTEMPTS;) {
      [this.pause, this.attendance] = [new AbortController(), this.attended(false)];
      this.enter("reconnecting", problem);
      // The jitter keeps the clients of a restarted login node from all coming back at once.
      const longest = Math.min(FIRST_PAUSE_MS * 2 ** failures++, LONGEST_PAUSE_MS);
      await sleep(longest * (0.5 + Math.random() / 2), undefined, { signal: this.pause.signal }).catch(() => {});
      if (signal.aborted) return;
      try {
        return this.adopt(await this.attempt("reconnect", signal, patienceMs), failures, signal);
      } catch (error) {
        problem = error;
        if (!mayRetry(error)) break;
        if (error instanceof Stall) patienceMs = Math.min(2 * patienceMs, LONGEST_STALL_MS);
      }
    }
    if (signal.aborted) return;
    this.enter("disconnected", problem);
    this.emit("gaveUp", problem);
  }
}

function mayRetry(error: unknown): boolean {
  return error instanceof Refusal && error.remedy === "retry";
}

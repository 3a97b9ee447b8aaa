// A channel: a byte stream to a program or a port on the cluster, which goes on after a broken connection.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { Duplex } from "node:stream";
import type { Link } from "../link/link";
import type { Client } from "../protocol/client";
import { Failure, isFailure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { readFeed } from "./follow";

/** The daemon takes no more input beyond what the other end has consumed. */
const INPUT_WINDOW_BYTES = 512 << 10;
const PIECE_BYTES = 64 << 10;
/** Less output than this is not acknowledged, so an echo costs no request. It is less than any window. */
const LEAST_ACK_BYTES = 16 << 10;

/** A new name for a channel or a debug adapter. */
export function newKey(): string {
  return `v${randomBytes(8).toString("hex")}`;
}

/** Like `Link.persist`, but it also waits for the user to connect again, as after a login with a second factor. */
export async function outlast<T>(link: Link, work: (client: Client) => Promise<T>, signal: AbortSignal): Promise<T> {
  for (;;) {
    try {
      return await link.persist(work, signal);
    } catch (error) {
      if (!isFailure(error, "connection")) throw error;
      if (link.state === "disconnected") await once(link, "state", { signal });
    }
  }
}

export interface Ending {
  exit_code?: number | null;
  signal?: number | null;
  /** Why it could not start, or was cut off. */
  error?: Error;
}

/** `end()` ends the other side's input, and `destroy()` closes the channel. */
export class Channel extends Duplex {
  /** It never rejects. */
  readonly ended: Promise<Ending>;
  private readonly stop = new AbortController();
  /** While it is subscribed. */
  private client?: Client;
  private mayExist: boolean;
  private hasOpened: boolean;
  private isOver = false;
  private staysOpen = false;
  private size?: wire.TerminalSize;
  /** The input from `consumed` on, of which `sent` bytes went over this connection. */
  private readonly input = { bytes: Buffer.alloc(0), consumed: 0, sent: 0, hasEof: false };
  private readonly output = { received: undefined as number | undefined, acknowledged: 0, isWanted: true };
  private takeMore?: () => void;

  /** Without an `opening`, it goes on with the open channel `key`, from the output that was not acknowledged. */
  constructor(
    private readonly link: Link,
    private readonly opening: wire.Opening | undefined,
    readonly key = newKey(),
  ) {
    super();
    this.mayExist = this.hasOpened = !opening;
    const attach = (client: Client) => this.attach(client);
    const { signal } = this.stop;
    this.ended = (opening?.port ? link.persist(attach, signal) : outlast(link, attach, signal))
      .catch((error: unknown): Ending => (signal.aborted ? {} : { error: error as Error }))
      .finally(() => this.finish());
  }

  resize(terminal: wire.TerminalSize): void {
    this.size = terminal;
    this.client?.call("channel.resize", { channel: this.key, terminal }).catch(() => {});
  }

  /** Lets go of the channel, which then lingers for another client. */
  leave(): void {
    this.staysOpen = true;
    this.destroy();
  }

  override _read(): void {
    this.output.isWanted = true;
    this.acknowledge();
  }

  override _write(bytes: Buffer, _encoding: string, done: () => void): void {
    if (this.isOver) return done();
    this.input.bytes = Buffer.concat([this.input.bytes, bytes]);
    this.takeMore = done;
    this.send();
  }

  override _final(done: () => void): void {
    this.input.hasEof = true;
    this.send();
    // A stream whose two sides are done destroys itself, which would drop the input that is still on its way.
    void this.ended.then(() => done());
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.stop.abort();
    done(error);
  }

  private async attach(client: Client): Promise<Ending> {
    const params = { channel: this.key, open: this.mayExist ? undefined : this.opening, offset: this.output.received };
    this.mayExist = true;
    const subscribed = (): void => {
      [this.client, this.hasOpened, this.input.sent, this.output.acknowledged] = [client, true, 0, 0];
      if (this.size) this.resize(this.size);
      this.acknowledge();
      this.send();
    };
    try {
      return await readFeed(client, "channel.subscribe", params, this.stop.signal, (it) => this.hear(it), subscribed);
    } catch (error) {
      if (params.open || !isFailure(error, "not_found")) throw error;
      // A shell or a connection that carried nothing can be opened again, but a command must not run twice.
      if (this.hasOpened || this.opening?.program?.command?.length) {
        const hint = "the daemon has ended, or the link was down too long or came back to another login node";
        throw new Failure("not_found", `${this.link.host} no longer has this session`, { hint });
      }
      this.mayExist = false;
      return await this.attach(client);
    } finally {
      this.client = undefined;
    }
  }

  private hear(item: wire.ChannelItem): Ending | undefined {
    if (item.type === "end") return { ...item, error: item.error ? Failure.from(item.error) : undefined };
    if (item.type === "eof") this.push(null);
    if (item.type === "data") {
      this.output.received = item.next_offset;
      this.output.isWanted = this.push(Buffer.from(item.base64 ?? "", "base64"));
      this.acknowledge();
    }
    if (item.type === "consumed") {
      const { input } = this;
      const taken = item.offset - input.consumed;
      [input.bytes, input.sent] = [input.bytes.subarray(taken), Math.max(input.sent - taken, 0)];
      input.consumed = item.offset;
      this.send();
    }
    return undefined;
  }

  private acknowledge(): void {
    const { received = 0, acknowledged, isWanted } = this.output;
    if (!this.client || !isWanted || received - acknowledged < LEAST_ACK_BYTES) return;
    this.output.acknowledged = received;
    this.client.call("channel.ack", { channel: this.key, offset: received }).catch(() => {});
  }

  /** Sends what the window allows. A failure shows in the subscription. */
  private send(): void {
    const { client, input } = this;
    const write = (piece: Buffer, eof: boolean) => {
      const params = { channel: this.key, offset: input.consumed + input.sent, base64: piece.toString("base64"), eof };
      client?.call("channel.write", params).catch(() => {});
      input.sent += piece.length;
    };
    const most = Math.min(input.bytes.length, INPUT_WINDOW_BYTES);
    while (client && input.sent < most)
      write(input.bytes.subarray(input.sent, Math.min(input.sent + PIECE_BYTES, most)), false);
    if (input.hasEof && input.sent === input.bytes.length) write(Buffer.alloc(0), true);
    if (input.bytes.length < INPUT_WINDOW_BYTES) this.release();
  }

  private release(): void {
    const done = this.takeMore;
    this.takeMore = undefined;
    done?.();
  }

  private finish(): void {
    this.isOver = true;
    this.push(null);
    this.release();
    if (!this.staysOpen) this.link.insist("channel.close", { channel: this.key }).catch(() => {});
  }
}

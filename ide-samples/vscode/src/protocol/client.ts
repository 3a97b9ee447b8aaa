// JSON-RPC over a pair of streams, one message a line.

import type { Readable, Writable } from "node:stream";
import { Failure } from "./failure";
import type * as wire from "./generated";

export type Method = keyof wire.Methods;
export type Params<M extends Method> = wire.Methods[M]["params"];
export type Result<M extends Method> = wire.Methods[M]["result"];
export type Feed = { [M in Method]: wire.Methods[M] extends { item: unknown } ? M : never }[Method];
export type Item<M extends Feed> = wire.Methods[M]["item"];

interface Message {
  id?: number | null;
  method?: string;
  result?: unknown;
  error?: wire.Error;
  params?: { subscription?: number; result?: unknown; path?: string };
}

const HELLO = '{"jsonrpc":"2.0","method":"hello"';
const MAX_REQUEST_BYTES = 16 << 20;
const MAX_REPLY_BYTES = 256 << 20;

export class Client {
  /** Undefined if the stream ended first. */
  readonly hello: Promise<wire.Hello | undefined>;
  readonly closed: Promise<void>;
  private greet?: (hello?: wire.Hello) => void;
  private announceClose?: () => void;
  private features: wire.Feature[] = [];
  private stalled?: (path: string) => void;
  private lastId = 0;
  private partial: Buffer[] = [];
  private partialBytes = 0;
  private readonly pending = new Map<number, { resolve(result: unknown): void; reject(error: Failure): void }>();
  private readonly listeners = new Map<number, (item: unknown) => void>();

  constructor(
    private readonly input: Readable,
    private readonly output: Writable,
  ) {
    this.hello = new Promise((resolve) => (this.greet = resolve));
    this.closed = new Promise((resolve) => (this.announceClose = resolve));
    input.on("data", (bytes: Buffer) => this.read(bytes));
    input.on("close", () => this.close()).on("error", () => this.close());
    // The end of the input follows, after whatever the other side still had to say.
    output.on("error", () => {});
  }

  /** Whether the daemon has announced it. One that has not would refuse its methods and parameters. */
  has(feature: wire.Feature): boolean {
    return this.features.includes(feature);
  }

  /** `listener` hears of each path whose file system holds up a request, if the daemon can tell. */
  onStall(listener: (path: string) => void): void {
    this.stalled = listener;
    if (this.has("stall_notices")) this.call("session.configure", { stall_notices: true }).catch(() => {});
  }

  call<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    return this.request(method, params);
  }

  /** Resolves to a function that ends the subscription. */
  async subscribe<M extends Feed>(
    method: M,
    params: Params<M>,
    listener: (item: Item<M>) => void,
  ): Promise<() => void> {
    // The first item may be in the same read as the answer, before a promise could settle.
    const listen = (id: unknown) => this.listeners.set(id as number, listener as (item: unknown) => void);
    const subscription = (await this.request(method, params, listen)) as number;
    return () => {
      if (!this.listeners.delete(subscription)) return;
      this.request(method.replace(/\.\w+$/, ".unsubscribe"), { subscription }).catch(() => {});
    };
  }

  close(): void {
    this.greet?.();
    this.announceClose?.();
    this.announceClose = undefined;
    for (const request of this.pending.values()) request.reject(broken());
    this.pending.clear();
    this.listeners.clear();
    this.input.destroy();
    this.output.destroy();
  }

  private request(method: string, params: unknown, answered?: (result: unknown) => void): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (!this.announceClose) throw broken();
      const id = ++this.lastId;
      const line = JSON.stringify({ jsonrpc: "2.0", id, method, params }) + "\n";
      // The daemon's refusal of such a line could not name the request.
      if (Buffer.byteLength(line) > MAX_REQUEST_BYTES)
        throw new Failure("limit_exceeded", "the request is over 16 MiB");
      this.pending.set(id, {
        resolve(result) {
          answered?.(result);
          resolve(result);
        },
        reject,
      });
      // Half of a surrogate pair, which an editor's text can hold, is not JSON to the daemon.
      this.output.write(line.replace(/\\\\|\\ud[89a-f][0-9a-f]{2}/g, (found) => (found === "\\\\" ? found : "\ufffd")));
    });
  }

  /** Node's readline would also split at U+2028, which JSON leaves as it is. */
  private read(bytes: Buffer): void {
    let start = 0;
    for (let end; (end = bytes.indexOf("\n", start)) >= 0; start = end + 1) {
      const line = Buffer.concat([...this.partial, bytes.subarray(start, end)]).toString();
      [this.partial, this.partialBytes] = [[], 0];
      this.receive(line);
    }
    this.partial.push(bytes.subarray(start));
    this.partialBytes += bytes.length - start;
    if (this.partialBytes > MAX_REPLY_BYTES) this.close();
  }

  private receive(line: string): void {
    if (this.greet && !line.startsWith(HELLO)) return;
    let message: Message;
    try {
      message = (JSON.parse(line) as Message | null) ?? {};
    } catch {
      // A line was cut or written into, and a new connection resumes without a gap.
      return this.close();
    }
    if (this.greet) {
      const hello = message.params as wire.Hello | undefined;
      this.features = hello?.features ?? [];
      this.greet(hello);
      this.greet = undefined;
    } else if (typeof message.id === "number") {
      const request = this.pending.get(message.id);
      this.pending.delete(message.id);
      if (message.error) request?.reject(Failure.from(message.error));
      else request?.resolve(message.result);
    } else if (message.method === "stalled") {
      this.stalled?.(message.params?.path ?? "");
    } else if (message.params?.subscription !== undefined) {
      this.listeners.get(message.params.subscription)?.(message.params.result);
    }
  }
}

function broken(): Failure {
  return new Failure("connection", "the connection was lost");
}

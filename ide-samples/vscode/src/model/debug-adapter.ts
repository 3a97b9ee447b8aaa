// Carries the Debug Adapter Protocol to and from the daemon's adapter, across broken links, with nothing lost or doubled.

import type { Link } from "../link/link";
import type { Client } from "../protocol/client";
import { describe, isFailure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { newKey, outlast } from "./channel";
import { readFeed } from "./follow";

export type Request = {
  seq: number;
  type: "request";
  command: string;
  arguments?: Record<string, unknown>;
};

/** A response or an event. */
export interface Reply {
  seq: number;
  type: "response" | "event";
  event?: string;
  command?: string;
  request_seq?: number;
  success?: boolean;
  message?: string;
  body?: Record<string, unknown>;
}

export function event(name: string, body: Reply["body"] = {}): Reply {
  return { seq: 0, type: "event", event: name, body };
}

export function response({ seq, command }: Request, failure?: string): Reply {
  return { seq: 0, type: "response", request_seq: seq, command, success: failure === undefined, message: failure };
}

export function isLeaving({ command }: Request): boolean {
  return command === "disconnect" || command === "terminate";
}

export class RemoteAdapter {
  private readonly params: wire.Methods["dap.subscribe"]["params"];
  private readonly stop = new AbortController();
  /** The requests that have no response yet, by their `seq`. */
  private readonly unanswered = new Map<number, { message: Request; number: number }>();
  private lastNumber = 0;
  /** While it is subscribed. */
  private client?: Client;
  /** Why the adapter is gone. */
  private end?: string;

  constructor(
    link: Link,
    open: wire.DapOpening,
    private readonly receive: (reply: Reply) => void,
  ) {
    this.params = { adapter: newKey(), open };
    outlast(link, (client) => this.attach(client), this.stop.signal).then(
      () => this.finish("The debug session has ended."),
      (error: unknown) => this.stop.signal.aborted || this.fail(describe(error)),
    );
  }

  send(message: Request): void {
    if (this.end) return this.receive(response(message, isLeaving(message) ? undefined : this.end));
    const numbered = { message, number: ++this.lastNumber };
    this.unanswered.set(message.seq, numbered);
    this.transmit(numbered);
  }

  /** Leaves the session to another `attach`. A request to end it is still delivered when the link is back. */
  dispose(): void {
    if (![...this.unanswered.values()].some(({ message }) => isLeaving(message))) this.stop.abort();
  }

  private async attach(client: Client): Promise<true> {
    const subscribed = (): void => {
      [this.client, this.params.open] = [client, undefined];
      this.unanswered.forEach((numbered) => this.transmit(numbered));
    };
    const take = (item: wire.DapItem): true | undefined => {
      if (item.type !== "message") return item.type === "end" || undefined;
      const reply = item.message as Reply;
      this.params.after = reply.seq;
      this.unanswered.delete(reply.request_seq ?? NaN);
      this.receive(reply);
      return undefined;
    };
    try {
      return await readFeed(client, "dap.subscribe", this.params, this.stop.signal, take, subscribed);
    } finally {
      this.client = undefined;
    }
  }

  private transmit({ message, number }: { message: Request; number: number }): void {
    this.client?.call("dap.send", { adapter: this.params.adapter, message, number }).catch((error: unknown) => {
      if (isFailure(error, "connection") || !this.unanswered.delete(message.seq)) return;
      this.receive(response(message, describe(error)));
    });
  }

  private fail(cause: string): void {
    this.receive(event("output", { category: "important", output: `${cause}\n` }));
    this.finish(cause);
    this.receive(event("terminated"));
  }

  private finish(cause: string): void {
    this.end = cause;
    const left = [...this.unanswered.values()];
    this.unanswered.clear();
    for (const { message } of left) this.send(message);
  }
}

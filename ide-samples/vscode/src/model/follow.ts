// Follows a job and its output across broken connections.

import type { Link } from "../link/link";
import type { Client, Feed, Item, Params } from "../protocol/client";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { namedHeadings } from "./headings";
import { reference } from "./job-table";
import type { Screen } from "./screen";

export interface Wanted {
  /** The lines before the end at which to start. By default, all. */
  tail?: number;
  rank?: number;
  signal: AbortSignal;
}

/** Reads a subscription until `receive` returns something. Fails if the connection breaks or `signal` aborts. */
export async function readFeed<M extends Feed, T>(
  client: Client,
  method: M,
  params: Params<M>,
  signal: AbortSignal,
  receive: (item: Item<M>) => T | undefined,
  subscribed?: () => void,
): Promise<T> {
  signal.throwIfAborted();
  let settle: (outcome: { value: T } | "aborted" | "broken") => void = () => {};
  const outcome = new Promise<Parameters<typeof settle>[0]>((resolve) => (settle = resolve));
  const abort = (): void => settle("aborted");
  signal.addEventListener("abort", abort);
  void client.closed.then(() => settle("broken"));
  try {
    const unsubscribe = await client.subscribe(method, params, (item) => {
      const value = signal.aborted ? undefined : receive(item);
      if (value !== undefined) settle({ value });
    });
    subscribed?.();
    const ending = await outcome;
    unsubscribe();
    if (typeof ending === "object") return ending.value;
    signal.throwIfAborted();
    throw new Failure("connection", "the connection was lost");
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

export function textOf(chunk: { text?: string | null; base64?: string | null }): string {
  return chunk.text ?? Buffer.from(chunk.base64 ?? "", "base64").toString();
}

/** Prints both streams to their ends, and resolves to the job as it is then. */
export async function followOutput(link: Link, job: wire.Job, screen: Screen, wanted: Wanted): Promise<wire.Job> {
  const follow = async (stream: wire.Stream): Promise<wire.Job> => {
    let place: { generation: number; offset: number } | undefined;
    const end = await link.persist((client) => {
      const params = { ...reference(job), stream, rank: wanted.rank, ...(place ?? { tail: wanted.tail }) };
      return readFeed(client, "output.subscribe", params, wanted.signal, (item) => {
        if (item.type === "end") return item;
        if (item.type !== "chunk") return undefined;
        if (!place && item.offset > 0 && wanted.rank === undefined) screen.say(`… earlier ${stream} is in its file`);
        if (place && place.generation !== item.generation) screen.say(`The job's ${stream} was truncated.`);
        place = { generation: item.generation, offset: item.next_offset };
        screen.print(stream, textOf(item));
        return undefined;
      });
    }, wanted.signal);
    if (end.error) screen.say(end.error.message, "warning");
    const overwritten = end.job.diagnostics?.find(({ code }) => code === "output_overwritten");
    if (overwritten) screen.say(overwritten.message, "warning");
    return end.job;
  };
  const [ended] = await Promise.all([follow("stdout"), follow("stderr")]);
  return ended;
}

/** Prints a file of the job's until the job ends. */
export async function followFile(
  link: Link,
  job: wire.Job,
  path: string,
  screen: Screen,
  wanted: Wanted,
  stream: wire.Stream = "stdout",
): Promise<void> {
  let place: { generation: number; offset: number } | undefined;
  const named = namedHeadings(job);
  const end = await link.persist((client) => {
    const params = { ...reference(job), path, ...(place ?? { tail: wanted.tail }) };
    return readFeed(client, "fs.subscribe", params, wanted.signal, (item) => {
      if (item.type !== "chunk") return item.type === "end" ? item : undefined;
      place = { generation: item.generation, offset: item.next_offset };
      screen.print(stream, named(textOf(item)));
      return undefined;
    });
  }, wanted.signal);
  screen.print(stream, named());
  if (end.error) screen.say(end.error.message, "warning");
}

/** The files that an array's elements move their output to as they end. */
export function sharedFiles(job: wire.Job): [wire.Stream, string][] {
  if (!job.array || job.kind !== "command") return [];
  const streams: wire.Stream[] = job.stdout === job.stderr ? ["stdout"] : ["stdout", "stderr"];
  return streams.flatMap((stream): [wire.Stream, string][] => {
    const path = job[stream];
    return path && !/\{(index|id)\}|^\/dev\/null$/.test(path) ? [[stream, path]] : [];
  });
}

export function hasOutput(job: wire.Job): boolean {
  return !job.array || sharedFiles(job).length > 0;
}

/** Tells `changed` of each change until the job is final. */
export function followState(
  link: Link,
  job: wire.Job,
  signal: AbortSignal,
  changed: (job: wire.Job) => void,
): Promise<wire.Job> {
  return link.persist(
    (client) =>
      readFeed(client, "events.subscribe", reference(job), signal, (event) => {
        const now = event.type === "job" ? event.job : event.type === "snapshot" ? event.jobs[0] : undefined;
        if (now && !now.final) changed(now);
        return now?.final ? now : undefined;
      }),
    signal,
  );
}

// Makes a job's output fit for a terminal: colours stay, other control sequences go, and a flood is thinned.

/* eslint-disable no-control-regex */

import type * as wire from "../protocol/generated";

/** At most this many characters reach the terminal in a tick, which it can draw in time. */
export const TICK_CHARACTERS = 256 * 1024;
const TICK_MS = 100;
const LONGEST_SEQUENCE = 512;
const RESET = "\x1b[0m";
const STDERR_MARK = "\x1b[31m▌\x1b[0m ";
const TOKEN = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-~]|\p{Cc}|\P{Cc}+/gu;
const UNFINISHED = /\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)$/;
const COLOUR = /^\x1b\[[\d;:]{0,64}m$/;
const MOST_COLOURS = 16;

const STYLES = { note: "\x1b[90m", good: "\x1b[32m", warning: "\x1b[33m", error: "\x1b[31m" };
export type Tone = keyof typeof STYLES;

export class Screen {
  private readonly streams = {
    stdout: { held: "", colours: [] as string[] },
    stderr: { held: "", colours: [] as string[] },
  };
  /** Whose line the cursor is in, and whether the next text starts that line again. */
  private line?: { stream: wire.Stream; returned: boolean };
  private waiting = "";
  private skipped = 0;
  private timer?: NodeJS.Timeout;

  constructor(private readonly write: (text: string) => void) {}

  print(stream: wire.Stream, text: string): void {
    const state = this.streams[stream];
    const whole = state.held + text;
    // A sequence may be split between chunks.
    state.held = UNFINISHED.exec(whole.slice(-LONGEST_SEQUENCE))?.[0] ?? "";
    let shown = "";
    for (const [token] of whole.slice(0, whole.length - state.held.length).matchAll(TOKEN)) {
      if (COLOUR.test(token)) {
        const kept = /^\x1b\[0*[;m]/.test(token) ? [] : state.colours.slice(-MOST_COLOURS);
        state.colours = [...kept, token];
        if (this.line?.stream === stream) shown += token;
      } else if (token === "\r") {
        if (this.line?.stream === stream) this.line.returned = true;
      } else if (token === "\n") {
        shown += (this.line?.stream === stream ? "" : this.enter(stream)) + this.endLine();
      } else if (token === "\t" || !/^\p{Cc}/u.test(token)) {
        shown += this.enter(stream) + token;
      }
    }
    this.queue(shown);
  }

  /** Lines of our own, which may quote the cluster. */
  say(text: string, tone: Tone = "note"): void {
    const lines = text.split(/\r?\n/).map((line) => line.replace(/\p{Cc}/gu, " "));
    this.queue(this.endLine() + STYLES[tone] + lines.join("\r\n") + RESET + "\r\n");
  }

  flush(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.thin(TICK_CHARACTERS);
    const gap = `${RESET}\r\n${STYLES.note}… output came too fast to show it all; the job's file is complete${RESET}\r\n`;
    if (this.waiting || this.skipped) this.write((this.skipped ? gap : "") + this.waiting);
    [this.waiting, this.skipped] = ["", 0];
  }

  private enter(stream: wire.Stream): string {
    const continued = this.line?.stream === stream;
    if (continued && !this.line?.returned) return "";
    const start = continued ? `${RESET}\r\x1b[K` : this.endLine();
    this.line = { stream, returned: false };
    return start + (stream === "stderr" ? STDERR_MARK : "") + this.streams[stream].colours.join("");
  }

  private endLine(): string {
    if (!this.line) return "";
    const coloured = this.streams[this.line.stream].colours.length > 0;
    this.line = undefined;
    return coloured ? `${RESET}\r\n` : "\r\n";
  }

  private queue(text: string): void {
    this.waiting += text;
    this.thin(2 * TICK_CHARACTERS);
    this.timer ??= setTimeout(() => this.flush(), TICK_MS);
  }

  /** Keeps the newest text, from the start of a line if it has one. */
  private thin(limit: number): void {
    if (this.waiting.length <= limit) return;
    const from = this.waiting.length - TICK_CHARACTERS;
    const start = this.waiting.indexOf("\n", from) + 1;
    const cut = start > 0 && start < this.waiting.length ? start : from;
    this.skipped += cut;
    this.waiting = this.waiting.slice(cut);
  }
}

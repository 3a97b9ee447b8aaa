// Terminals that show a run, a job's output or a file. Closing one never ends a job.

import * as vscode from "vscode";
import type { Host } from "../model/host";
import { inert } from "../model/inert";
import { identity } from "../model/job-table";
import { watch } from "../model/run";
import { Screen } from "../model/screen";
import { label } from "../model/wording";
import { describe, Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { setting } from "./messages";

const CTRL_C = "\x03";
/** The terminals that follow something, or showed it to its end. */
const showing = new Map<string, Pane>();

export class Pane implements vscode.Pseudoterminal {
  private readonly written = new vscode.EventEmitter<string>();
  private readonly ended = new vscode.EventEmitter<number>();
  private readonly renamed = new vscode.EventEmitter<string>();
  private readonly stop = new AbortController();
  readonly onDidWrite = this.written.event;
  readonly onDidClose = this.ended.event;
  readonly onDidChangeName = this.renamed.event;
  readonly screen = new Screen((text) => this.written.fire(text));
  readonly signal = this.stop.signal;
  /** Absent for a task, whose terminal is the editor's and is told how the work ended. */
  terminal?: vscode.Terminal;
  finished = false;
  failed = false;
  closed = false;
  private subject?: string;

  /** `work` resolves to an exit code. */
  constructor(private readonly work: (pane: Pane) => Promise<number | void>) {}

  open(): void {
    void this.work(this)
      .catch((error: unknown) => this.fail(error))
      .then((code) => {
        this.screen.flush();
        this.finished = true;
        if (!this.terminal) this.ended.fire(code ?? 0);
      });
  }

  close(): void {
    this.closed = true;
    this.stop.abort();
    this.release();
  }

  handleInput(keys: string): void {
    if (keys === CTRL_C) this.interrupt();
  }

  interrupt(): void {
    this.stop.abort();
  }

  /** Whether it is still on its way to a job. */
  get starting(): boolean {
    return !this.finished && !this.signal.aborted && !this.subject;
  }

  /** From now on, this is the terminal to show for `job`. */
  claim(host: Host, job: wire.Job, rank?: number): void {
    if (!this.terminal) return;
    showing.set((this.subject = subjectOf(host, job, rank)), this);
    this.renamed.fire(inert(label(job) + (rank === undefined ? "" : ` rank ${rank}`)));
  }

  private release(): void {
    if (this.subject && showing.get(this.subject) === this) showing.delete(this.subject);
  }

  private fail(error: unknown): number {
    this.failed = true;
    this.release();
    if (this.signal.aborted) {
      this.screen.say("Stopped. A job that was submitted goes on; cancel it in the Jobs view.");
      return 130;
    }
    const words = error instanceof Failure ? error.data.scheduler_output : undefined;
    this.screen.say(describe(error), "error");
    if (words && !describe(error).includes(words.trim())) this.screen.say(words);
    return 1;
  }
}

function subjectOf(host: Host, job: wire.Job, rank?: number): string {
  return `${host.name} ${identity(job)} ${rank}`;
}

/** Finished terminals beyond these are closed, the oldest first. */
const KEPT_FINISHED = 4;

export function inTerminal(name: string, work: (pane: Pane) => Promise<number | void>): Pane {
  const finished = vscode.window.terminals.filter(
    ({ creationOptions: options }) => "pty" in options && options.pty instanceof Pane && options.pty.finished,
  );
  for (const terminal of finished.slice(0, -KEPT_FINISHED)) terminal.dispose();
  const pty = new Pane(work);
  pty.terminal = vscode.window.createTerminal({ name: inert(name), pty, iconPath: new vscode.ThemeIcon("server") });
  pty.terminal.show(true);
  return pty;
}

export function showOutput(host: Host, job: wire.Job, rank?: number): void {
  const shown = showing.get(subjectOf(host, job, rank))?.terminal;
  if (shown) return shown.show(true);
  const name = label(job) + (rank === undefined ? "" : ` rank ${rank}`);
  const pane = inTerminal(name, async ({ screen, signal }) => {
    await watch(host, job, screen, { tail: setting<number>("outputLines"), rank, signal });
  });
  pane.claim(host, job, rank);
}

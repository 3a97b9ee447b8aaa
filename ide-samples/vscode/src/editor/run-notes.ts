// Notes of the runs that are not through, from which a later window or connection takes them up.

import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Project } from "../project/project";
import { isFailure } from "../protocol/failure";
import type { Pane } from "./terminals";

/** A key of the workspace's storage. A new format gets a new key. */
const STORED = "runs.v1";

export interface RunNote {
  id: string;
  host: string;
  cluster: string;
  name: string;
  /** The spec or script on this machine. */
  file?: string;
  /** The job's, from just before its submit. */
  key?: string;
  /** Where its results go, if it has any. */
  project?: Project;
}

let storage: vscode.Memento | undefined;
/** The notes of the runs that this window is seeing to, by their ids. */
const live = new Set<string>();

export function keepNotesIn(workspaceState: vscode.Memento): void {
  storage = workspaceState;
}

function all(): RunNote[] {
  return storage?.get<RunNote[]>(STORED) ?? [];
}

function store(id: string, note?: RunNote): void {
  void storage?.update(STORED, [...all().filter((other) => other.id !== id), ...(note ? [note] : [])]);
}

/** The notes of a host's runs that nothing is seeing to. They are now the caller's, to `drop`, `leave` or work on. */
export function claimNotes(host: string): RunNote[] {
  const notes = all().filter((note) => note.host === host && !live.has(note.id));
  for (const { id } of notes) live.add(id);
  return notes;
}

export function leave({ id }: RunNote): void {
  live.delete(id);
}

export function drop(note: RunNote): void {
  leave(note);
  store(note.id);
}

/** Keeps a note while `work` runs, and after it if the window or the connection was what ended it. */
export async function withNote<T>(
  pane: Pane,
  about: Omit<RunNote, "id"> & { id?: string },
  work: (sending: (key: string) => void) => Promise<T>,
): Promise<T> {
  let note = { id: randomUUID(), ...about };
  live.add(note.id);
  store(note.id, note);
  const closing = vscode.window.onDidCloseTerminal((terminal) => {
    if (terminal !== pane.terminal) return;
    closing.dispose();
    if (terminal.exitStatus?.reason !== vscode.TerminalExitReason.Shutdown) drop(note);
  });
  const finish = (end: (note: RunNote) => void): void => {
    closing.dispose();
    end(note);
  };
  try {
    const result = await work((key) => store(note.id, (note = { ...note, key })));
    finish(drop);
    return result;
  } catch (error) {
    // Only the listener can tell who has closed a terminal.
    if (pane.closed && pane.terminal) throw error;
    const goesOn = note.key !== undefined && isFailure(error, "connection");
    if (goesOn) pane.screen.say(`This run goes on when you connect to ${note.host} again.`, "warning");
    finish(goesOn ? leave : drop);
    throw error;
  }
}

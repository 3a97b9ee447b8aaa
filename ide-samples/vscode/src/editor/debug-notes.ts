// Notes of the debug sessions that are open, from which the next window offers to return to them.

import * as vscode from "vscode";
import type { Host } from "../model/host";
import { inert } from "../model/inert";
import { label } from "../model/wording";
import type { Hosts } from "./hosts";

/** A key of the workspace's storage. A new format gets a new key. */
const STORED = "debugging.v1";

interface Note {
  host: string;
  cluster: string;
  job: string;
}

export class DebugNotes {
  private readonly notes: Set<Note>;

  constructor(
    hosts: Hosts,
    private readonly state: vscode.Memento,
  ) {
    this.notes = new Set(state.get<Note[]>(STORED));
    const earlier = new Set(this.notes);
    hosts.on("connected", (host) => {
      for (const note of earlier) {
        if (note.host !== host.name || !earlier.delete(note)) continue;
        this.drop(note);
        // The job may be long forgotten.
        offerReturn(host, note).catch(() => {});
      }
    });
  }

  /** Gives the function that drops it. */
  add(note: Note): () => void {
    void this.state.update(STORED, [...this.notes.add(note)]);
    return () => this.drop(note);
  }

  private drop(note: Note): void {
    if (this.notes.delete(note)) void this.state.update(STORED, [...this.notes]);
  }
}

/** It asks, since attaching would stop the ranks of a job whose session has been quit meanwhile. */
async function offerReturn(host: Host, { cluster, job: name }: Note): Promise<void> {
  const job = await host.link.insist("job.status", { cluster, job: name });
  if (job.final) return;
  const text = inert(`Job ${label(job)} was being debugged when the window closed.`);
  if (await vscode.window.showInformationMessage(text, "Attach Debugger"))
    await vscode.commands.executeCommand("rmproxy.attach", { host, job });
}

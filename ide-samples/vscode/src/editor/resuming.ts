// Takes up the runs that a reload or a lost login has interrupted: their output is followed, and their results are fetched.

import * as vscode from "vscode";
import type { Host } from "../model/host";
import { inert } from "../model/inert";
import { label } from "../model/wording";
import { isFailure } from "../protocol/failure";
import type { Hosts } from "./hosts";
import { report, setting } from "./messages";
import { claimNotes, drop, keepNotesIn, leave, withNote, type RunNote } from "./run-notes";
import { seeThrough } from "./running";
import { inTerminal } from "./terminals";

export function resumeRuns(hosts: Hosts, workspaceState: vscode.Memento): void {
  keepNotesIn(workspaceState);
  hosts.on("connected", (host) => {
    for (const note of claimNotes(host.name)) resume(host, note).catch(report);
  });
}

async function resume(host: Host, note: RunNote): Promise<void> {
  const { cluster, key, project } = note;
  if (!key) return offerAgain(note);
  try {
    const job = await host.link.insist("job.status", { cluster, job: key });
    inTerminal(label(job), (pane) =>
      withNote(pane, note, () => {
        pane.screen.say(`Going on with the run of ${label(job)}`);
        return seeThrough(host, job, pane, { project, tail: setting<number>("outputLines") });
      }),
    );
  } catch (error) {
    if (isFailure(error, "unknown_job")) return offerAgain(note);
    leave(note);
    if (!isFailure(error, "connection")) throw error;
  }
}

async function offerAgain(note: RunNote): Promise<void> {
  drop(note);
  const text = inert(`The run of ${note.name} was interrupted, and ${note.host} has no job of it.`);
  const again = await vscode.window.showWarningMessage(text, ...(note.file ? ["Run Again"] : []));
  if (again && note.file) await vscode.commands.executeCommand("rmproxy.submit", vscode.Uri.file(note.file));
}

// A job again: with the code that it had, or with today's.

import { relative, sep } from "node:path";
import * as vscode from "vscode";
import type { Host } from "../model/host";
import { inert } from "../model/inert";
import { reference } from "../model/job-table";
import { latestRun, provenance, unusedChanges, type Provenance } from "../model/latest";
import { someOf } from "../model/transfers";
import { label, resubmission } from "../model/wording";
import type * as wire from "../protocol/generated";
import type { Hosts } from "./hosts";
import { busy, report } from "./messages";
import { currentFolder, documentAt, projectAt, runOf, submit } from "./running";

type Again = Pick<wire.Methods["job.resubmit"]["params"], "changes" | "failed_only" | "force">;

const TODAYS = "Run Today's Code";

/** Finds the job's project among those that are open. */
export async function provenanceOf(host: Host, job: wire.Job): Promise<Provenance> {
  const folders = vscode.workspace.workspaceFolders?.map(({ uri }) => uri.fsPath) ?? [];
  const candidates = [...new Set([await currentFolder(), ...folders])];
  // A project file with a mistake says so when it is run.
  const projects = await Promise.all(candidates.map((folder) => projectAt(folder).catch(() => undefined)));
  const open = projects.filter((project) => project !== undefined);
  return provenance(host, job, open, folders);
}

export async function resubmitLatest(hosts: Hosts, host: Host, job: wire.Job, again: Again): Promise<void> {
  const read = async (path: string) =>
    runOf(hosts, await documentAt(vscode.Uri.file(path)), { host: host.name, cluster: job.cluster });
  const run = await latestRun(await provenanceOf(host, job), read);
  submit({ ...run, repeats: run.repeats && { ...run.repeats, ...again } });
}

/** If the files here differ from those that would run, the user chooses in a notification, unless `asks` is false. */
export async function resubmitOrLatest(hosts: Hosts, host: Host, job: wire.Job, again: Again, asks = true) {
  await host.ready();
  const asItWas = async (): Promise<void> => {
    const next = await host.resubmit({ ...reference(job), ...again });
    void vscode.window.showInformationMessage(inert(resubmission(job, next)));
  };
  const compares = asks && (await host.link.has("records"));
  const changed = compares ? await busy(`Comparing with ${label(job)}`, () => changesSince(host, job)) : [];
  if (changed.length === 0) return asItWas();
  const question = `Which code should ${label(job)} run again? You have changed ${someOf(changed)}.`;
  const earlier = job.frozen ? "Run the Job's Code" : "Run What Is on the Cluster";
  void vscode.window.showWarningMessage(inert(question), TODAYS, earlier).then((choice) => {
    if (choice === earlier) asItWas().catch(report);
    if (choice === TODAYS) resubmitLatest(hosts, host, job, again).catch(report);
  });
}

async function changesSince(host: Host, job: wire.Job): Promise<string[]> {
  const from = await provenanceOf(host, job);
  const root = from.project?.root;
  const unsaved = vscode.workspace.textDocuments.flatMap(({ isDirty, fileName }) =>
    root && isDirty && fileName.startsWith(root + sep) ? [relative(root, fileName).replaceAll(sep, "/")] : [],
  );
  return [...new Set([...(await unusedChanges(from)), ...unsaved])];
}

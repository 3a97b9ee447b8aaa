// Commands that act on jobs: on the rows that they were called from, or else on those that the user picks.

import * as vscode from "vscode";
import type { Host } from "../model/host";
import { inert } from "../model/inert";
import type { JobTree } from "../model/job-tree";
import { label, status } from "../model/wording";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Hosts } from "./hosts";
import { answered, command } from "./messages";

export interface Chosen {
  host: Host;
  job: wire.Job;
}

type Test = (chosen: Chosen) => boolean;
/** A row's id, or the job itself where other code calls the command. */
type Subject = string | Chosen;

/** Whether a command can go inside the job. An array has no nodes of its own. */
export function canEnter({ job }: Chosen): boolean {
  return job.state === "running" && !job.array;
}

/** The editor passes undefined for a row that has moved, or is being drawn again, when its menu's entry is chosen. */
function lead(given: unknown[]): string {
  return given.length > 0 ? "The list has just changed. " : "";
}

export function jobPicker(hosts: Hosts, tree: JobTree) {
  function itemsFor(fits: Test) {
    const all = hosts.all().flatMap((host) => host.jobs.all().map((job) => ({ host, job })));
    const items = all.filter(fits).map((chosen) => ({
      ...chosen,
      label: inert(label(chosen.job)),
      description: inert(`${status(chosen.job, Date.now())} · ${chosen.host.name}`),
    }));
    if (items.length === 0) throw new Failure("unknown_job", "there is no job that allows this now");
    return items;
  }

  function jobsOf(subjects: Subject[]): Chosen[] {
    const rows = subjects.map((subject) => (typeof subject === "string" ? tree.row(subject) : subject));
    return rows.flatMap((row) => (row?.job ? [{ host: row.host, job: row.job }] : []));
  }

  const ask = (fits: Test, placeHolder = "Which job?"): Promise<Chosen> =>
    answered(vscode.window.showQuickPick(itemsFor(fits), { placeHolder, matchOnDescription: true }));

  const one = (name: string, fits: Test, act: (chosen: Chosen) => unknown) =>
    command(name, async (...args: [Subject?]) => {
      const [subject] = args;
      const [given] = jobsOf(subject ? [subject] : []);
      await act(given ?? (await ask(fits, `${lead(args)}Which job?`)));
    });

  const many = (name: string, fits: Test, act: (chosen: Chosen[]) => unknown) =>
    command(name, async (...args: [Subject?, string[]?]) => {
      const [subject, selection] = args;
      const options = {
        placeHolder: `${lead(args)}Which jobs to ${name}?`,
        matchOnDescription: true,
        canPickMany: true as const,
      };
      const chosen = subject
        ? jobsOf(selection ?? [subject]).filter(fits)
        : await answered(vscode.window.showQuickPick(itemsFor(fits), options));
      if (chosen.length > 0) await act(chosen);
    });

  return { ask, one, many };
}

// What can be done to jobs, from the view's menus or the command palette.

import * as vscode from "vscode";
import { hasOutput } from "../model/follow";
import { inert } from "../model/inert";
import { canResubmit, VERBS } from "../model/job-rows";
import { reference } from "../model/job-table";
import type { JobTree } from "../model/job-tree";
import { label, plural } from "../model/wording";
import { describe, Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { showExplanation } from "./explain-page";
import { browse } from "./files";
import type { Hosts } from "./hosts";
import { jobPicker, type Chosen } from "./job-picker";
import { answered, busy, command, confirm } from "./messages";
import { resubmitLatest, resubmitOrLatest } from "./resubmitting";
import { fetchInTerminal } from "./running";
import { showOutput } from "./terminals";

/** Requests in flight for one command, well below the daemon's limit. */
const AT_ONCE = 8;
/** A little longer than the systems allow between the two clicks of a double click. */
const SECOND_CLICK_MS = 600;
const SIGNALS = ["USR1", "USR2", "TERM", "INT", "HUP", "KILL"];

export function jobCommands(hosts: Hosts, tree: JobTree, home: vscode.Uri): vscode.Disposable[] {
  const { one, many } = jobPicker(hosts, tree);
  let resubmittedAt = 0;
  return [
    ...VERBS.map((verb) =>
      many(
        verb,
        ({ host, job }) => host.allows(job, verb),
        (chosen) => control(verb, chosen),
      ),
    ),
    many(
      "resubmit",
      ({ job }) => canResubmit(job),
      async (chosen) => {
        // The first click moves the list, so the second one can land on another job's button.
        if (Date.now() - resubmittedAt < SECOND_CLICK_MS) return;
        resubmittedAt = Date.now();
        await each("resubmit", chosen, async ({ host, job }) => {
          const failed_only = await askFailedOnly(job);
          if (failed_only !== undefined) await resubmitOrLatest(hosts, host, job, { failed_only }, chosen.length === 1);
        });
      },
    ),
    one(
      "resubmitLatest",
      ({ job }) => canResubmit(job),
      async ({ host, job }) => {
        const failedOnly = await askFailedOnly(job);
        if (failedOnly !== undefined) await resubmitLatest(hosts, host, job, { failed_only: failedOnly });
      },
    ),
    many(
      "copyId",
      () => true,
      (chosen) => vscode.env.clipboard.writeText(chosen.map(({ job }) => job.id ?? job.key).join(" ")),
    ),
    many(
      "explain",
      () => true,
      (chosen) => showExplanation(hosts, home, chosen),
    ),
    one(
      "showOutput",
      ({ job }) => hasOutput(job),
      ({ host, job }) => showOutput(host, job),
    ),
    one(
      "showRank",
      ({ job }) => !job.array,
      async ({ host, job }) => showOutput(host, job, await askRank()),
    ),
    one(
      "openFile",
      () => true,
      ({ host, job }) => browse(host, job),
    ),
    one(
      "fetch",
      ({ job }) => Boolean(job.key),
      ({ host, job }) => fetchInTerminal(host, job),
    ),
    command("cancelAll", async (id: string) => {
      const host = tree.row(id)?.host;
      const chosen = host
        ? tree
            .listed(host)
            .filter((job) => host.allows(job, "cancel"))
            .map((job) => ({ host, job }))
        : [];
      if (chosen.length === 0) throw new Failure("unknown_job", "there is no job to cancel");
      await control("cancel", chosen);
    }),
  ];
}

async function askRank(): Promise<number> {
  const prompt = "The rank, from 0. The job needs labels: true in its spec.";
  const validateInput = (text: string) => (/^\s*\d{1,9}\s*$/.test(text) ? undefined : "Give a number, such as 0.");
  return Number(await answered(vscode.window.showInputBox({ prompt, validateInput })));
}

async function askSignal(): Promise<string> {
  const picked = await answered(
    vscode.window.showQuickPick([...SIGNALS, "Another…"], { placeHolder: "Which signal?" }),
  );
  return SIGNALS.includes(picked)
    ? picked
    : answered(vscode.window.showInputBox({ prompt: "A signal's name or number" }));
}

async function control(verb: wire.Verb, chosen: Chosen[]): Promise<void> {
  const names = chosen.map(({ job }) => label(job));
  const count = plural(names.length, "job");
  if (verb === "signal") {
    const signal = await askSignal();
    // Any of them ends a program that does not expect it.
    if (!(await confirm(`Send ${signal} to ${count}?`, names, "Send", "Don't Send"))) return;
    return each(verb, chosen, ({ host, job }) => host.link.call("job.signal", { ...reference(job), signal }));
  }
  if (verb === "cancel" || verb === "requeue") {
    const [action, jobs] = [verb === "cancel" ? "Cancel" : "Requeue", names.length === 1 ? "Job" : "Jobs"];
    if (!(await confirm(`${action} ${count}?`, names, `${action} ${jobs}`, `Keep ${jobs}`))) return;
  }
  await each(verb, chosen, ({ host, job }) => host.control(verb, job));
}

/** One job's failure does not stop the others, and all failures make one message. */
async function each(verb: string, chosen: Chosen[], act: (chosen: Chosen) => Promise<unknown>): Promise<void> {
  const failures: string[] = [];
  const queue = chosen.values();
  const work = async (): Promise<void> => {
    for (const next of queue) await act(next).catch((error) => failures.push(`${label(next.job)}: ${describe(error)}`));
  };
  await busy(`rmproxy: ${verb}`, () => Promise.all(Array.from({ length: AT_ONCE }, work)));
  const count = chosen.length > 1 ? `${failures.length} of ${chosen.length} jobs, such as ` : "";
  if (failures.length > 0) throw new Error(`Cannot ${verb} ${count}${failures[0]}`);
}

/** Whether to repeat only an array's elements that did not complete. Undefined if the user declines to choose. */
async function askFailedOnly(job: wire.Job): Promise<boolean | undefined> {
  const completed = job.array?.counts.completed;
  const partly = completed && job.state !== "completed";
  const [failed, all] = ["Those That Did Not Complete", "All"];
  const question = inert(`Which elements of ${label(job)} should run again?`);
  const choice = partly ? await vscode.window.showInformationMessage(question, { modal: true }, failed, all) : all;
  return choice ? choice === failed : undefined;
}

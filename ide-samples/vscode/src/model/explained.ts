// An explanation as its page shows it.

import { stripVTControlCharacters } from "node:util";
import { sentence } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Explained } from "../webview/messages";
import { reference } from "./job-table";

/** `offer` gives an action its button's id, or undefined if the action cannot be taken. */
export function explained(found: wire.Explanation, offer: (action: wire.Action) => number | undefined): Explained {
  const { job, summary, details, log } = found;
  const steps = (found.next_steps ?? stepsOfOlderDaemon(found)).map(({ text, actions }) => ({
    text: sentence(capital(text)),
    buttons: actions.flatMap((action) => {
      const id = offer(action);
      return id === undefined ? [] : [{ id, title: action.title }];
    }),
  }));
  const title = log?.stream === "stdout" ? "The end of its output" : "The end of its errors";
  return {
    summary: capital(summary),
    tone: job.state === "completed" ? "good" : job.final && job.state !== "cancelled" ? "error" : "",
    steps,
    details: details.map(capital),
    log: log ? { title, lines: log.lines.map((line) => stripVTControlCharacters(line)) } : undefined,
  };
}

/** A name such as `n1` or `gmx_mpi` stays as it is. */
function capital(text: string): string {
  return text.replace(/^[a-z](?=[a-z]*[ ,:;]|[a-z]*$)/, (first) => first.toUpperCase());
}

/** It gives command lines, and the changes of the first. */
function stepsOfOlderDaemon({ advice, suggested, job }: wire.Explanation): wire.NextStep[] {
  const action = { kind: "resubmit" as const, title: "Resubmit So", job: reference(job).job, changes: suggested };
  const failed_only = Boolean(job.array) && job.state !== "completed";
  return advice.map((text, at) => ({ text, actions: at === 0 && suggested ? [{ ...action, failed_only }] : [] }));
}

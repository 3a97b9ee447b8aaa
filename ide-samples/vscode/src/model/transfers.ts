// A sync and a fetch as the user sees them: what is said, and what is asked about conflicts.

import { fetchOutputs } from "../project/fetch";
import { reopenProject, type Project } from "../project/project";
import { sync } from "../project/sync";
import type { Client } from "../protocol/client";
import { describe, Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { Conflicts, type Transfer } from "./conflicts";
import type { Host } from "./host";
import type { Operator } from "./operator";
import { reserved } from "./reservation";
import type { Screen } from "./screen";
import { plural } from "./wording";

const MOST_LISTED = 20;
const MOST_NAMED = 5;

interface Steps<T> {
  /** Folders to make on the host also if they are ignored. */
  needed?: (project: Project) => string[];
  overrule?: wire.Overruled[];
  /** Hears of the paths that were in conflict, which the user may have replaced or edited. */
  settled?: (paths: string[]) => Promise<void>;
  /** What follows the sync, while a frozen project's folder is still reserved. */
  next: (project: Project, plan: wire.SyncPlan) => Promise<T>;
}

/** Syncs the project as its file has it now. While the user settles conflicts, the folder is free for other runs. */
export async function syncAnd<T>(host: Host, opened: Project, operator: Operator, steps: Steps<T>): Promise<T> {
  for (let overrule = steps.overrule ?? []; ;) {
    const project = await reopenProject(opened);
    const { plan, done } = await reserved(host, project, operator, async (held) => {
      const plan = await syncOnce(host, held, operator, steps.needed?.(project) ?? [], overrule);
      return { plan, done: plan.conflicts.length === 0 && { value: await steps.next(held, plan) } };
    });
    if (done) return done.value;
    operator.screen.say(`In conflict:${list(reasons(plan.conflicts))}`, "warning");
    const settled = await settle({ host, project, plan }, plan.conflicts, operator);
    if (!settled) throw new Failure("file_changed", `the sync has conflicts, and changed nothing on ${host.name}`);
    await steps.settled?.(plan.conflicts.map(({ path }) => path));
    overrule = [...new Map([...overrule, ...settled.overruled].map((file) => [file.path, file])).values()];
  }
}

/** A sync by itself, after which either side can also be kept of the files that changed only on the cluster. */
export async function syncProject(host: Host, project: Project, operator: Operator, reviews = false): Promise<void> {
  const next = (held: Project, plan: wire.SyncPlan) => Promise.resolve({ host, project: held, plan });
  const transfer = await syncAnd(host, project, operator, { next });
  const kept = reviews ? (transfer.plan.kept_files ?? []) : [];
  const overrule = kept.length > 0 ? (await settle(transfer, kept, operator))?.overruled : undefined;
  if (overrule?.length) await syncAnd(host, project, operator, { next, overrule });
}

async function syncOnce(
  host: Host,
  project: Project,
  { screen, signal }: Operator,
  needed: string[],
  overrule: wire.Overruled[],
): Promise<wire.SyncPlan> {
  screen.say(`Syncing with ${host.name}:${project.wire.remote}`);
  let [sent, deleted] = [0, 0];
  const finished = (done: wire.Synced): void => {
    [sent, deleted] = [sent + done.sent, deleted + done.deleted];
    mentionCopies(screen, `${host.name}:${done.copies}`, done.replaced ?? []);
  };
  const request = { project, needed, overrule, signal, finished };
  const { plan, localOnly } = await transfer(host, signal, (client) => sync(client, request));
  const counts = `Sent ${plural(sent, "file")}${deleted ? `, deleted ${deleted}` : ""}`;
  if (plan.conflicts.length === 0) {
    mentionLocalOnly(screen, localOnly);
    warn(screen, plan.diagnostics);
    mentionKept(screen, `${host.name} keeps its own`, plan, "changed only on the cluster");
    screen.say(sent || deleted ? counts : "Nothing to send");
  } else if (sent || deleted) {
    screen.say(counts);
  }
  return plan;
}

/** Fetches all that it can, or `only` one result, and then fails if a file did not arrive. */
export async function fetchJob(
  host: Host,
  job: wire.Job,
  project: Project,
  operator: Operator,
  only?: string,
): Promise<wire.FetchPlan> {
  const { screen, signal } = operator;
  for (let isFirst = true; ; isFirst = false) {
    const fetched = new Set<string>();
    const request = { project, job, only, signal, arrived: (path: string) => fetched.add(path) };
    const { plan, failures } = await transfer(host, signal, (client) => fetchOutputs(client, request)).finally(() => {
      if (fetched.size > 0) screen.say(`Fetched ${someOf([...fetched])}`);
    });
    if (isFirst) warn(screen, plan.diagnostics);
    const isIdle = fetched.size + failures.length + plan.conflicts.length === 0;
    if (isIdle) screen.say(isFirst ? "There is nothing new to fetch" : "The fetch is complete");
    for (const failure of failures.slice(0, MOST_LISTED)) screen.say(describe(failure), "error");
    if (plan.conflicts.length > 0) {
      screen.say(`In conflict:${list(reasons(plan.conflicts))}`, "warning");
      if (await settle({ host, project, plan, job }, plan.conflicts, operator)) continue;
    }
    mentionKept(screen, "You keep your own", plan, "changed only here");
    if (failures.length === 0) return plan;
    throw new Failure("storage", `${plural(failures.length, "output")} could not be fetched`, {
      hint: "the job's Fetch Outputs tries again",
    });
  }
}

/** The first few names, for a message. */
export function someOf(names: string[]): string {
  const more = names.length > MOST_NAMED ? ` and ${(names.length - MOST_NAMED).toLocaleString("en")} more` : "";
  return names.slice(0, MOST_NAMED).join(", ") + more;
}

/** A hint that names a command of `proxyctl` is left out. */
export function warn(screen: Screen, diagnostics: wire.Diagnostic[] = []): void {
  for (const { message, hint } of diagnostics) {
    screen.say(hint && !/`proxyctl | --\w/.test(hint) ? `${message}\n  ${hint}` : message, "warning");
  }
}

/** Runs `work` until it is through, but does not wait for it after a stop: a hung file system may hold it. */
function transfer<T>(host: Host, signal: AbortSignal, work: (client: Client) => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = () => reject(signal.reason as Error);
    signal.addEventListener("abort", stop);
    void host.link
      .persist(work, signal)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", stop));
  });
}

/** Undefined if the user leaves the files as they are. */
async function settle(from: Transfer, files: wire.Conflict[], operator: Operator): Promise<Conflicts | undefined> {
  await from.host.need("overrule", "to settle conflicts file by file", operator.signal);
  const conflicts = new Conflicts(from, files, operator);
  return (await operator.settle(conflicts)) ? conflicts : undefined;
}

function mentionCopies(screen: Screen, folder: string, paths: string[]): void {
  if (paths.length === 0) return;
  screen.say(`The old version of ${plural(paths.length, "file")} is kept in ${folder}:${list(paths)}`);
}

/** `reason` is for a daemon of release 0.1.0, which gives none. */
function mentionKept(screen: Screen, who: string, plan: wire.SyncPlan | wire.FetchPlan, reason: string): void {
  const kept = plan.kept_files ?? plan.kept.map((path) => ({ path, reason }));
  if (kept.length > 0) screen.say(`${who} version of ${plural(kept.length, "file")}:${list(reasons(kept))}`, "warning");
}

function mentionLocalOnly(screen: Screen, folders: string[]): void {
  if (folders.length === 0) return;
  screen.say(`Folders that work only on this machine are not sent:${list(folders)}`);
  screen.say(`To silence this, add them to a .gitignore. \`exclude: ['!${folders[0]}']\` sends one.`);
}

function reasons(conflicts: wire.Conflict[]): string[] {
  return conflicts.map(({ path, reason }) => `${path}: ${reason}`);
}

/** The later lines of a message. */
function list(lines: string[]): string {
  const more = lines.length > MOST_LISTED ? [`and ${(lines.length - MOST_LISTED).toLocaleString("en")} more`] : [];
  return [...lines.slice(0, MOST_LISTED), ...more].map((line) => `\n  ${line}`).join("");
}

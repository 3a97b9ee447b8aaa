// A sync and a fetch as the user sees them: what is said, and what is asked about conflicts.

import { Copies, COPIES_FOLDER } from "../project/copies";
import { fetchOutputs } from "../project/fetch";
import type { Project } from "../project/project";
import { sync } from "../project/sync";
import type { Client } from "../protocol/client";
import { describe, Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Host } from "./host";
import type { Operator } from "./operator";
import type { Screen } from "./screen";
import { plural } from "./wording";

const MOST_LISTED = 20;
const MOST_NAMED = 5;

/** Resolves to the project's folder on the host. `needed` are folders to make there also if they are ignored. */
export async function syncProject(
  host: Host,
  project: Project,
  operator: Operator,
  needed: string[] = [],
): Promise<string> {
  const { screen, signal } = operator;
  screen.say(`Syncing with ${host.name}:${project.wire.remote}`);
  let [sent, deleted] = [0, 0];
  const finished = (done: wire.Synced): void => {
    [sent, deleted] = [sent + done.sent, deleted + done.deleted];
    mentionCopies(screen, `${host.name}:${done.copies}`, done.replaced ?? []);
  };
  for (let overrule: wire.Overruled[] = []; ;) {
    const request = { project, needed, overrule, signal, finished };
    const { plan, localOnly } = await transfer(host, signal, (client) => sync(client, request));
    if (plan.conflicts.length === 0) {
      mentionLocalOnly(screen, localOnly);
      warn(screen, plan.diagnostics);
      mentionKept(screen, `${host.name} keeps its own`, plan, "changed only on the cluster");
      const more = deleted ? `, deleted ${deleted}` : "";
      screen.say(sent || deleted ? `Sent ${plural(sent, "file")}${more}` : "Nothing to send");
      return plan.root;
    }
    const question = `Replace ${plural(plan.conflicts.length, "file")} on ${host.name}?`;
    if (!(await mayReplace(host, operator, question, plan.conflicts, `${plan.root}/${COPIES_FOLDER}`))) {
      throw new Failure("file_changed", `the sync has conflicts${sent || deleted ? "" : ", and changed nothing"}`);
    }
    overrule = withConflicts(overrule, plan.conflicts);
  }
}

/** Fetches all that it can, and then fails if a file did not arrive. */
export async function fetchJob(host: Host, job: wire.Job, project: Project, operator: Operator): Promise<void> {
  const { screen, signal } = operator;
  for (let overrule: wire.Overruled[] = []; ;) {
    const [copies, fetched] = [new Copies(project.root), new Set<string>()];
    const request = { project, job, overrule, copies, signal, arrived: (path: string) => fetched.add(path) };
    const { plan, failures } = await transfer(host, signal, (client) => fetchOutputs(client, request)).finally(() => {
      const more = fetched.size > MOST_NAMED ? ` and ${fetched.size - MOST_NAMED} more` : "";
      if (fetched.size > 0) screen.say(`Fetched ${[...fetched].slice(0, MOST_NAMED).join(", ")}${more}`);
      mentionCopies(screen, copies.folder ?? "", copies.paths);
    });
    warn(screen, plan.diagnostics);
    if (fetched.size + failures.length + plan.conflicts.length === 0) screen.say("There is nothing new to fetch");
    for (const failure of failures.slice(0, MOST_LISTED)) screen.say(describe(failure), "error");
    const question = `Replace ${plural(plan.conflicts.length, "local file")} with the job's?`;
    if (plan.conflicts.length > 0 && (await mayReplace(host, operator, question, plan.conflicts, COPIES_FOLDER))) {
      overrule = withConflicts(overrule, plan.conflicts);
      continue;
    }
    mentionKept(screen, "You keep your own", plan, "changed only here");
    if (failures.length === 0) return;
    throw new Failure("storage", `${plural(failures.length, "output")} could not be fetched`, {
      hint: "the job's Fetch Outputs tries again",
    });
  }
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

/** Asks about the conflicts. `copies` is the folder that will keep what is replaced. */
async function mayReplace(
  host: Host,
  operator: Operator,
  question: string,
  conflicts: wire.Conflict[],
  copies: string,
): Promise<boolean> {
  operator.screen.say(`In conflict:${list(reasons(conflicts))}`, "warning");
  if (!(await transfer(host, operator.signal, (client) => Promise.resolve(client.has("overrule"))))) {
    throw new Failure("unsupported", `proxyctl on ${host.name} is too old to replace only the files in conflict`, {
      hint: 'run "rmproxy: Install or Update proxyctl on a Host", or move them away',
    });
  }
  return operator.replace(question, conflicts, `A copy of each is kept in ${copies}.`);
}

/** What the user has given up, now with `conflicts` at the versions that were shown. */
function withConflicts(before: wire.Overruled[], conflicts: wire.Conflict[]): wire.Overruled[] {
  const versions = new Map([...before, ...conflicts].map(({ path, version = "" }) => [path, version]));
  return [...versions].map(([path, version]) => ({ path, version }));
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

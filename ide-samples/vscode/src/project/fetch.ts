// One fetch of a job's outputs. The daemon decides what moves.

import { reference } from "../model/job-table";
import type { Client } from "../protocol/client";
import { Failure, isFailure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { download } from "./download";
import { ABSENT, hashesOf, inside, look, snapshot, snapshots, stampOf, type Snapshot } from "./local-files";
import { pages } from "./pages";
import type { Project } from "./project";
import { modifiedOf, TimeOrder } from "./time-order";

export interface FetchRequest {
  project: Project;
  job: wire.Job;
  /** The one result to fetch, as `resultsOf` names it. By default, all. */
  only?: string;
  signal: AbortSignal;
  /** Hears of each file that is in place, also if the connection is lost afterwards. */
  arrived(path: string): void;
}

export interface FetchResult {
  plan: wire.FetchPlan;
  /** Why files of the plan did not arrive. One that fails does not stop the others. */
  failures: unknown[];
}

export async function fetchOutputs(client: Client, request: FetchRequest): Promise<FetchResult> {
  const { project, only, signal } = request;
  const [whole, planned] = await makePlan(client, request);
  const [plan, times] = [only === undefined ? whole : narrowed(whole, only), new TimeOrder()];
  const written: [path: string, sha256: string][] = [];
  const failures: unknown[] = [];

  async function bring(file: wire.FileInfo): Promise<string> {
    const to = await inside(project.root, file.path);
    let isReplaced = false;
    const makeWay = async (sha256: string): Promise<boolean> => {
      await inside(project.root, file.path);
      isReplaced = await needsReplacing(to, planned.get(file.path) ?? ABSENT, sha256);
      return isReplaced;
    };
    const path = file.real_path ?? `${plan.root}/${file.path}`;
    const sha256 = await download(client, { ...file, path }, to, signal, makeWay);
    if (isReplaced) await times.stamp(to, modifiedOf(file));
    return sha256;
  }

  try {
    for (const file of plan.get.toSorted((a, b) => modifiedOf(a) - modifiedOf(b))) {
      try {
        written.push([file.path, await bring(file)]);
        if (!isMark(plan, file.path)) request.arrived(file.path);
      } catch (error) {
        if (signal.aborted || isFailure(error, "connection")) throw error;
        failures.push(error);
      }
    }
  } finally {
    for (const page of pages(written, ([path]) => path)) {
      const job = plan.folder ? reference(request.job).job : undefined;
      await client.call("fetch.record", { project: project.wire, hashes: Object.fromEntries(page), job });
    }
  }
  return { plan, failures };
}

/** The job's results on the cluster, with their paths from the project's top, or from a frozen run's. */
export async function resultsOf(client: Client, project: Project, job: wire.Job): Promise<wire.FileInfo[]> {
  const params = { project: project.wire, ...reference(job) };
  const { hash } = await client.call("fetch.plan", params);
  // What is absent here is to be fetched, and so is described.
  const hashes = Object.fromEntries(hash.map((path) => [path, null]));
  const plan = await client.call("fetch.plan", { ...params, hashes, hashed_only: client.has("overrule") || undefined });
  return plan.get
    .filter(({ path }) => !isMark(plan, path))
    .map((file) => ({
      ...file,
      path: file.path.slice(localPath(plan, "").length),
      real_path: file.real_path ?? `${plan.root}/${file.path}`,
    }));
}

/** Where a result is in the project. */
export function localPath({ folder }: wire.FetchPlan, result: string): string {
  return folder ? `${folder}/${result}` : result;
}

/** Whether it is the file that keeps a frozen run's results out of git and of syncs. */
function isMark(plan: wire.FetchPlan, path: string): boolean {
  return Boolean(plan.folder) && path === localPath(plan, ".gitignore");
}

function narrowed(plan: wire.FetchPlan, result: string): wire.FetchPlan {
  const isWanted = ({ path }: { path: string }) => path === localPath(plan, result) || isMark(plan, path);
  const [get, conflicts] = [plan.get.filter(isWanted), plan.conflicts.filter(isWanted)];
  return { ...plan, get, conflicts, kept: [], kept_files: plan.kept_files?.filter(isWanted) };
}

/** The plan, and the local files as it knows them. */
async function makePlan(client: Client, request: FetchRequest): Promise<[wire.FetchPlan, Map<string, Snapshot>]> {
  const { project, job, signal } = request;
  for (let known = new Map<string, Snapshot>(); ;) {
    const plan = await client.call("fetch.plan", {
      project: project.wire,
      ...reference(job),
      hashes: hashesOf(known),
      // A running job can make outputs faster than they are asked about.
      hashed_only: (known.size > 0 && client.has("overrule")) || undefined,
    });
    if (plan.hash.length === 0) return [plan, known];
    known = new Map([...known, ...(await snapshots(project.root, plan.hash, ABSENT, signal))]);
  }
}

/** Fails unless the file is as it was `planned` with. False if another client has just brought the very same. */
async function needsReplacing(file: string, planned: Snapshot, sha256: string): Promise<boolean> {
  const found = await look(file);
  if (found?.isSymbolicLink()) {
    throw new Failure("storage", `${file} is a symbolic link`, { hint: "remove it, and fetch again" });
  }
  if (stampOf(found) === planned.stamp) return true;
  if ((await snapshot(file)).hash === sha256) return false;
  throw new Failure("file_changed", `${file} changed here while it was fetched`, { hint: "fetch again" });
}

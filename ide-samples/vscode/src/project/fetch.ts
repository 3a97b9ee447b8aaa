// One fetch of a job's outputs. The daemon decides what moves.

import { reference } from "../model/job-table";
import type { Client } from "../protocol/client";
import { Failure, isFailure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Copies } from "./copies";
import { download } from "./download";
import { ABSENT, hashesOf, inside, look, snapshot, snapshots, stampOf, type Snapshot } from "./local-files";
import { pages } from "./pages";
import type { Project } from "./project";
import { modifiedOf, TimeOrder } from "./time-order";

export interface FetchRequest {
  project: Project;
  job: wire.Job;
  overrule: wire.Overruled[];
  /** Gets the local files that are overruled. */
  copies: Copies;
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
  const { project, copies, signal } = request;
  const [plan, planned] = await makePlan(client, request);
  const [overruled, times] = [new Set(plan.overruled), new TimeOrder()];
  const written: [path: string, sha256: string][] = [];
  const failures: unknown[] = [];

  async function bring(file: wire.FileInfo): Promise<string> {
    const to = await inside(project.root, file.path);
    let isReplaced = false;
    const makeWay = async (sha256: string): Promise<boolean> => {
      await inside(project.root, file.path);
      isReplaced = await needsReplacing(to, planned.get(file.path) ?? ABSENT, sha256);
      if (isReplaced && overruled.has(file.path)) await copies.keep(file.path);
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
        if (file.path !== `${plan.folder}/.gitignore`) request.arrived(file.path);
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

/** The plan, and the local files as it knows them. */
async function makePlan(client: Client, request: FetchRequest): Promise<[wire.FetchPlan, Map<string, Snapshot>]> {
  const { project, job, signal } = request;
  const overrule = request.overrule.length > 0 ? request.overrule : undefined;
  for (let known = new Map<string, Snapshot>(); ;) {
    const plan = await client.call("fetch.plan", {
      project: project.wire,
      ...reference(job),
      hashes: hashesOf(known),
      // A running job can make outputs faster than they are asked about.
      hashed_only: (known.size > 0 && client.has("overrule")) || undefined,
      overrule,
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

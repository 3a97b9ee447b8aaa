// One sync, from the list of files to its end. The daemon decides what moves.

import type { Client } from "../protocol/client";
import { Failure, isFailure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { listFiles, type Listing } from "./listing";
import { ABSENT, ATTEMPTS, hashesOf, snapshots } from "./local-files";
import { pages } from "./pages";
import type { Project } from "./project";
import { upload } from "./upload";

/** A file behind a link has moved with its folder, and must not pass for deleted. */
const BEHIND_LINK = { ...ABSENT, hash: "link:" };

export interface SyncRequest {
  project: Project;
  /** Folders that the cluster is to have also if they are ignored. */
  needed: string[];
  overrule: wire.Overruled[];
  /** Only makes the plan. */
  isTrial?: boolean;
  signal: AbortSignal;
  /** Hears what each attempt did, also one that failed: it may have replaced files before that. */
  finished(done: wire.Synced): void;
}

export interface SyncResult {
  /** If it has conflicts, nothing was changed. */
  plan: wire.SyncPlan;
  localOnly: string[];
}

/** The latest sync of each connection. Syncs take turns, since the daemon keeps one draft of a path for a connection. */
const latest = new WeakMap<Client, Promise<unknown>>();

export function sync(client: Client, request: SyncRequest): Promise<SyncResult> {
  const start = () => persevere(client, request);
  const result = latest.get(client)?.then(start, start) ?? start();
  latest.set(client, result);
  return result;
}

/** If another sync or a job got in between, a new plan knows what that means. */
async function persevere(client: Client, request: SyncRequest): Promise<SyncResult> {
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt(client, request);
    } catch (error) {
      if (!isFailure(error, "file_changed") || attempts === ATTEMPTS) throw error;
    }
  }
}

async function attempt(client: Client, request: SyncRequest): Promise<SyncResult> {
  const { project, signal } = request;
  signal.throwIfAborted();
  const now = Date.now() * 1000;
  const listing = await listFiles(project, request.needed);
  let plan = await begin(client, request, listing, now);
  const { sync } = plan;
  const changesNothing = () => Boolean(request.isTrial) || plan.conflicts.length > 0;
  const finish = async (abandon: boolean) => request.finished(await client.call("sync.finish", { sync, abandon }));
  try {
    while (plan.hash.length > 0) {
      const [page = []] = pages(plan.hash, (path) => path);
      const hashes = hashesOf(await snapshots(project.root, page, BEHIND_LINK, signal));
      plan = await client.call("sync.compare", { sync, hashes });
    }
    if (!changesNothing()) await upload(client, project.root, listing.files, plan, signal);
    // Finishing deletes files.
    signal.throwIfAborted();
  } catch (error) {
    // An unfinished file may be what fills the disk.
    const discarding = client.has("bulk_transfer") && client.call("fs.write_parts", { parts: [], discard: true });
    await Promise.allSettled([discarding, finish(true)]);
    throw error;
  }
  await finish(changesNothing());
  return { plan, localOnly: listing.localOnly };
}

async function begin(client: Client, request: SyncRequest, listing: Listing, now: number): Promise<wire.SyncPlan> {
  const all = client.has("file_times")
    ? listing.files
    : listing.files.map((file) => ({ ...file, modified: undefined }));
  const earlier = client.has("bulk_transfer") ? pages(all, ({ path, link }) => path + (link ?? "")) : [all];
  const files = earlier.pop() ?? [];
  // `sync.begin` fails if one of these did.
  for (const page of earlier) client.call("sync.list", { files: page }).catch(() => {});
  try {
    return await client.call("sync.begin", {
      project: request.project.wire,
      now,
      files,
      listed: all.length - files.length || undefined,
      empty_folders: listing.emptyFolders,
      overrule: request.overrule.length > 0 ? request.overrule : undefined,
    });
  } catch (error) {
    if (!isFailure(error, "limit_exceeded")) throw error;
    throw new Failure("limit_exceeded", `the project has too many files to sync: ${all.length.toLocaleString("en")}`, {
      hint: "leave out data and build folders with `exclude` or a .gitignore",
    });
  }
}

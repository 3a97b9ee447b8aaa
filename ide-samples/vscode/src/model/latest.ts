// A job again with today's code: its file is read anew, and its project is synced and built.

import { readFile, realpath } from "node:fs/promises";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import type { Project } from "../project/project";
import { sync } from "../project/sync";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Host } from "./host";
import { reference } from "./job-table";
import { hashOf, type Run } from "./run";
import { withTables } from "./tables";
import { label } from "./wording";

const USE_RUN = { hint: "open the job's spec or script, and use Run" };

/** A job's record, and the folder here that its files are in. */
export interface Provenance {
  host: Host;
  record: wire.JobRecord;
  /** The project's, or that of the workspace for a job that came from no project. */
  root?: string;
  project?: Project;
}

/** `projects` and `folders` are those that are open. */
export async function provenance(
  host: Host,
  job: wire.Job,
  projects: Project[],
  folders: string[],
): Promise<Provenance> {
  await host.need("records", "to say what a job ran");
  for (const project of projects) {
    const record = await host.link.call("job.show", { ...reference(job), project: project.wire });
    if (record.in_project) return { host, record, project, root: project.root };
  }
  const record = await host.link.call("job.show", reference(job));
  const { project, folder } = record.origin ?? {};
  const root = folder && !project ? folders.find((open) => wayDown(open, folder) !== undefined) : undefined;
  return { host, record, root };
}

/** `read` gives the spec of a file as it is now. */
export async function latestRun(
  from: Provenance,
  read: (path: string) => Promise<Pick<Run, "spec" | "sha256">>,
): Promise<Run> {
  const { host, record, project, root } = from;
  const { job, origin } = record;
  await host.need("job_sources", "to resubmit with today's code");
  if (!root) throw new Failure("invalid_params", `job ${label(job)} is not from an open folder`, USE_RUN);
  const [folder, file] = [resolve(root, origin?.folder ?? ""), origin?.file ?? undefined];
  if (wayDown(root, folder) === undefined) throw new Failure("not_found", `${folder} is outside ${root}`, USE_RUN);
  const path = file && (await ownFile(from, file));
  if (file && !path) throw new Failure("not_found", `${file} is missing, hidden or outside the project`, USE_RUN);
  const today = path ? await read(path) : undefined;
  const { spec, flags } = await host.link.call("job.latest_spec", { ...reference(job), spec: today?.spec });
  const table = (file ? flags : spec)?.parameters;
  const isTableHere = table && (await ownFile(from, table));
  return {
    target: { host, cluster: job.cluster },
    spec: isTableHere ? await withTables({ ...spec, parameters_text: undefined }, folder, () => undefined) : spec,
    project,
    folder,
    file,
    sha256: today?.sha256,
    flags,
    repeats: reference(job),
  };
}

/** The files here that a plain resubmit would not run as they are. */
export async function unusedChanges(from: Provenance): Promise<string[]> {
  const { host, record, project } = from;
  const { file, sha256 } = record.origin ?? {};
  const changed = record.frozen ? [...(record.changed_since ?? [])] : [];
  if (project) {
    const signal = new AbortController().signal;
    const request = { project, needed: [], overrule: [], isTrial: true, signal, finished: () => {} };
    const { plan } = await host.link.persist((client) => sync(client, request));
    changed.push(...plan.send, ...plan.delete, ...plan.conflicts.map(({ path }) => path));
  }
  // The job's own file is stored with it, so its sync changes nothing.
  const path = file && sha256 && (await ownFile(from, file));
  if (path && hashOf(await readFile(path)) !== sha256) changed.push(wayDown(from.root ?? "", path)?.join("/") ?? path);
  return [...new Set(changed)];
}

/** The name comes from the cluster, which must not choose any other file of this machine to be sent to it. */
async function ownFile({ root, record }: Provenance, name: string): Promise<string | undefined> {
  if (!root) return undefined;
  const path = join(resolve(root, record.origin?.folder ?? ""), name);
  const real = await realpath(path).catch(() => undefined);
  const way = real && wayDown(await realpath(root), real);
  return way && !way.some((part) => part.startsWith(".")) ? path : undefined;
}

/** The names that lead from `top` to `path`, if that is in it. */
function wayDown(top: string, path: string): string[] | undefined {
  const way = relative(top, path);
  return isAbsolute(way) || way.split(sep)[0] === ".." ? undefined : way.split(sep);
}

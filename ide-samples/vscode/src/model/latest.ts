// A job again with today's code: its file is read anew, and its project is synced and built.

import { realpath } from "node:fs/promises";
import { isAbsolute, join, relative, sep } from "node:path";
import type { Project } from "../project/project";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Host } from "./host";
import { reference } from "./job-table";
import type { Run } from "./run";
import { label } from "./wording";

const USE_RUN = { hint: "open the job's spec or script, and use Run" };

/** `read` gives the spec of a file as it is now. */
export async function latestRun(
  host: Host,
  job: wire.Job,
  project: Project,
  read: (path: string) => Promise<wire.Spec>,
): Promise<Run> {
  if (!(await host.link.has("records"))) {
    throw new Failure("unsupported", `proxyctl on ${host.name} is too old for this`, {
      hint: 'run "rmproxy: Install or Update proxyctl on a Host"',
    });
  }
  const record = await host.link.call("job.show", { ...reference(job), project: project.wire });
  if (!record.in_project) throw new Failure("invalid_params", `job ${label(job)} is not of the open project`, USE_RUN);
  const { folder, file, flags } = record.origin ?? {};
  const run = { target: { host, cluster: job.cluster }, project, folder: join(project.root, folder ?? "") };
  if (file) {
    const today = await read(await projectFile(project, join(run.folder, file)));
    // The build needs the first submit's flags too. The daemon settles those that exclude a field of the file.
    const spec = { ...today, ...flags, env: { ...today.env, ...flags?.env } };
    return { ...run, file, flags, spec, repeats: { ...reference(job), changes: { ...flags, cwd: undefined } } };
  }
  if (!record.spec || record.spec.script_text) {
    throw new Failure("not_found", `no file is on record for the script of job ${label(job)}`, USE_RUN);
  }
  return { ...run, spec: record.spec, repeats: reference(job) };
}

/** The name comes from the cluster, which must not choose any other file of this machine to be sent to it. */
async function projectFile({ root }: Project, path: string): Promise<string> {
  const way = await realpath(path).then(
    async (real) => relative(await realpath(root), real),
    () => undefined,
  );
  if (way && !isAbsolute(way) && !way.split(sep).some((part) => part.startsWith("."))) return path;
  throw new Failure("not_found", `the job's file ${path} is missing, hidden or outside the project`, USE_RUN);
}

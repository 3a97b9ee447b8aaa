// What a job ran, and how two jobs differ, as texts.

import { join as shellLine } from "shlex";
import { stringify } from "yaml";
import { resultsOf } from "../project/fetch";
import type { Project } from "../project/project";
import { isFailure, sentence } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Host } from "./host";
import { sizeOf } from "./sizes";
import { label, summary } from "./wording";

/** Larger results are not compared, nor more of them. */
const COMPARED_BYTES = 1 << 20;
const COMPARED_RESULTS = 50;

function yaml(fields: Record<string, unknown>): string {
  const isSaid = (value: unknown) => value != null && value !== "" && !(Array.isArray(value) && value.length === 0);
  const said = Object.entries(fields).filter(([, value]) => isSaid(value));
  return said.length > 0 ? stringify(Object.fromEntries(said), { lineWidth: 0, blockQuote: "literal" }) : "";
}

/** As YAML, in which any text of the user's stays text. */
export function recordText(record: wire.JobRecord): string {
  const { job, origin, spec } = record;
  const git = origin?.git;
  const frozen = job.frozen && "frozen at the submit";
  const facts = {
    Job: `${label(job)} on ${job.cluster}`,
    State: summary(job).slice(`Job ${label(job)} `.length),
    Submitted: job.submitted_at && new Date(job.submitted_at).toLocaleString(),
    From: origin?.file,
    Typed: shellLine(origin?.command_line ?? []),
    Command: shellLine(record.launch_command.length > 0 ? record.launch_command : (spec?.command ?? [])),
    Modules: record.modules,
    "Loaded before": record.loaded_modules,
    Folder: job.cwd,
    Code: frozen || (origin?.project && "in the project's shared folder"),
    "Changed on the cluster since": record.changed_since,
    Commit: git && `${git.commit}${git.branch ? ` (${git.branch})` : ""}`,
    Uncommitted: git?.changed,
    Untracked: git?.untracked,
    Repeats: record.repeats && `job ${record.repeats}`,
    "Goes on from": record.goes_on_from.map((id) => `job ${id}`),
    Notes: [...notes(record.diagnostics), ...(git?.truncated ? ["Not all uncommitted changes were recorded."] : [])],
  };
  const texts = { Spec: spec && { ...spec, script_text: undefined }, "Uncommitted changes": git?.patch };
  const sections = [facts, ...Object.entries({ ...texts, Script: record.script }).map(([key, it]) => ({ [key]: it }))];
  return sections.map(yaml).filter(Boolean).join("\n");
}

function notes(diagnostics: wire.Diagnostic[]): string[] {
  return diagnostics.map(({ message }) => sentence(message));
}

/** The settings that differ, as each job had them. The second text also names what could not be compared. */
export function settingsTexts({ settings, files, diagnostics }: wire.JobDiff): [string, string] {
  const side = (which: "from" | "to") => yaml(Object.fromEntries(settings.map((it) => [it.name, it[which]])));
  const named = files.filter(({ diff }) => diff == null).map(({ path, change }) => `${path} (${change})`);
  return [
    side("from"),
    side("to") + yaml({ "Files that differ, but cannot be shown": named, Notes: notes(diagnostics) }),
  ];
}

/** A file that two jobs have, and its path on the cluster in each. */
interface Pair {
  name: string;
  paths: [string, string];
}

/** The output and the small results that both jobs have, and that differ. */
export async function differingResults(host: Host, jobs: [wire.Job, wire.Job], project?: Project): Promise<Pair[]> {
  const [from, to] = jobs;
  const pairs: Pair[] = [];
  if (project && from.frozen && to.frozen) {
    const list = (job: wire.Job) => host.link.persist((client) => resultsOf(client, project, job)).catch(unlessGone);
    const [before = [], after = []] = await Promise.all(jobs.map(list));
    const earlier = new Map(before.map(({ path, real_path }) => [path, real_path]));
    for (const { path, real_path } of after) {
      const other = earlier.get(path);
      if (other && real_path && real_path !== to.stdout)
        pairs.push({ name: `results/${path}`, paths: [other, real_path] });
    }
  }
  if (from.stdout && to.stdout) pairs.unshift({ name: "results/(output)", paths: [from.stdout, to.stdout] });
  const differs = async ({ paths }: Pair): Promise<boolean> => {
    const look = (path: string) => host.link.call("fs.stat", { path }).catch(unlessGone);
    const found = await Promise.all(paths.map(look));
    if (!found.every((file) => file?.kind === "file" && file.size <= COMPARED_BYTES)) return false;
    const hash = (path: string) => host.link.call("fs.stat", { path, sha256: true }).catch(unlessGone);
    const [one, other] = await Promise.all(paths.map(hash));
    return !one || one.sha256 !== other?.sha256;
  };
  const verdicts = await Promise.all(pairs.slice(0, COMPARED_RESULTS).map(differs));
  return pairs.filter((_, index) => verdicts[index]);
}

/** A result's text, or for a binary one what tells it from another. */
export async function resultText(host: Host, path: string): Promise<string> {
  const { text, size, sha256 } = await host.link.insist("fs.read", { path, length: COMPARED_BYTES });
  return text != null && !text.includes("\0") ? text : `Binary: ${sizeOf(size)}, SHA-256 ${sha256 ?? "unknown"}\n`;
}

/** Whatever keeps one file from being compared leaves the others to be. */
function unlessGone(error: unknown): undefined {
  if (isFailure(error, "connection")) throw error;
  return undefined;
}

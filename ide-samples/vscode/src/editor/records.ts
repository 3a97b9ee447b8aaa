// What a job ran, its results, and two runs side by side.

import * as vscode from "vscode";
import type { Host } from "../model/host";
import { inert } from "../model/inert";
import { identity, reference } from "../model/job-table";
import { differingResults, recordText, resultText, settingsTexts } from "../model/records";
import { sizeOf } from "../model/sizes";
import { fetchJob } from "../model/transfers";
import { label, status } from "../model/wording";
import { localPath, resultsOf } from "../project/fetch";
import { inside } from "../project/local-files";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { browse } from "./files";
import type { Hosts } from "./hosts";
import type { Chosen } from "./job-picker";
import { answered, busy } from "./messages";
import { provenanceOf } from "./resubmitting";
import { operatorOf } from "./running";
import { inTerminal } from "./terminals";
import { showText } from "./texts";

const SCHEME = "rmproxy-run";

/** What a document of the scheme holds: its own text, a file on the cluster, or a job's source of its path. */
type Content =
  { text: string } | { host: string; file: string; at: number } | { host: string; cluster: string; job: string };

function runUri(path: string, content: Content): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query: JSON.stringify(content) });
}

export function sourceProvider(hosts: Hosts): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    async provideTextDocumentContent({ path, query }) {
      const content = JSON.parse(query) as Content;
      if ("text" in content) return content.text;
      const host = hosts.all().find(({ name }) => name === content.host);
      if (!host) throw new Failure("connection", `there is no connection to ${content.host}`);
      if ("file" in content) return resultText(host, content.file);
      const { cluster, job } = content;
      return (await host.link.insist("job.source", { cluster, job, path: path.slice(1) })).text ?? "";
    },
  });
}

export async function showRecord({ host, job }: Chosen): Promise<void> {
  await host.need("records", "to say what a job ran");
  const record = await busy(`Reading the record of ${label(job)}`, () => host.link.call("job.show", reference(job)));
  await showText(`What ${label(job)} ran`, recordText(record), "yaml");
}

/** A result is fetched first, so that any editor can open it. A job without any has its folder browsed. */
export async function openResults({ host, job }: Chosen): Promise<void> {
  const { project } = await provenanceOf(host, job);
  const list = async () => (project ? host.link.persist((client) => resultsOf(client, project, job)) : []);
  const results = await busy(`Listing the results of ${label(job)}`, list);
  if (!project || results.length === 0) return browse(host, job);
  const isLog = ({ real_path }: wire.FileInfo) => Number(real_path === job.stdout || real_path === job.stderr);
  const items = results
    .toSorted((a, b) => isLog(a) - isLog(b))
    .map(({ path, size }) => ({ path, label: `$(file) ${inert(path)}`, description: sizeOf(size) }));
  const title = inert(`Results of ${label(job)}`);
  const { path } = await answered(vscode.window.showQuickPick(items, { title }));
  const asked = vscode.window.activeTextEditor;
  inTerminal(`Fetch ${label(job)}`, async (pane) => {
    const plan = await fetchJob(host, job, project, operatorOf(pane, host, project), path);
    const file = vscode.Uri.file(await inside(project.root, localPath(plan, path)));
    // A large file arrives when the user has turned to something else.
    const background = vscode.window.activeTextEditor !== asked || asked?.document.isDirty;
    await vscode.commands.executeCommand("vscode.open", file, {
      preview: false,
      background,
      preserveFocus: background,
    });
  });
}

/** Of two selected jobs, or else of one and another that the user picks. The older is on the left. */
export async function compareRuns(chosen: Chosen[]): Promise<void> {
  const [first, second] = chosen;
  if (!first) return;
  const { host } = first;
  if (chosen.length > 2 || (second && second.host !== host)) {
    throw new Failure("invalid_params", "select one job, or two of the same host");
  }
  await host.need("job_sources", "to compare runs");
  const other = second?.job ?? (await pickOther(host, first.job));
  const age = (job: wire.Job) => host.jobs.all().findIndex((listed) => listed.key === job.key);
  const [from, to] = age(first.job) >= age(other) ? [first.job, other] : [other, first.job];
  const title = `${label(from)} ↔ ${label(to)}`;
  const changes = await busy(`Comparing ${title}`, () => changesBetween(host, from, to));
  if (changes.length > 0) return vscode.commands.executeCommand("vscode.changes", title, changes);
  void vscode.window.showInformationMessage(inert(`${label(from)} and ${label(to)} do not differ.`));
}

/** Jobs of the same name come first. */
async function pickOther(host: Host, job: wire.Job): Promise<wire.Job> {
  const isNamesake = ({ name }: wire.Job) => Number(name === job.name);
  const items = host.jobs
    .all()
    .filter((other) => other.key && identity(other) !== identity(job))
    .sort((a, b) => isNamesake(b) - isNamesake(a))
    .map((other) => ({ other, label: inert(label(other)), description: inert(status(other, Date.now())) }));
  if (items.length === 0) throw new Failure("unknown_job", "there is no other run to compare with");
  const options = { title: inert(`Compare ${label(job)} with`), matchOnDescription: true };
  return (await answered(vscode.window.showQuickPick(items, options))).other;
}

/** For the multi-file diff editor: each change's name, and its two sides. */
async function changesBetween(host: Host, from: wire.Job, to: wire.Job): Promise<(vscode.Uri | undefined)[][]> {
  const [diff, results] = await Promise.all([
    host.link.call("job.diff", { from: reference(from).job, to: reference(to).job }),
    provenanceOf(host, to).then(({ project }) => differingResults(host, [from, to], project)),
  ]);
  const [before, after] = settingsTexts(diff);
  const settings = [before, after].map((text) => runUri("settings.yaml", { text }));
  const files = diff.files
    .filter((file) => file.diff != null)
    .map(({ path, change }) => {
      const [old, now] = [from, to].map((job) => runUri(path, { host: host.name, ...reference(job) }));
      return [change === "added" ? undefined : old, change === "removed" ? undefined : now];
    });
  // The editor keeps a document by its address, and a job that runs changes its results.
  const at = Date.now();
  const outputs = results.map(({ name, paths }) => paths.map((file) => runUri(name, { host: host.name, file, at })));
  const sides = [...(before === after ? [] : [settings]), ...files, ...outputs];
  return sides.map(([old, now]) => [now ?? old, old, now]);
}

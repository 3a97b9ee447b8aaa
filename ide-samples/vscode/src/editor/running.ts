// Submitting and previewing files, and a project's sync, build problems and outputs.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import * as vscode from "vscode";
import { stringify } from "yaml";
import { LOCAL } from "../link/route";
import { isYaml } from "../model/documents";
import { DOUBLE_CLICK_MS, targetName, type Host } from "../model/host";
import { inert } from "../model/inert";
import type { Operator } from "../model/operator";
import { exitCode, hashOf, hasResults, start, watch, type Run } from "../model/run";
import { withTables } from "../model/tables";
import { fetchJob, syncProject, warn } from "../model/transfers";
import { label, summary } from "../model/wording";
import { findProject, openProject, PROJECT_FILE, reopenProject, type Project } from "../project/project";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { settle } from "./conflicts";
import { placeOf, type Hosts, type Place } from "./hosts";
import { folderOf } from "./language";
import { answered, command, report } from "./messages";
import { showPreview } from "./preview";
import { buildProblems, clearProblems, showProblems } from "./problems";
import { withNote } from "./run-notes";
import { inTerminal, type Pane } from "./terminals";

const starts = new Map<string, { pane: Pane; at: number }>();

export function runCommands(hosts: Hosts): vscode.Disposable[] {
  return [
    buildProblems(),
    command("submit", async (uri?: vscode.Uri) => submit(await runOf(hosts, await documentAt(uri)))),
    command("preview", async (uri?: vscode.Uri) => {
      const document = await documentAt(uri);
      await showPreview(await runOf(hosts, document), basename(document.fileName));
    }),
    command("sync", async () => {
      const project = await currentProject();
      const host = await hosts.connect(project.host ?? LOCAL);
      await saveFiles(project);
      inTerminal("Sync", (pane) => syncProject(host, project, operatorOf(pane, host, project), true));
    }),
    command("newProject", () => newProject(hosts)),
  ];
}

export async function documentAt(uri = vscode.window.activeTextEditor?.document.uri): Promise<vscode.TextDocument> {
  if (!uri) throw new Failure("invalid_spec", "no file is open", { hint: "open a spec or a batch script" });
  return vscode.workspace.openTextDocument(uri);
}

export async function projectAt(folder?: string): Promise<Project | undefined> {
  const file = folder === undefined ? undefined : await findProject(folder);
  return file && openProject(file);
}

/** The folder of the open file if that is in a project, else the workspace's. */
export async function currentFolder(): Promise<string | undefined> {
  const document = vscode.window.activeTextEditor?.document;
  const folder = document && folderOf(document);
  return (folder && (await findProject(folder))?.root) || vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
}

export async function currentProject(): Promise<Project> {
  const project = await projectAt(await currentFolder());
  if (project) return project;
  throw new Failure("not_found", `this folder has no ${PROJECT_FILE}`, {
    hint: 'run "rmproxy: Create a Project File"',
  });
}

/** The job in `document`, as the editor has it. `place` overrules the project file. */
export async function runOf(hosts: Hosts, document: vscode.TextDocument, place: Place = {}): Promise<Run> {
  const folder = folderOf(document);
  const project = await projectAt(folder);
  const own = placeOf(project);
  const target = await hosts.target(place.host ? place : { host: own.host, cluster: place.cluster ?? own.cluster });
  const [text, name] = [document.getText(), basename(document.fileName)];
  const spec = isYaml(name)
    ? await readSpec(target.host, text, name, folder)
    : { script_text: text, script_name: name };
  return {
    target,
    spec,
    folder,
    project,
    file: document.isUntitled ? undefined : name,
    sha256: await hashOfFile(document),
  };
}

/** The editor's text of a saved file can lack its byte order mark, or have other line ends. */
async function hashOfFile(document: vscode.TextDocument): Promise<string> {
  const saved = document.isDirty ? undefined : await readFile(document.fileName).catch(() => undefined);
  return hashOf(saved ?? document.getText());
}

export async function readSpec(host: Host, text: string, name: string, folder?: string): Promise<wire.Spec> {
  const { spec } = await host.link.call("spec.read", { text, name });
  const unsaved = (path: string) =>
    vscode.workspace.textDocuments.find((file) => file.isDirty && file.fileName === path)?.getText();
  return withTables(spec, folder, unsaved);
}

/** A run that is asked for again before it has its job, or by a double click, is only shown. */
export function submit(run: Run): void {
  const asked = JSON.stringify([targetName(run.target), run.folder, run.spec, run.repeats, run.noLint]);
  for (const [other, { pane, at }] of starts) {
    if (!pane.starting && Date.now() - at > DOUBLE_CLICK_MS) starts.delete(other);
  }
  const earlier = starts.get(asked)?.pane;
  if (earlier && !earlier.signal.aborted && !earlier.failed) {
    earlier.screen.say("This run is already under way. Ctrl-C stops it.", "warning");
    return earlier.terminal?.show(true);
  }
  const pane = inTerminal(nameOf(run), (pane) => carryOut(run, pane, true));
  starts.set(asked, { pane, at: Date.now() });
}

function nameOf({ spec, file }: Run): string {
  return spec.name ?? spec.script_name ?? file ?? "Job";
}

/** Resolves to an exit code. */
export async function carryOut(
  run: Run,
  pane: Pane,
  wait: boolean,
  submitted?: (job: wire.Job) => void,
): Promise<number> {
  const { host, cluster } = run.target;
  clearProblems();
  if (run.project) await saveFiles(run.project);
  const project = run.project && (await reopenProject(run.project));
  const results = hasResults({ ...run, project }) ? project : undefined;
  const file = run.file && run.folder ? join(run.folder, run.file) : undefined;
  const note = { host: host.name, cluster, name: nameOf(run), file: run.repeats ? undefined : file, project: results };
  return withNote(pane, note, async (sending) => {
    const job = await start(run, { ...operatorOf(pane, host, project, file), sending }).catch((error: unknown) => {
      offerAnyway(run, pane, error);
      throw error;
    });
    submitted?.(job);
    if (wait) return seeThrough(host, job, pane, { project: results });
    pane.screen.say(summary(job));
    return 0;
  });
}

/** Follows a job, and fetches its results into `project`. Resolves to an exit code. */
export async function seeThrough(
  host: Host,
  job: wire.Job,
  pane: Pane,
  { project, tail }: { project?: Project; tail?: number },
): Promise<number> {
  pane.claim(host, job);
  const ended = await watch(host, job, pane.screen, { signal: pane.signal, tail });
  if (project) await fetchJob(host, ended, project, operatorOf(pane, host, project));
  return exitCode(ended);
}

/** The linter's refusal can come minutes after the click, when a dialog would take what is being typed. */
function offerAnyway(run: Run, { screen }: Pane, error: unknown): void {
  const findings = error instanceof Failure && error.kind === "invalid_spec" ? error.data.diagnostics : undefined;
  const [first, ...more] = findings?.filter(({ severity }) => severity === "error") ?? [];
  if (!first || run.noLint) return;
  warn(screen, more);
  // Its debug session is over, so its ranks would wait in vain.
  if (run.spec.wait_for_debugger) return screen.say('To debug it anyway, set "noLint" in launch.json.');
  const text = inert(`${nameOf(run)} was not submitted: ${first.message}`);
  void vscode.window.showWarningMessage(text, "Submit Anyway").then((yes) => yes && submit({ ...run, noLint: true }));
}

export async function fetchInTerminal(host: Host, job: wire.Job): Promise<void> {
  const project = await currentProject();
  inTerminal(`Fetch ${label(job)}`, async (pane) => {
    await fetchJob(host, job, project, operatorOf(pane, host, project));
  });
}

/** A sync reads the disk. */
export async function saveFiles({ root }: Project): Promise<void> {
  const dirty = vscode.workspace.textDocuments.filter(
    (file) => file.isDirty && file.fileName.startsWith(join(root, "/")),
  );
  for (const file of dirty) {
    if (!(await file.save()) && file.isDirty) throw new Failure("storage", `${file.fileName} could not be saved`);
  }
}

export function operatorOf({ screen, signal }: Pane, host: Host, project?: Project, spec?: string): Operator {
  const built = (end: wire.BuildEnd): void => void showProblems(end, host, project, spec).catch(report);
  // A run asks at a time of its own, when a dialog would take what is being typed.
  const overrule: Operator["overrule"] = async (question, reasons, action) => {
    const text = [question, ...reasons].join(" ");
    screen.say(`${text}\nChoose ${action} in the notification, or stop with Ctrl-C.`, "warning");
    const answer = vscode.window.showWarningMessage(inert(text), action, "Stop");
    return !signal.aborted && (await Promise.race([answer, once(signal, "abort")])) === action;
  };
  return { screen, signal, built, overrule, settle: (conflicts) => settle(conflicts, { screen, signal }) };
}

async function newProject(hosts: Hosts): Promise<void> {
  const folders = vscode.workspace.workspaceFolders ?? [];
  const folder = folders.length > 1 ? await answered(vscode.window.showWorkspaceFolderPick()) : folders[0];
  if (!folder) throw new Failure("not_found", "no folder is open", { hint: "open the folder of your code" });
  const file = vscode.Uri.joinPath(folder.uri, PROJECT_FILE);
  if ((await findProject(folder.uri.fsPath))?.root !== dirname(file.fsPath)) {
    const { host, cluster } = await hosts.choose();
    const prompt = `The folder on ${host.name} that this one is copied to before each run.`;
    const remote = await answered(vscode.window.showInputBox({ prompt, value: `~/${folder.name}` }));
    const fields = { version: 1, host: host.name === LOCAL ? undefined : host.name, cluster, remote, runs: "frozen" };
    await vscode.workspace.fs.writeFile(file, Buffer.from(stringify(fields)));
  }
  await vscode.window.showTextDocument(file);
}

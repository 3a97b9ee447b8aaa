// The run form's side in the extension. Its job is the spec's text as it is now, with the fields that the user changed.

import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { join as shellLine } from "shlex";
import * as vscode from "vscode";
import { isYaml } from "../model/documents";
import { edited, fieldsFor, valuesOf } from "../model/form";
import { FORM_NAME, noteOf, notesOfFailure, notesOfOverrides } from "../model/form-notes";
import { targetName, type Target } from "../model/host";
import { previewAfterSync } from "../model/preview";
import { whereabouts, type Run } from "../model/run";
import type { Project } from "../project/project";
import { describe, Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { FormState, FromForm, ToForm } from "../webview/messages";
import { placeOf, type Hosts, type Place } from "./hosts";
import { folderOf } from "./language";
import { answered, gathered, report } from "./messages";
import { Page, restorer } from "./page";
import { currentFolder, projectAt, readSpec, submit } from "./running";
import { currentText, replaceText, watchSpec } from "./spec-file";

/** A job that runs anywhere, for a newcomer to start from. */
const FIRST_JOB = "command: [hostname]\ntime: 5m\n";
const RENEW_MS = 200;

export async function newJob(hosts: Hosts, home: vscode.Uri, host?: string): Promise<void> {
  const folder = await currentFolder();
  const project = await projectAt(folder);
  const outsideProject = Boolean(project && host && placeOf(project).host !== host);
  await open(hosts, home, { text: FIRST_JOB, folder, outsideProject, changes: {} }, host);
}

export async function openInForm(hosts: Hosts, home: vscode.Uri, document: vscode.TextDocument): Promise<void> {
  if (!isYaml(document.fileName)) throw new Failure("invalid_spec", "only a spec opens in the form");
  const file = document.uri.toString();
  await open(hosts, home, { text: document.getText(), file, folder: folderOf(document), changes: {} });
}

async function open(hosts: Hosts, home: vscode.Uri, state: FormState, host?: string): Promise<void> {
  const project = state.outsideProject ? undefined : await projectAt(state.folder);
  const target = await hosts.target(project ? placeOf(project) : { host });
  const chosen = project ? undefined : { host: target.host.name, cluster: target.cluster };
  new FormPage(hosts, home, { ...state, chosen });
}

export function formRestorer(hosts: Hosts, home: vscode.Uri): vscode.Disposable {
  return restorer<FormState>("form", (state, panel) => new FormPage(hosts, home, state, panel));
}

class FormPage {
  private readonly page: Page<ToForm, FromForm>;
  private watcher?: vscode.Disposable;
  private targets: Target[] = [];
  /** Those of the cluster that `of` names. */
  private queues?: { of: string; all: wire.Queue[] };
  private turns = 0;
  private readonly soon = gathered(RENEW_MS, () => void this.renew().catch(report));

  constructor(
    private readonly hosts: Hosts,
    home: vscode.Uri,
    private readonly state: FormState,
    panel?: vscode.WebviewPanel,
  ) {
    this.page = new Page(home, "form", panel ?? this.title, (message) => this.receive(message));
    this.watch();
    hosts.on("clusters", this.soon);
    this.page.panel.onDidChangeViewState(this.soon);
    this.page.panel.onDidDispose(() => {
      hosts.off("clusters", this.soon);
      this.watcher?.dispose();
    });
  }

  private get file(): vscode.Uri | undefined {
    return this.state.file ? vscode.Uri.parse(this.state.file) : undefined;
  }

  private get title(): string {
    const name = this.file ? `Run ${basename(this.file.path)}` : "New Job";
    return Object.keys(this.state.changes).length > 0 ? `${name} •` : name;
  }

  private watch(): void {
    this.watcher?.dispose();
    this.watcher = watchSpec(this.file, this.soon);
  }

  private async receive(message: FromForm): Promise<void> {
    if (message.type === "target") {
      const target = this.targets[message.index];
      if (target) this.state.chosen = { host: target.host.name, cluster: target.cluster };
    } else if (message.type === "connect") {
      await this.hosts.target(this.place(await this.project()));
    } else if (message.type !== "ready") {
      this.state.changes = message.changes;
    }
    if (message.type === "run") return this.run();
    if (message.type === "save") await this.save();
    await this.renew();
  }

  private async project(): Promise<Project | undefined> {
    return this.state.outsideProject ? undefined : projectAt(this.state.folder);
  }

  /** A project's folder is on one host. */
  private place(project?: Project): Place {
    const { chosen } = this.state;
    return chosen && (!project || placeOf(project).host === chosen.host) ? chosen : placeOf(project);
  }

  /** Resolves to whether the file has changed. One that is gone leaves its last text. */
  private async readFile(): Promise<boolean> {
    const text = (this.file && (await currentText(this.file))) ?? this.state.text;
    const hasChanged = text !== this.state.text;
    this.state.text = text;
    return hasChanged;
  }

  private async runOf(target: Target, text: string, project?: Project): Promise<Run> {
    const { folder } = this.state;
    return { target, folder, project, spec: await readSpec(target.host, text, FORM_NAME, folder) };
  }

  private async run(): Promise<void> {
    const project = await this.project();
    const target = await this.hosts.target(this.place(project));
    if (await this.readFile()) {
      this.soon();
      throw new Failure("invalid_spec", "the spec has just changed", { hint: "look at the form, and press Run again" });
    }
    const text = edited(this.state.text, this.state.changes);
    const run = await this.runOf(target, text, project).catch(async (error: unknown) => {
      const [note] = await notesOfFailure(error, target, text);
      throw new Failure("invalid_spec", note?.text.replace("\n", " ") ?? describe(error));
    });
    submit(run);
  }

  private async renew(): Promise<void> {
    if (this.page.closed) return;
    const turn = ++this.turns;
    const send = (message: ToForm): void => void (turn === this.turns && this.page.send(message));
    this.page.panel.title = this.title;
    let [project, target, trouble]: [Project?, Target?, unknown?] = [];
    try {
      await this.readFile();
      project = await this.project();
      target = this.hosts.current(this.place(project));
    } catch (error) {
      trouble = error;
    }
    const isOnline = target?.host.link.state === "connected";
    if (target && isOnline) await this.loadQueues(target);
    else this.queues = undefined;
    send(this.fields(target, project));
    if (target && isOnline) return send(await this.preview(target, project));
    const { host = "a host", cluster } = this.place(project);
    const lack =
      this.hosts.current({ host }) && !target ? `${host} has no cluster "${cluster}"` : `No connection to ${host}`;
    const text = trouble ? describe(trouble) : `${lack}, so the preview is not current.`;
    send({ type: "preview", notes: [{ severity: trouble ? "error" : "warning", text }], offline: !trouble });
  }

  private async loadQueues(target: Target): Promise<void> {
    const [{ host, cluster }, of] = [target, targetName(target)];
    if (this.queues?.of === of) return;
    const queues = (this.queues = { of, all: [] as wire.Queue[] });
    try {
      // A profile may be new, or edited.
      await host.loadClusters();
      queues.all = (await host.link.insist("cluster.queues", { cluster })).queues;
      this.soon();
    } catch (error) {
      // The preview says what is wrong with the cluster.
      this.hosts.log.appendLine(`[${host.name}] cluster.queues: ${describe(error)}`);
    }
  }

  private fields(target?: Target, project?: Project): ToForm {
    const { state } = this;
    const values = valuesOf(state.text);
    this.targets = this.hosts.targets().filter(({ host }) => !project || host.name === placeOf(project).host);
    const names = this.targets.map(targetName);
    const can = target?.host.cluster(target.cluster)?.capabilities ?? {};
    return {
      type: "fields",
      state,
      values,
      targets: names,
      chosen: target ? names.indexOf(targetName(target)) : -1,
      fields: fieldsFor(can, this.queues?.all ?? [], values, state.changes),
      note: target ? whereabouts({ target, project, folder: state.folder, spec: {} }) : "",
    };
  }

  private async preview(target: Target, project?: Project): Promise<ToForm> {
    let text: string | undefined;
    try {
      text = edited(this.state.text, this.state.changes);
      const run = await this.runOf(target, text, project);
      const found = await previewAfterSync(run);
      const commands = { submit: shellLine(found.submit_command), launch: shellLine(found.launch_command) };
      const notes = [...found.diagnostics.map((one) => noteOf(one)), ...notesOfOverrides(run.spec, target)];
      return { type: "preview", shown: { script: found.script, ...commands }, notes };
    } catch (error) {
      return { type: "preview", notes: await notesOfFailure(error, target, text) };
    }
  }

  private async save(): Promise<void> {
    const { changes, folder } = this.state;
    const defaultUri =
      this.file?.scheme === "file" ? this.file : vscode.Uri.file(join(folder ?? homedir(), "job.yaml"));
    const options = { title: "Save as Spec", defaultUri, filters: { Spec: ["yaml", "yml", "json"] } };
    const file = await answered(vscode.window.showSaveDialog(options));
    await this.readFile();
    const text = edited(this.state.text, changes);
    await replaceText(file, text);
    Object.assign(this.state, { text, file: file.toString(), folder: dirname(file.fsPath), changes: {} });
    this.watch();
    this.page.send({ type: "saved", changes });
    await vscode.window.showTextDocument(file);
  }
}

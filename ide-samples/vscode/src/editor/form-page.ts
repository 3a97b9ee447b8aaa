// The run form's side in the extension.

import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { join as shellLine } from "shlex";
import * as vscode from "vscode";
import { edited, fieldsFor, valuesOf } from "../model/form";
import { targetName, type Target } from "../model/host";
import { preview, whereabouts, type Run } from "../model/run";
import { finding } from "../model/wording";
import { unlessMissing } from "../project/local-files";
import { describe, Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { FromForm, ToForm, Values } from "../webview/messages";
import { placeOf, type Hosts } from "./hosts";
import { answered } from "./messages";
import { Page } from "./page";
import { currentFolder, projectAt, readSpec, runOf, submit } from "./running";

/** A job that runs anywhere, for a newcomer to start from. */
const FIRST_JOB = "command: [hostname]\ntime: 5m\n";

export async function newJob(hosts: Hosts, home: vscode.Uri, host?: string): Promise<void> {
  const folder = await currentFolder();
  const found = await projectAt(folder);
  const project = !host || placeOf(found).host === host ? found : undefined;
  const target = await hosts.target(project ? placeOf(project) : { host });
  const { spec } = await target.host.link.insist("spec.read", { text: FIRST_JOB });
  new FormPage(hosts, home, { target, spec, folder, project }, FIRST_JOB);
}

export async function openInForm(hosts: Hosts, home: vscode.Uri, document: vscode.TextDocument): Promise<void> {
  const run = await runOf(hosts, document);
  if (run.spec.script_name === basename(document.fileName))
    throw new Failure("invalid_spec", "only a spec opens in the form");
  new FormPage(hosts, home, { ...run, file: undefined }, document.getText(), document.uri);
}

/** Writing to the disk behind an editor's unsaved changes would leave two versions. */
async function replaceText(file: vscode.Uri, text: string): Promise<void> {
  const open = vscode.workspace.textDocuments.find(({ uri, isDirty }) => isDirty && uri.toString() === file.toString());
  if (!open) return vscode.workspace.fs.writeFile(file, Buffer.from(text));
  const edit = new vscode.WorkspaceEdit();
  edit.replace(file, new vscode.Range(0, 0, open.lineCount, 0), text);
  if (!(await vscode.workspace.applyEdit(edit)) || !(await open.save())) {
    throw new Failure("storage", `${open.fileName} could not be saved`);
  }
}

class FormPage {
  private readonly page: Page<ToForm, FromForm>;
  private values: Values;
  /** The values as they were opened or last saved. */
  private before: Values;
  private targets: Target[] = [];
  private previews = 0;

  /** `text` reads as the spec of `run`. */
  constructor(
    private readonly hosts: Hosts,
    home: vscode.Uri,
    private run: Run,
    private text: string,
    private file?: vscode.Uri,
  ) {
    this.values = this.before = valuesOf(run.spec);
    const title = file ? `Run ${basename(file.path)}` : "New Job";
    this.page = new Page(home, "form", title, (message) => this.receive(message));
  }

  private async receive(message: FromForm): Promise<void> {
    if (message.type === "ready") return this.showFields();
    if (message.type === "target") {
      this.run = { ...this.run, target: this.targets[message.index] ?? this.run.target };
      return this.showFields();
    }
    this.values = { ...this.values, ...message.values };
    if (message.type === "changed") return this.showPreview();
    if (message.type === "save") return this.save();
    await this.hosts.connect(this.run.target.host.name);
    submit(await this.filled());
  }

  /** The file may have been edited since the form opened. */
  private async edited(values = this.values): Promise<string> {
    const open = vscode.workspace.textDocuments.find(({ uri }) => uri.toString() === this.file?.toString());
    const onDisk =
      this.file?.scheme === "file" ? await readFile(this.file.fsPath, "utf8").catch(unlessMissing) : undefined;
    this.text = open?.isDirty ? open.getText() : (onDisk ?? this.text);
    return edited(this.text, this.before, values);
  }

  private async filled(): Promise<Run> {
    const { target, folder } = this.run;
    return { ...this.run, spec: await readSpec(target.host, await this.edited(), "the form", folder) };
  }

  private async showFields(): Promise<void> {
    const { target, project } = this.run;
    const { host, cluster } = target;

    let queues: wire.Queue[] = [];
    try {
      // A profile may be new, or edited.
      await host.loadClusters();
      ({ queues } = await host.link.insist("cluster.queues", { cluster }));
    } catch (error) {
      // The preview says what is wrong with the cluster.
      this.hosts.log.appendLine(`[${host.name}] cluster.queues: ${describe(error)}`);
    }
    if (this.run.target !== target) return;
    // A project's folder is on one host.
    this.targets = this.hosts.targets().filter((other) => !project || other.host === host);
    this.page.send({
      type: "fields",
      targets: this.targets.map(targetName),
      chosen: this.targets.map(targetName).indexOf(targetName(target)),
      fields: fieldsFor(host.cluster(cluster)?.capabilities ?? {}, queues, this.values),
      values: this.values,
      note: whereabouts(this.run),
    });
    await this.showPreview();
  }

  private async showPreview(): Promise<void> {
    const turn = ++this.previews;
    const notes = (found: wire.Diagnostic[]) => found.map((one) => ({ severity: one.severity, text: finding(one) }));
    let message: ToForm;
    try {
      const { script, submit_command, launch_command, diagnostics } = await preview(await this.filled());
      const commands = { submit: shellLine(submit_command), launch: shellLine(launch_command) };
      message = { type: "preview", shown: { script, ...commands }, notes: notes(diagnostics) };
    } catch (error) {
      const found = error instanceof Failure ? error.data.diagnostics : undefined;
      message = {
        type: "preview",
        notes: found?.length ? notes(found) : [{ severity: "error", text: describe(error) }],
      };
    }
    if (turn === this.previews) this.page.send(message);
  }

  private async save(): Promise<void> {
    const { values } = this;
    const text = await this.edited(values);
    const defaultUri = this.file ?? vscode.Uri.file(join(this.run.folder ?? homedir(), "job.yaml"));
    const options = { title: "Save as Spec", defaultUri, filters: { Spec: ["yaml", "yml"] } };
    this.file = await answered(vscode.window.showSaveDialog(options));
    await replaceText(this.file, text);
    [this.text, this.before] = [text, values];
    await vscode.window.showTextDocument(this.file);
  }
}

// Debugging: what F5 launches, attaching to a job, and the editor's end of the debug adapter.

import { resolve } from "node:path";
import * as vscode from "vscode";
import type { Reply, Request } from "../model/debug-adapter";
import { DebugSession, forDebugger } from "../model/debug-session";
import type { Target } from "../model/host";
import { inert } from "../model/inert";
import { reference } from "../model/job-table";
import type { JobTree } from "../model/job-tree";
import type { Run } from "../model/run";
import { label } from "../model/wording";
import type { Project } from "../project/project";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { DebugNotes } from "./debug-notes";
import { placeOf, type Hosts, type Place } from "./hosts";
import { isJobFile, jobFiles, projectOn } from "./job-files";
import { canEnter, jobPicker } from "./job-picker";
import { answered, command, report } from "./messages";
import { DEBUG_TYPE, rankChooser } from "./rank-chooser";
import { carryOut, currentFolder, documentAt, projectAt, readSpec, runOf, submit } from "./running";
import { inTerminal } from "./terminals";

/** The key in the workspace's storage of the spec that was last debugged. */
const LAST_SPEC = "debugged.v1";

interface Configuration extends vscode.DebugConfiguration, Place {
  spec?: string | object;
  in?: string | number;
  job?: string | number;
  noLint?: boolean;
}

interface Plan {
  target: Target;
  project?: Project;
  /** Absent for `attach`. */
  run?: Run;
}

export function debugging(hosts: Hosts, tree: JobTree, state: vscode.Memento): vscode.Disposable[] {
  const [picker, notes] = [jobPicker(hosts, tree), new DebugNotes(hosts, state)];

  /** The open file if it is a job's, else the one that was last debugged, else the only one. */
  async function chooseSpec(): Promise<string> {
    const open = vscode.window.activeTextEditor?.document;
    if (open?.uri.scheme === "file" && isJobFile(hosts, open.uri.path, open.getText(), open.languageId))
      return open.fileName;
    // The cluster tells how its batch scripts look.
    await hosts.target(placeOf(await projectAt(await currentFolder())));
    const items = (await jobFiles(hosts)).map((uri) => ({ uri, label: inert(vscode.workspace.asRelativePath(uri)) }));
    if (items.length === 0) {
      const hint = 'make one with "rmproxy: New Job", and save it in this folder';
      throw new Failure("not_found", "there is no spec or batch script that says how to run this program", { hint });
    }
    const known = items.length === 1 ? items[0] : items.find(({ uri }) => uri.fsPath === state.get(LAST_SPEC));
    return (known ?? (await answered(vscode.window.showQuickPick(items, { placeHolder: "Debug which job?" })))).uri
      .fsPath;
  }

  /** Fills in what the user has left out, and checks it before a session is shown. */
  async function complete(given: Configuration, folder?: vscode.WorkspaceFolder): Promise<Configuration | undefined> {
    const configuration = { ...given };
    if (given.request === "attach" && given.job === undefined) {
      const { host, job } = await picker.ask(canEnter);
      Object.assign(configuration, { host: host.name, ...reference(job) });
    } else if (given.request === "launch" && given.spec === undefined) {
      configuration.spec = await chooseSpec();
      configuration.name ||= vscode.workspace.asRelativePath(configuration.spec);
    }
    const { target, run } = await planOf(hosts, configuration, folder);
    if (typeof configuration.spec === "string") await state.update(LAST_SPEC, configuration.spec);
    if (run && given.noDebug) return void submit(run);
    await target.host.need("dap", "to debug");
    // A launch has a terminal, which the console must not cover.
    return { internalConsoleOptions: run ? "neverOpen" : undefined, ...configuration };
  }

  const start = (configuration: Omit<Configuration, "type">, uri?: vscode.Uri) => {
    const folder = (uri && vscode.workspace.getWorkspaceFolder(uri)) ?? vscode.workspace.workspaceFolders?.[0];
    return vscode.debug.startDebugging(folder, { type: DEBUG_TYPE, request: "launch", name: "", ...configuration });
  };

  /** The files whose launches are under way, so that a double click submits one job. */
  const launching = new Set<string | undefined>();
  async function launchFile(uri?: vscode.Uri): Promise<void> {
    if (launching.has(uri?.fsPath)) return;
    launching.add(uri?.fsPath);
    try {
      await start(uri ? { name: vscode.workspace.asRelativePath(uri), spec: uri.fsPath } : {}, uri);
    } finally {
      launching.delete(uri?.fsPath);
    }
  }

  return [
    vscode.debug.registerDebugConfigurationProvider(DEBUG_TYPE, {
      // Without a launch.json, it is empty.
      resolveDebugConfiguration: (_, given) => ({ ...given, type: DEBUG_TYPE, request: given.request || "launch" }),
      resolveDebugConfigurationWithSubstitutedVariables: (folder, given) =>
        complete(given, folder).catch((error: unknown) => void report(error)),
    }),
    vscode.debug.registerDebugAdapterDescriptorFactory(DEBUG_TYPE, {
      // A restart comes here with the old configuration, so its spec is read again.
      createDebugAdapterDescriptor: async ({ configuration, workspaceFolder }) =>
        new vscode.DebugAdapterInlineImplementation(
          adapter(await planOf(hosts, configuration, workspaceFolder), notes),
        ),
    }),
    command("debug", (uri?: vscode.Uri) => launchFile(uri instanceof vscode.Uri ? uri : undefined)),
    picker.one("attach", canEnter, async ({ host, job }) => {
      const hasStarted = await start({ request: "attach", name: label(job), host: host.name, ...reference(job) });
      // The editor opens this view for a breakpoint, but not for a pause.
      if (hasStarted) await vscode.commands.executeCommand("workbench.view.debug");
    }),
    ...rankChooser(),
  ];
}

async function planOf(hosts: Hosts, configuration: Configuration, workspace?: vscode.WorkspaceFolder): Promise<Plan> {
  const { spec, host, cluster, request } = configuration;
  const folder = workspace?.uri.fsPath ?? (await currentFolder());
  const options = { within: configuration.in?.toString(), noLint: configuration.noLint || undefined };
  if (request === "launch" && typeof spec === "string") {
    const document = await documentAt(vscode.Uri.file(resolve(folder ?? "", spec)));
    const run = await runOf(hosts, document, { host, cluster });
    return { ...run, run: { ...run, ...options } };
  }
  const project = await projectAt(folder);
  const own = placeOf(project);
  const target = await hosts.target(host ? { host, cluster } : { host: own.host, cluster: cluster ?? own.cluster });
  if (request !== "launch") return { target, project: await projectOn(target.host) };
  const read = await readSpec(target.host, JSON.stringify(spec), "launch.json", folder);
  return { target, project, run: { target, project, folder, spec: read, ...options } };
}

function adapter({ target, project, run }: Plan, notes: DebugNotes): vscode.DebugAdapter {
  const replies = new vscode.EventEmitter<Reply>();
  const session = new DebugSession(target, project, {
    receive: (reply) => replies.fire(reply),
    launch: async (signal) => run && launch(run, signal),
    begun: (job) => notes.add({ host: target.host.name, cluster: target.cluster, job }),
    refused: (cause) => report(new Error(cause)),
  });
  return {
    onDidSendMessage: replies.event,
    handleMessage: (message) => session.send(message as Request),
    dispose: () => session.dispose(),
  };
}

/** Runs the job in a terminal, as Run does. Resolves once it is submitted, or cannot be. */
function launch(run: Run, leaving: AbortSignal): Promise<wire.Job | undefined> {
  return new Promise((settle) => {
    const giveUp = (): void => pane.interrupt();
    const submitted = (job?: wire.Job): void => {
      leaving.removeEventListener("abort", giveUp);
      settle(job);
    };
    const pane = inTerminal(run.spec.name ?? run.file ?? "Job", (pane) =>
      carryOut(forDebugger(run), pane, true, submitted).finally(submitted),
    );
    leaving.addEventListener("abort", giveUp);
  });
}

import * as vscode from "vscode";
import { clusterRestorer, showCluster } from "./editor/cluster-page";
import { conflictsView } from "./editor/conflicts";
import { debugging } from "./editor/debugging";
import { fileProvider } from "./editor/files";
import { formRestorer, newJob, openInForm } from "./editor/form-page";
import { Hosts } from "./editor/hosts";
import { jobCommands } from "./editor/job-commands";
import { JobsView } from "./editor/jobs-view";
import { keptNodes } from "./editor/kept-nodes";
import { Language } from "./editor/language";
import { command } from "./editor/messages";
import { notifyOfEnds, statusBar } from "./editor/notices";
import { resumeRuns } from "./editor/resuming";
import { runViews } from "./editor/run-views";
import { documentAt, runCommands } from "./editor/running";
import { shells } from "./editor/shells";
import { StacksView } from "./editor/stacks-view";
import { taskProvider } from "./editor/tasks";
import { textProvider } from "./editor/texts";
import { LOCAL } from "./link/route";

export function activate(context: vscode.ExtensionContext): void {
  const { subscriptions, extensionUri: home } = context;
  const hosts = new Hosts(context);
  const { tree } = new JobsView(hosts, subscriptions);
  const hostIn = (row?: string) => tree.row(row ?? "")?.host;
  const chosenHost = async (row?: string) => hostIn(row) ?? hosts.pick();
  notifyOfEnds(hosts);
  resumeRuns(hosts, context.workspaceState);
  subscriptions.push(
    hosts,
    statusBar(hosts),
    textProvider(),
    fileProvider(hosts),
    taskProvider(hosts),
    ...new Language(hosts).register(),
    formRestorer(hosts, home),
    clusterRestorer(hosts, home),
    ...jobCommands(hosts, tree, home),
    ...runCommands(hosts),
    ...conflictsView(),
    ...runViews(hosts, tree, context),
    ...debugging(hosts, tree, context.workspaceState),
    ...new StacksView().register(hosts, tree),
    ...shells(hosts, tree, context.workspaceState),
    ...keptNodes(hosts, tree),
    command("connect", () => hosts.connect()),
    command("connectLocal", () => hosts.connect(LOCAL)),
    command("reconnect", (row?: string) => hosts.connect(hostIn(row)?.name)),
    command("disconnect", async (row?: string) => (await chosenHost(row)).link.disconnect()),
    command("forget", async (row?: string) => hosts.forget(await chosenHost(row))),
    command("install", async (row?: string) => hosts.install(await chosenHost(row))),
    command("chooseCluster", () => hosts.choose()),
    command("showLog", () => hosts.log.show()),
    command("newJob", (row?: string) => newJob(hosts, home, hostIn(row)?.name)),
    command("openInForm", async (uri?: vscode.Uri) => openInForm(hosts, home, await documentAt(uri))),
    command("showCluster", async (row?: string) => {
      const host = hostIn(row);
      // `local` is on every host, and is seldom what is meant.
      const several = host && host.clusters.filter(({ name }) => name !== LOCAL).length > 1;
      showCluster(hosts, home, several ? await hosts.pickCluster(host.name) : await hosts.target({ host: host?.name }));
    }),
  );
  hosts.restore();
}

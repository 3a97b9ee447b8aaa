// The hosts of this window, and the cluster that jobs go to.

import { EventEmitter } from "node:events";
import * as vscode from "vscode";
import { Link } from "../link/link";
import { LOCAL } from "../link/route";
import { Refusal } from "../link/session";
import { Host, targetName, type Target } from "../model/host";
import { inert } from "../model/inert";
import type { ProjectFile } from "../project/project";
import { describe, Failure } from "../protocol/failure";
import { VERSION } from "../protocol/generated";
import type * as wire from "../protocol/generated";
import { loginTo, pickHostName } from "./login";
import { answered, busy, confirm, Dismissed, report, setting } from "./messages";

/** Keys of the editor's storage. A new format gets a new key. */
const STORED = { known: "hosts.v1", connected: "connected.v1", chosen: "target.v1", prefixes: "prefixes.v1" };

export interface Place {
  host?: string;
  cluster?: string;
}

export function placeOf(project?: ProjectFile): Place {
  return project ? { host: project.host ?? LOCAL, cluster: project.cluster } : {};
}

export class Hosts extends EventEmitter<{ jobs: []; clusters: []; ended: [Host, wire.Job]; connected: [Host] }> {
  readonly log = vscode.window.createOutputChannel("rmproxy");
  private readonly hosts = new Map<string, Host>();

  constructor(private readonly context: vscode.ExtensionContext) {
    super();
    this.setMaxListeners(0);
    for (const name of context.globalState.get<string[]>(STORED.known, [])) this.get(name);
  }

  all(): Host[] {
    return [...this.hosts.values()];
  }

  /** The directive prefixes of all clusters so far, so that scripts are recognised before a connection. */
  get prefixes(): string[] {
    return this.context.globalState.get(STORED.prefixes, []);
  }

  restore(): void {
    if (!setting<boolean>("connectOnStartup")) return;
    for (const name of this.context.workspaceState.get<string[]>(STORED.connected, []))
      this.hosts.get(name)?.link.resume();
  }

  async connect(name?: string): Promise<Host> {
    const host = this.get(name ?? (await answered(pickHostName([...this.hosts.keys()]))));
    try {
      await busy(`Connecting to ${host.name}`, () => host.ready());
    } catch (error) {
      if (!(error instanceof Refusal && error.remedy === "install" && host.name !== LOCAL)) throw error;
      const what = "It is one file in your home folder there, and needs no root and no open port.";
      if (!(await confirm(`${describe(error)} Install it?`, [what], "Install"))) throw new Dismissed("cancelled");
      await this.install(host);
    }
    return host;
  }

  async install(host: Host): Promise<void> {
    const options = {
      location: vscode.ProgressLocation.Notification,
      title: inert(`Installing proxyctl on ${host.name}`),
    };
    await vscode.window.withProgress(options, () => host.link.install().then(() => host.ready()));
  }

  forget(host: Host): void {
    host.link.disconnect();
    this.hosts.delete(host.name);
    this.store(STORED.known, (names) => names.filter((name) => name !== host.name));
    this.emit("jobs");
    this.emit("clusters");
  }

  async pick(): Promise<Host> {
    const items = this.all().map((host) => ({ host, label: inert(host.name), description: host.link.state }));
    if (items.length === 0) throw new Failure("connection", "there is no host yet", { hint: "connect to one first" });
    return (await answered(vscode.window.showQuickPick(items, { placeHolder: "Which host?" }))).host;
  }

  targets(): Target[] {
    const live = this.all().filter((host) => host.link.state !== "disconnected");
    return live.flatMap((host) => host.clusters.map(({ name }) => ({ host, cluster: name })));
  }

  /** The cluster at `place`, else the chosen one, else the only host's default. It neither asks nor connects. */
  current(place: Place = {}): Target | undefined {
    const targets = this.targets();
    const at = ({ host, cluster }: Place) =>
      targets.find((target) => target.host.name === host && target.host.cluster(cluster)?.name === target.cluster);
    if (place.host) return at(place);
    const chosen = this.context.workspaceState.get<Place>(STORED.chosen, {});
    const names = [...new Set(targets.map(({ host }) => host.name))];
    const only = names.length === 1 ? names[0] : undefined;
    return at({ ...chosen, cluster: place.cluster ?? chosen.cluster }) ?? at({ host: only, cluster: place.cluster });
  }

  /** Like `current`, but connects and asks where it must. */
  async target(place: Place = {}): Promise<Target> {
    if (place.host || this.targets().length === 0) await this.connect(place.host);
    const found = this.current(place);
    if (found) return found.host.ready().then(() => found);
    if (!place.cluster) return this.choose(place.host);
    const known = this.targets().map(targetName).join(", ");
    throw new Failure("unknown_cluster", `there is no cluster "${place.cluster}"`, { hint: `there are ${known}` });
  }

  async pickCluster(only?: string): Promise<Target> {
    if (this.targets().length === 0) await this.connect();
    // A profile may be new.
    await Promise.all(this.all().flatMap((host) => (host.link.state === "connected" ? host.loadClusters() : [])));
    const items = this.targets()
      .filter(({ host }) => !only || host.name === only)
      .map((target) => ({
        target,
        label: inert(targetName(target)),
        description: inert(target.host.cluster(target.cluster)?.scheduler ?? "misconfigured"),
      }));
    return (await answered(vscode.window.showQuickPick(items, { placeHolder: "Which cluster?" }))).target;
  }

  /** Asks where this workspace's jobs go. */
  async choose(only?: string): Promise<Target> {
    const target = await this.pickCluster(only);
    await this.context.workspaceState.update(STORED.chosen, { host: target.host.name, cluster: target.cluster });
    this.emit("clusters");
    return target;
  }

  dispose(): void {
    for (const host of this.all()) host.link.removeAllListeners().disconnect();
    this.log.dispose();
  }

  private get(name: string): Host {
    const known = this.hosts.get(name);
    if (known) return known;
    const host = new Host(new Link(name, () => loginTo(name, this.context, this.log)));
    this.hosts.set(name, host);
    host.on("jobs", () => this.emit("jobs"));
    host.on("ended", (job) => this.emit("ended", host, job));
    host.on("trouble", report);
    host.on("clusters", () => {
      const prefixes = host.clusters.flatMap((cluster) => cluster.capabilities?.directive_prefix ?? []);
      this.store(STORED.prefixes, (before) => [...before, ...prefixes]);
      this.emit("clusters");
    });
    host.on("outdated", (error) => void this.offerUpgrade(host, error).catch(report));
    host.link.on("connected", () => {
      this.store(STORED.known, (names) => [...names, name]);
      this.emit("connected", host);
    });
    host.link.on("loginNeeded", () => {
      this.offerConnect(name, `${name} asks you to log in.`, "Log In");
      this.emit("clusters");
    });
    host.link.on("state", () => this.stateChanged(host));
    host.link.on("stalled", (path) => {
      void vscode.window.showWarningMessage(inert(`Waiting for ${path} on ${name}: its file system does not answer.`));
    });
    host.link.on("gaveUp", (problem) => this.offerConnect(name, describe(problem), "Connect"));
    return host;
  }

  private offerConnect(name: string, text: string, action: string): void {
    void vscode.window.showWarningMessage(inert(text), action).then((yes) => {
      if (yes) this.connect(name).catch(report);
    });
  }

  /** `error` says what the older daemon has stopped, if anything. */
  private async offerUpgrade(host: Host, error?: Error): Promise<void> {
    const lack = error?.message ?? `proxyctl ${host.outdated} on ${host.name} is older than this extension's`;
    const text = inert(`${lack}. Jobs go on during an upgrade, and terminals and debug sessions end.`);
    const show = error ? "showWarningMessage" : "showInformationMessage";
    if (!(await vscode.window[show](text, "Upgrade")) || !host.outdated) return;
    await this.install(host);
    void vscode.window.showInformationMessage(inert(`${host.name} now has proxyctl ${VERSION}.`));
  }

  private stateChanged({ name, link }: Host): void {
    this.log.appendLine(`[${name}] ${link.state}${link.problem ? `: ${describe(link.problem)}` : ""}`);
    // While it is connecting, a host stays as the last window left it.
    if (link.state !== "connecting") {
      const others = this.context.workspaceState.get<string[]>(STORED.connected, []).filter((other) => other !== name);
      void this.context.workspaceState.update(
        STORED.connected,
        link.state === "disconnected" ? others : [...others, name],
      );
    }
    this.emit("clusters");
  }

  /** Other windows write these lists too. */
  private store(key: string, change: (before: string[]) => string[]): void {
    const before = this.context.globalState.get<string[]>(key, []);
    const after = [...new Set(change(before))];
    if (after.length !== before.length) void this.context.globalState.update(key, after);
  }
}

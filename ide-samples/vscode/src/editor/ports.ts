// The Ports view: tunnels to jobs' servers, which last until their jobs end and come back after a reload.

import * as vscode from "vscode";
import type { Host } from "../model/host";
import { inert } from "../model/inert";
import { identity, reference } from "../model/job-table";
import { Tunnel } from "../model/tunnel";
import { label } from "../model/wording";
import { describe, isFailure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Hosts } from "./hosts";
import type { Chosen } from "./job-picker";
import { answered, busy, command, report } from "./messages";

/** A key of the workspace's storage. A new format gets a new key. */
const STORED = "ports.v1";

interface StoredPort {
  host: string;
  job: ReturnType<typeof reference>;
  port: number;
  localPort?: number;
}

export class Ports implements vscode.TreeDataProvider<string> {
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  /** By their rows' ids. */
  private readonly tunnels = new Map<string, Tunnel>();
  /** Those of the last window, until their hosts are connected. */
  private earlier: StoredPort[];
  private isDisposed = false;

  constructor(
    private readonly hosts: Hosts,
    private readonly storage: vscode.Memento,
  ) {
    this.earlier = storage.get<StoredPort[]>(STORED, []);
  }

  register(): vscode.Disposable[] {
    const view = vscode.window.createTreeView("rmproxy.ports", { treeDataProvider: this });
    this.hosts.on("connected", (host) => {
      for (const stored of this.earlier) if (stored.host === host.name) this.restore(host, stored).catch(report);
    });
    this.hosts.on("clusters", () => {
      for (const tunnel of this.all()) if (!this.hosts.all().includes(tunnel.host)) tunnel.close();
      this.changed.fire(undefined);
    });
    const onRow = (name: string, act: (tunnel: Tunnel) => unknown) =>
      command(name, (id?: string) => {
        const tunnel = this.tunnels.get(id ?? "");
        return tunnel && act(tunnel);
      });
    return [
      view,
      this,
      onRow("browsePort", browse),
      onRow("copyUrl", copyUrl),
      onRow("closePort", (tunnel) => tunnel.close()),
    ];
  }

  all(): Tunnel[] {
    return [...this.tunnels.values()];
  }

  getChildren(parent?: string): string[] {
    return parent ? [] : [...this.tunnels.keys()];
  }

  getTreeItem(id: string): vscode.TreeItem {
    const tunnel = this.tunnels.get(id);
    if (!tunnel) return { id, label: "" };
    const { host, job, port, localPort } = tunnel;
    const isOpen = localPort !== undefined && host.link.state === "connected";
    const state = isOpen ? "" : localPort ? ` · ${host.link.state}` : " · waits for the job";
    const [name, description] = [label(job), `${localPort ? `127.0.0.1:${localPort} → ` : "port "}${port}${state}`];
    return {
      id,
      label: inert(name),
      description,
      accessibilityInformation: { label: `${name} ${description}` },
      iconPath: new vscode.ThemeIcon(isOpen ? "plug" : localPort ? "debug-disconnect" : "watch"),
      contextValue: isOpen ? "open" : "waiting",
    };
  }

  /** The tunnel to that port of the job, which is made unless there is one. */
  forward(host: Host, job: wire.Job, port: number, localPort?: number): Tunnel {
    const id = `${host.name} ${identity(job)} ${port}`;
    const known = this.tunnels.get(id);
    if (known) return known;
    const tunnel = new Tunnel(host, job, port, localPort);
    this.tunnels.set(id, tunnel);
    // Whoever waits for it says why it did not open.
    tunnel.opened.catch(() => {});
    tunnel.on("changed", () => this.update());
    tunnel.on("trouble", (error) => {
      void vscode.window.showWarningMessage(inert(`Port ${port} of ${label(job)}: ${describe(error)}`));
    });
    void tunnel.closed.then(() => this.tunnels.delete(id) && this.update());
    this.update();
    return tunnel;
  }

  async openInBrowser({ host, job }: Chosen): Promise<void> {
    await host.need("channels", "to forward a port");
    const known = this.all().filter((tunnel) => tunnel.host === host && identity(tunnel.job) === identity(job));
    const printed = (await host.link.has("job_sources"))
      ? await host.link.call("job.ports", reference(job))
      : undefined;
    const port = await askPort(job, printed?.ports ?? known.map(({ port }) => port));
    await browse(this.forward(host, job, port));
  }

  dispose(): void {
    this.isDisposed = true;
    for (const tunnel of this.all()) tunnel.close();
  }

  private async restore(host: Host, stored: StoredPort): Promise<void> {
    const job = await host.link.insist("job.status", stored.job).catch((error: unknown) => {
      if (!isFailure(error, "unknown_job")) throw error;
    });
    this.earlier = this.earlier.filter((other) => other !== stored);
    if (job && !job.final) this.forward(host, job, stored.port, stored.localPort);
    this.update();
  }

  private update(): void {
    if (this.isDisposed) return;
    const stored = ({ host, job, port, localPort }: Tunnel) => ({
      host: host.name,
      job: reference(job),
      port,
      localPort,
    });
    void this.storage.update(STORED, [...this.earlier, ...this.all().map(stored)]);
    void vscode.commands.executeCommand("setContext", "rmproxy.hasPorts", this.tunnels.size > 0);
    this.changed.fire(undefined);
  }
}

async function askPort(job: wire.Job, printed: number[]): Promise<number> {
  const seen = printed.length > 0 ? ` Its output names ${printed.join(", ")}.` : "";
  const prompt = inert(`The port that the server of ${label(job)} listens on, on its first node.${seen}`);
  const isPort = (text: string) => /^\s*\d{1,5}\s*$/.test(text) && Number(text) > 0 && Number(text) < 65_536;
  const validateInput = (text: string) => (isPort(text) ? undefined : "Give a number from 1 to 65535, such as 8888.");
  return Number(await answered(vscode.window.showInputBox({ prompt, value: String(printed[0] ?? ""), validateInput })));
}

export async function browse(tunnel: Tunnel): Promise<void> {
  const url = await busy(`Reaching port ${tunnel.port} of ${label(tunnel.job)}`, () => tunnel.url());
  await vscode.env.openExternal(vscode.Uri.parse(url));
}

export async function copyUrl(tunnel: Tunnel): Promise<void> {
  await vscode.env.clipboard.writeText(await tunnel.url());
  vscode.window.setStatusBarMessage("The URL is on the clipboard", 5000);
}

// A job's files on the cluster: browsing, reading, following and saving them.

import { homedir } from "node:os";
import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import * as vscode from "vscode";
import { followFile } from "../model/follow";
import type { Host } from "../model/host";
import { inert } from "../model/inert";
import { sizeOf } from "../model/sizes";
import { download, readRemote } from "../project/download";
import { Failure, isFailure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Hosts } from "./hosts";
import { answered, setting } from "./messages";
import { inTerminal } from "./terminals";

const SCHEME = "rmproxy";
/** The editor holds a file whole, so a larger one is followed from its end instead. */
const MAX_OPENED_BYTES = 32 << 20;
const MAX_ENTRIES = 10_000;
/** The pause between two looks at a file that is shown. A large one, which is read whole, gets a longer one. */
const LOOK_MS = 3000;
const BYTES_PER_MS = 256;

const changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();

/** An authority would lose its letter case, so the host is the query. */
export function remoteUri(host: Host, path: string): vscode.Uri {
  return vscode.Uri.from({ scheme: SCHEME, path, query: host.name });
}

/** Has the editor read a file anew, if it holds that. */
export function rereadFile(uri: vscode.Uri): void {
  changed.fire([{ type: vscode.FileChangeType.Changed, uri }]);
}

export function fileProvider(hosts: Hosts): vscode.Disposable {
  /** The version and size that the editor was last given, of each file that it holds. */
  const given = new Map<string, { version?: string; size: number; lookedAt: number }>();

  async function lookAgain(uri: vscode.Uri): Promise<void> {
    const [last, link] = [given.get(uri.toString()), hosts.all().find(({ name }) => name === uri.query)?.link];
    if (!last || link?.state !== "connected" || Date.now() - last.lookedAt < last.size / BYTES_PER_MS) return;
    // No second look starts while a file system holds up this one.
    last.lookedAt = Infinity;
    const now = await link.call("fs.stat", { path: uri.path }).catch(() => undefined);
    last.lookedAt = Date.now();
    if (now && now.version !== last.version) rereadFile(uri);
  }
  const looking = setInterval(() => {
    for (const { document } of vscode.window.visibleTextEditors) void lookAgain(document.uri);
  }, LOOK_MS);

  async function find(uri: vscode.Uri): Promise<[Host, wire.FileInfo]> {
    const host = hosts.all().find(({ name }) => name === uri.query);
    if (!host || host.link.state === "disconnected")
      throw vscode.FileSystemError.Unavailable(`Connect to ${uri.query} first.`);
    const file = await host.link.insist("fs.stat", { path: uri.path }).catch((error: unknown) => {
      throw isFailure(error, "not_found") ? vscode.FileSystemError.FileNotFound(uri) : error;
    });
    return [host, file];
  }
  const refuse = (uri: vscode.Uri): never => {
    throw vscode.FileSystemError.NoPermissions(uri);
  };
  const provider: vscode.FileSystemProvider = {
    onDidChangeFile: changed.event,
    watch: () => new vscode.Disposable(() => {}),
    async stat(uri) {
      const [, { kind, size, modified_at }] = await find(uri);
      const type = kind === "folder" ? vscode.FileType.Directory : vscode.FileType.File;
      return { type, size, ctime: 0, mtime: Date.parse(modified_at ?? "") || 0 };
    },
    async readFile(uri) {
      const [host, { path, size, version }] = await find(uri);
      given.set(uri.toString(), { version, size, lookedAt: Date.now() });
      if (size > MAX_OPENED_BYTES)
        throw vscode.FileSystemError.Unavailable(`${path} is too large to open: follow or save it.`);
      return host.link.persist((client) => buffer(readRemote(client, path, size)));
    },
    readDirectory: refuse,
    createDirectory: refuse,
    writeFile: refuse,
    delete: refuse,
    rename: refuse,
  };
  return vscode.Disposable.from(
    vscode.workspace.registerFileSystemProvider(SCHEME, provider, { isReadonly: true, isCaseSensitive: true }),
    vscode.workspace.onDidCloseTextDocument(({ uri, isClosed }) => isClosed && given.delete(uri.toString())),
    new vscode.Disposable(() => clearInterval(looking)),
  );
}

const FOLLOW = { iconPath: new vscode.ThemeIcon("terminal"), tooltip: "Follow in a terminal" };
const SAVE = { iconPath: new vscode.ThemeIcon("cloud-download"), tooltip: "Save on this machine" };

interface Entry extends vscode.QuickPickItem {
  path: string;
}

async function entriesOf(host: Host, job: wire.Job, folder: string): Promise<[string, Entry[]]> {
  const list = await host.link.call("fs.list", { path: folder, limit: MAX_ENTRIES });
  const entries = list.entries.map(({ path: name, kind, size }): Entry => {
    const path = posix.join(list.path, name);
    if (kind === "folder") return { path, label: `$(folder) ${inert(name)}` };
    const stream = path === job.stdout ? " · output" : path === job.stderr ? " · errors" : "";
    return { path, label: `$(file) ${inert(name)}`, description: sizeOf(size) + stream, buttons: [FOLLOW, SAVE] };
  });
  const isOutput = ({ path }: Entry): number => Number(path === job.stdout || path === job.stderr);
  const up = { path: posix.dirname(list.path), label: "$(arrow-up) .." };
  const title = `${host.name}:${list.path}${list.next_cursor ? ` (the first ${MAX_ENTRIES} entries)` : ""}`;
  return [title, [...entries.sort((a, b) => isOutput(b) - isOutput(a)), up]];
}

export async function browse(host: Host, job: wire.Job, folder = job.cwd): Promise<void> {
  if (!folder) throw new Failure("not_found", "the job's folder is not known");
  const [title, items] = await entriesOf(host, job, folder);
  const pick = Object.assign(vscode.window.createQuickPick<Entry>(), { title: inert(title), items });
  const choice = new Promise<{ item?: Entry; button?: vscode.QuickInputButton }>((resolve) => {
    pick.onDidTriggerItemButton(resolve);
    pick.onDidAccept(() => resolve({ item: pick.selectedItems[0] }));
    pick.onDidHide(() => resolve({}));
    pick.show();
  });
  const { item, button } = await choice.finally(() => pick.dispose());
  if (!item) return;
  const file = await host.link.call("fs.stat", { path: item.path });
  if (file.kind === "folder") return browse(host, job, item.path);
  if (button === SAVE) return save(host, file);
  if (button !== FOLLOW && file.size <= MAX_OPENED_BYTES) {
    rereadFile(remoteUri(host, item.path));
    return vscode.commands.executeCommand("vscode.open", remoteUri(host, item.path));
  }
  inTerminal(posix.basename(item.path), ({ screen, signal }) =>
    followFile(host.link, job, item.path, screen, { tail: setting<number>("outputLines"), signal }),
  );
}

async function save(host: Host, file: wire.FileInfo): Promise<void> {
  const name = posix.basename(file.path);
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri ?? vscode.Uri.file(homedir());
  const to = await answered(vscode.window.showSaveDialog({ defaultUri: vscode.Uri.joinPath(folder, name) }));
  const options = {
    location: vscode.ProgressLocation.Notification,
    title: inert(`Fetching ${name}`),
    cancellable: true,
  };
  await vscode.window.withProgress(options, (_progress, token) => {
    const stop = new AbortController();
    token.onCancellationRequested(() => stop.abort());
    return host.link.persist(async (client) =>
      download(client, await client.call("fs.stat", { path: file.path }), to.fsPath, stop.signal),
    );
  });
}

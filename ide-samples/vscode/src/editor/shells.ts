// Terminals with a shell on the login node, in a job, or on new nodes. They outlast a broken link and a reload.

import * as vscode from "vscode";
import { newKey } from "../model/channel";
import type { Host } from "../model/host";
import { inert } from "../model/inert";
import { reference } from "../model/job-table";
import type { JobTree } from "../model/job-tree";
import { allocate, workFolder } from "../model/kept";
import { Shell, type ShellPlace } from "../model/shell";
import { label } from "../model/wording";
import { describe, isFailure } from "../protocol/failure";
import { placeOf, type Hosts } from "./hosts";
import { projectOn } from "./job-files";
import { canEnter, jobPicker } from "./job-picker";
import { askForNodes } from "./kept-nodes";
import { answered, busy, command } from "./messages";
import { currentFolder, projectAt } from "./running";

/** The key in the workspace's storage of the shells that are open. */
const STORED = "shells.v1";
/** Nodes that were asked for a shell are given back so long after it has gone, should we be unable to. */
const IDLE = "2m";

interface Stored extends ShellPlace {
  host: string;
  title: string;
}

export function shells(hosts: Hosts, tree: JobTree, state: vscode.Memento): vscode.Disposable[] {
  const stored = new Map(state.get<Stored[]>(STORED, []).map((place) => [place.channel, place]));
  const store = (): void => void state.update(STORED, [...stored.values()]);
  const open = new Map<vscode.Terminal, { shell: Shell; place: Stored }>();
  const forget = ({ channel }: Stored): void => {
    stored.delete(channel);
    store();
  };

  function show(host: Host, place: Stored): vscode.Terminal {
    const [written, ended] = [new vscode.EventEmitter<string>(), new vscode.EventEmitter<void>()];
    const shell = new Shell(host, place, { rows: 24, columns: 80 }, (text) => written.fire(text));
    const resize = ({ rows, columns }: vscode.TerminalDimensions) => shell.resize({ rows, columns });
    const run = async (): Promise<void> => {
      const isRestored = place.isOpen;
      const { error, signal } = await shell.run(store);
      if (!open.has(terminal)) return;
      forget(place);
      // The terminal stays, so that the cause can be read. Yesterday's shell needs no farewell.
      if (isRestored && isFailure(error, "not_found")) ended.fire();
      else if (error) shell.say(`\n${describe(error)}`, "error");
      else if (signal) shell.say(`\nThe shell was ended by signal ${signal}.`, "warning");
      else ended.fire();
    };
    const pty: vscode.Pseudoterminal = {
      onDidWrite: written.event,
      onDidClose: ended.event,
      open(size) {
        if (size) resize(size);
        void run();
      },
      // A reload calls this too, and only `onDidCloseTerminal` tells the two apart.
      close() {},
      handleInput: (keys) => shell.type(keys),
      setDimensions: resize,
    };
    const iconPath = new vscode.ThemeIcon("remote");
    const terminal = vscode.window.createTerminal({ name: inert(place.title), pty, iconPath });
    open.set(terminal, { shell, place });
    stored.set(place.channel, place);
    store();
    return terminal;
  }

  const start = (host: Host, title: string, place: Omit<ShellPlace, "channel">): void =>
    show(host, { ...place, host: host.name, title, channel: newKey() }).show();

  // The shells of the last window come back once their host is connected.
  const waiting = new Set(stored.values());
  hosts.on("clusters", () => {
    for (const place of waiting) {
      const host = hosts.all().find(({ name, link }) => name === place.host && link.state === "connected");
      if (host && waiting.delete(place)) show(host, place).show(true);
    }
  });

  return [
    vscode.window.onDidCloseTerminal((terminal) => {
      const closed = open.get(terminal);
      if (!closed || !open.delete(terminal)) return;
      if (terminal.exitStatus?.reason === vscode.TerminalExitReason.Shutdown) return closed.shell.leave();
      closed.shell.close();
      forget(closed.place);
    }),
    command("openTerminal", async (row?: string) => {
      const own = placeOf(await projectAt(await currentFolder()));
      const name = tree.row(row ?? "")?.host.name ?? own.host ?? hosts.current()?.host.name;
      const host = await hosts.connect(name);
      await host.need("channels", "for terminals");
      start(host, host.name, { cwd: await workFolder(host, await projectOn(host)) });
    }),
    jobPicker(hosts, tree).one("openJobTerminal", canEnter, async ({ host, job }) => {
      await host.need("channels", "for terminals");
      const { nodes } = await busy(`Entering ${label(job)}`, () => host.link.call("job.enter", reference(job)));
      const items = nodes.map((node) => ({ node, label: inert(node) }));
      const only = items.length === 1 ? items[0] : undefined;
      const { node } = only ?? (await answered(vscode.window.showQuickPick(items, { placeHolder: "Which node?" })));
      start(host, `${node}: ${label(job)}`, { ...reference(job), node });
    }),
    command("openNodesTerminal", async (row?: string) => {
      const { target, spec, project } = await askForNodes(hosts, tree.row(row ?? "")?.host);
      const request = { key: newKey(), spec: { ...spec, name: "shell" }, idle: IDLE };
      const job = await busy("Asking for nodes", () => allocate(target, request, project));
      start(target.host, label(job), { ...reference(job), ownsJob: true });
    }),
  ];
}

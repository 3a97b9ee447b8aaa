// Keep Nodes: asks for an allocation, shows its time in the status bar, and releases it.

import * as vscode from "vscode";
import { isYaml } from "../model/documents";
import type { Host, Target } from "../model/host";
import { inert } from "../model/inert";
import { reference } from "../model/job-table";
import type { JobTree } from "../model/job-tree";
import { allocate, KEPT, keptInWords, keptOn, roomFor, runsIn, secondsLeft, sizeInWords } from "../model/kept";
import { label, summary } from "../model/wording";
import type { Project } from "../project/project";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { placeOf, type Hosts } from "./hosts";
import { jobFiles, projectOn } from "./job-files";
import { answered, busy, command, confirm, gathered } from "./messages";
import { currentFolder, documentAt, projectAt } from "./running";

const REDRAW_MS = 300;
const CLOCK_MS = 5000;
/** With less time left, the status bar warns. */
const ENDING_SOON_SECONDS = 300;
/** So many specs are offered as sizes. */
const MOST_SPECS = 20;

export function keptNodes(hosts: Hosts, tree: JobTree): vscode.Disposable[] {
  const item = vscode.window.createStatusBarItem("kept", vscode.StatusBarAlignment.Left);
  Object.assign(item, { name: "rmproxy kept nodes", command: "rmproxy.releaseNodes" });
  const all = () => hosts.all().flatMap((host) => [keptOn(host) ?? []].flat().map((job) => ({ host, job })));
  const update = gathered(REDRAW_MS, () => {
    const [kept, now] = [all(), Date.now()];
    if (kept.length === 0) return item.hide();
    const isStale = kept.some(({ host }) => host.staleSince);
    const endsSoon = kept.some(({ job }) => (secondsLeft(job, now) ?? Infinity) < ENDING_SOON_SECONDS);
    item.text = `$(pinned) ${kept.map(({ job }) => keptInWords(job, now)).join(", ")}${isStale ? " (stale)" : ""}`;
    const lines = kept.map(({ host, job }) => `${host.name}: ${summary(job)}`);
    item.tooltip = [...lines, "Run and Debug use these nodes. Click to release them."].join("\n");
    item.backgroundColor = isStale || endsSoon ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    item.show();
  });
  hosts.on("jobs", update).on("clusters", update);
  const clock = setInterval(update, CLOCK_MS);
  return [
    item,
    new vscode.Disposable(() => clearInterval(clock)),
    command("keepNodes", async (row?: string) => {
      const { target, spec, project } = await askForNodes(hosts, tree.row(row ?? "")?.host, (host) => {
        const kept = keptOn(host);
        const hint = "to keep others, first release them in the status bar";
        if (kept) throw new Failure("key_conflict", `nodes are kept on ${host.name} already`, { hint });
      });
      await busy("Asking for nodes", () => allocate(target, { key: KEPT, spec: { ...spec, name: KEPT } }, project));
    }),
    command("releaseNodes", async () => {
      const items = all().map((kept) => ({ ...kept, label: inert(kept.host.name) }));
      if (items.length === 0) throw new Failure("unknown_job", "no nodes are kept");
      const only = items.length === 1 ? items[0] : undefined;
      const { host, job } =
        only ?? (await answered(vscode.window.showQuickPick(items, { placeHolder: "Which host?" })));
      const runs = runsIn(host, job).map((run) => `This cancels ${label(run)}.`);
      if (await confirm(`Release the nodes that are kept on ${host.name}?`, runs, "Release Nodes"))
        await host.link.call("job.cancel", reference(job));
    }),
  ];
}

/** Asks what to allocate on `on`, or else on the project's cluster. `check` can refuse the host before any question. */
export async function askForNodes(
  hosts: Hosts,
  on?: Host,
  check?: (host: Host) => void,
): Promise<{ target: Target; spec: wire.Spec; project?: Project }> {
  const own = placeOf(await projectAt(await currentFolder()));
  const target = await hosts.target(on && on.name !== own.host ? { host: on.name } : own);
  await target.host.need("allocations", "to keep nodes");
  check?.(target.host);
  const size = await askSize(hosts, target.host);
  const time = await answered(vscode.window.showInputBox({ prompt: "For how long? Such as 30m or 2h.", value: "1h" }));
  return { target, spec: { ...size, time: time.trim() }, project: await projectOn(target.host) };
}

async function askSize(hosts: Hosts, host: Host): Promise<wire.Spec> {
  const offer = async (uri: vscode.Uri) => {
    const name = vscode.workspace.asRelativePath(uri);
    const size = roomFor((await host.link.call("spec.read", { text: (await documentAt(uri)).getText(), name })).spec);
    return [{ label: inert(`Enough for ${name}`), description: inert(sizeInWords(size)), size }];
  };
  const specs = (await jobFiles(hosts)).filter(({ path }) => isYaml(path)).slice(0, MOST_SPECS);
  // A spec with a mistake is not offered.
  const offers = (await Promise.all(specs.map((uri) => offer(uri).catch(() => [])))).flat();
  if (offers.length > 0) {
    const items = [...offers, { label: "Another size…", size: undefined }];
    const { size } = await answered(vscode.window.showQuickPick(items, { placeHolder: "How many nodes?" }));
    if (size) return size;
  }
  const nodes = await askCount("The number of nodes", 1);
  return { nodes, tasks: await askCount("The number of ranks on all of them together. Each gets a CPU.", nodes) };
}

async function askCount(prompt: string, least: number): Promise<number> {
  const validateInput = (text: string) =>
    /^\s*\d{1,7}\s*$/.test(text) && Number(text) >= least ? undefined : `Give a number from ${least} up.`;
  return Number(await answered(vscode.window.showInputBox({ prompt, value: String(least), validateInput })));
}

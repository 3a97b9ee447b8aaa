// Start Jupyter on a Node: a run, a tunnel to it, and its URL.

import { existsSync } from "node:fs";
import { join } from "node:path";
import * as vscode from "vscode";
import type { Target } from "../model/host";
import { inert } from "../model/inert";
import { JUPYTER_FILE, jupyterJob } from "../model/jupyter";
import type { Screen } from "../model/screen";
import type { Tunnel } from "../model/tunnel";
import { label } from "../model/wording";
import type * as wire from "../protocol/generated";
import { placeOf, type Hosts } from "./hosts";
import { report } from "./messages";
import { browse, copyUrl, type Ports } from "./ports";
import { carryOut, currentFolder, documentAt, projectAt, readSpec } from "./running";
import { inTerminal, type Pane } from "./terminals";

/** The latest start on each host, and its tunnel once it has a job. */
const starts = new Map<string, { pane: Pane; tunnel?: Tunnel }>();

/** A second call, while the host's Jupyter starts or runs, shows that one. */
export async function startJupyter(hosts: Hosts, ports: Ports, hostName?: string): Promise<void> {
  const folder = await currentFolder();
  const found = await projectAt(folder);
  const project = !hostName || placeOf(found).host === hostName ? found : undefined;
  const target = await hosts.target(project ? placeOf(project) : { host: hostName });
  const { host } = target;
  await host.need("channels", "to forward a port");
  await host.need("records", "to start Jupyter");
  const { spec, port } = jupyterJob(await ownSpec(target, folder), await queuesOf(target));

  const last = starts.get(host.name);
  if (last?.pane.starting) return last.pane.terminal?.show(true);
  const live = ports.all().find((tunnel) => tunnel.host === host && (tunnel.token || tunnel === last?.tunnel));
  if (live && !live.job.cancel_requested) return void announce(live).catch(report);
  const run = { target, spec, folder, project, unfrozen: true as const };
  const pane = inTerminal("Jupyter", (pane) =>
    carryOut(run, pane, true, (job) => {
      const tunnel = ports.forward(host, job, port);
      starts.set(host.name, { pane, tunnel });
      // The run's terminal says why a job has ended.
      announce(tunnel, pane.screen).catch((error: unknown) => tunnel.job.final || report(error));
    }),
  );
  starts.set(host.name, { pane });
}

async function ownSpec({ host }: Target, folder?: string): Promise<wire.Spec> {
  const file = folder && join(folder, JUPYTER_FILE);
  if (!file || !existsSync(file)) return {};
  return readSpec(host, (await documentAt(vscode.Uri.file(file))).getText(), JUPYTER_FILE, folder);
}

/** None where the scheduler does not list them. */
async function queuesOf({ host, cluster }: Target): Promise<wire.Queue[]> {
  return (await host.link.call("cluster.queues", { cluster }).catch(() => undefined))?.queues ?? [];
}

/** The job may start much later, so the browser opens only on request. */
async function announce(tunnel: Tunnel, screen?: Screen): Promise<void> {
  const url = await tunnel.announcedUrl();
  const how = "For a notebook, choose Select Kernel, then Existing Jupyter Server, and paste the URL.";
  screen?.say(`Jupyter is ready at\n${url}\n${how} Cancel the job when you are done.`, "good");
  const text = inert(`Jupyter is ready in job ${label(tunnel.job)}. ${how}`);
  const choice = await vscode.window.showInformationMessage(text, "Copy the URL", "Open in the Browser");
  if (choice) await (choice === "Copy the URL" ? copyUrl : browse)(tunnel);
}

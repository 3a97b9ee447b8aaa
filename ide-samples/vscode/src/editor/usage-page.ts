// The usage page's side in the extension.

import * as vscode from "vscode";
import { outlast } from "../model/channel";
import { readFeed } from "../model/follow";
import { identity, reference } from "../model/job-table";
import { inSpecWords, rankName, UsageHistory } from "../model/usage";
import { label } from "../model/wording";
import type { Client } from "../protocol/client";
import { describe, sentence } from "../protocol/failure";
import type { FromUsage, ToUsage } from "../webview/usage-messages";
import type { Chosen } from "./job-picker";
import { Page } from "./page";

/** The ranks and the nodes that get a row. */
const MOST_ROWS = 256;
/** The pages that are still live, by host and job. */
const pages = new Map<string, Page<ToUsage, FromUsage>>();

export async function showUsage(home: vscode.Uri, { host, job }: Chosen): Promise<void> {
  await host.need("usage", "to show usage");
  const subject = `${host.name} ${identity(job)}`;
  const open = pages.get(subject);
  if (open) return open.panel.reveal();

  const [history, stop, title] = [new UsageHistory(), new AbortController(), `Usage of ${label(job)}`];
  let ending: string | undefined;
  const send = (): void => {
    const { latest } = history;
    const lost = host.link.state === "connected" ? undefined : `This is not current: ${host.name} is not connected.`;
    const sample = latest && {
      ...latest,
      waste: latest.waste.map((waste) => ({ ...waste, advice: inSpecWords(waste.advice) })),
      nodes: latest.nodes.slice(0, MOST_ROWS),
      ranks: latest.ranks.slice(0, MOST_ROWS).map((rank) => ({ ...rank, name: rankName(rank) })),
      rankCount: latest.ranks.length,
    };
    const [cpu, memory] = [history.chart("cpu_percent"), history.chart("rss_bytes")];
    page.send({ title, notice: ending ?? lost, cpu, memory, sample });
  };
  const page = new Page<ToUsage, FromUsage>(home, "usage", title, () => Promise.resolve(send()));
  pages.set(subject, page);
  page.panel.onDidDispose(() => stop.abort());
  host.link.on("state", send);

  const sampling = (client: Client) =>
    readFeed(client, "usage.subscribe", reference(job), stop.signal, (item) => {
      if (item.type === "end") return sentence(item.message);
      if (item.type === "sample") history.add(item);
      return void send();
    });
  void outlast(host.link, sampling, stop.signal)
    .catch(describe)
    .then((why) => {
      ending = `This is no longer live. ${why}`;
      pages.delete(subject);
      host.link.off("state", send);
      send();
    });
}

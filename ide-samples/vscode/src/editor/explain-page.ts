// The Explain page's side in the extension. It follows its jobs' states, and carries out its buttons.

import { join, split } from "shlex";
import * as vscode from "vscode";
import { explained } from "../model/explained";
import type { Host } from "../model/host";
import { canResubmit, clock } from "../model/job-rows";
import { identity, reference } from "../model/job-table";
import { label, plural } from "../model/wording";
import { describe } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { FromExplain, ToExplain } from "../webview/messages";
import { showCluster } from "./cluster-page";
import type { Hosts } from "./hosts";
import type { Chosen } from "./job-picker";
import { answered, confirm, gathered } from "./messages";
import { Page } from "./page";
import { resubmitOrLatest } from "./resubmitting";

const CHECK_MS = 500;
/** The actions that are a command on one job. */
const COMMANDS: Partial<Record<wire.ActionKind, string>> = {
  cancel: "cancel",
  release: "release",
  resume: "resume",
  explain: "explain",
  show_output: "showOutput",
  show_usage: "showUsage",
  show_stacks: "showStacks",
};
const QUESTIONS: Record<string, string> = {
  memory: "Memory per node, such as 8G",
  modules: "The modules to load, with spaces between them",
};

const pages = new Map<string, ExplainPage>();

export function showExplanation(hosts: Hosts, home: vscode.Uri, chosen: Chosen[]): void {
  const name = JSON.stringify(chosen.map(({ host, job }) => [host.name, identity(job)]));
  const open = pages.get(name);
  if (open) return open.reveal();
  const made = new ExplainPage(hosts, home, chosen);
  pages.set(name, made);
  made.page.panel.onDidDispose(() => pages.delete(name));
}

class ExplainPage {
  readonly page: Page<ToExplain, FromExplain>;
  private shown: ToExplain;
  /** By their buttons' ids. An id is never used again, so a click on a page that is being redrawn does no other thing. */
  private readonly actions: { host: Host; cluster: string; action: wire.Action }[] = [];
  private asked?: string;
  private turns = 0;

  constructor(
    private readonly hosts: Hosts,
    private readonly home: vscode.Uri,
    private readonly chosen: Chosen[],
  ) {
    const title = chosen.length === 1 && chosen[0] ? label(chosen[0].job) : plural(chosen.length, "job");
    this.shown = { title, jobs: [] };
    this.page = new Page(home, "explain", `${title} explained`, (message) =>
      message.type === "act" ? this.act(message.id) : this.load(),
    );
    const check = gathered(CHECK_MS, () => {
      if (!this.page.closed && this.page.panel.visible && this.asked && this.asked !== this.situation())
        void this.load();
    });
    hosts.on("jobs", check).on("clusters", check);
    this.page.panel.onDidChangeViewState(check);
    this.page.panel.onDidDispose(() => hosts.off("jobs", check).off("clusters", check));
  }

  reveal(): void {
    this.page.panel.reveal();
    void this.load();
  }

  /** A host that was removed and added again is a new object. */
  private present(host: Host): Host {
    return this.hosts.all().find(({ name }) => name === host.name) ?? host;
  }

  private situation(): string {
    const states = this.chosen.map(({ host, job }) => {
      const now = this.present(host).jobs.get(identity({ ...job, index: null }));
      return [this.present(host).link.state, now?.state, now?.reason, Object.keys(now?.array?.counts ?? {})];
    });
    return JSON.stringify(states);
  }

  private async load(): Promise<void> {
    const turn = ++this.turns;
    this.asked = this.situation();
    const { title, time } = this.shown;
    try {
      const jobs = [];
      for (const one of this.chosen) {
        const host = this.present(one.host);
        const found = await host.link.call("job.explain", reference(one.job));
        jobs.push(explained(found, (action) => this.offer(host, found.job, action)));
      }
      if (turn === this.turns) this.shown = { title, jobs, time: clock(new Date()) };
    } catch (error) {
      const trouble = describe(error) + (time ? ` What you see is from ${time}.` : "");
      if (turn === this.turns) this.shown = { ...this.shown, trouble };
    }
    this.page.send(this.shown);
  }

  private offer(host: Host, job: wire.Job, action: wire.Action): number | undefined {
    const isKnown = action.kind in COMMANDS || action.kind === "resubmit" || action.kind === "show_cluster";
    const isOwn = action.job === reference(job).job;
    const verb = (["cancel", "release", "resume"] as const).find((name) => name === action.kind);
    const isRefused = verb
      ? !host.allows(job, verb)
      : action.kind === "resubmit" && !canResubmit({ ...job, index: null });
    if (!isKnown || (isOwn && isRefused) || (action.ask && !Object.hasOwn(QUESTIONS, action.ask))) return undefined;
    return this.actions.push({ host, cluster: job.cluster, action }) - 1;
  }

  private async act(id: number): Promise<void> {
    const offered = this.actions[id];
    if (!offered) return;
    const { cluster, action } = offered;
    const host = await this.hosts.connect(offered.host.name);
    if (action.kind === "show_cluster") return showCluster(this.hosts, this.home, { host, cluster });
    const job = await host.link.call("job.status", { cluster, job: action.job });
    const command = COMMANDS[action.kind];
    if (command) return void (await vscode.commands.executeCommand(`rmproxy.${command}`, { host, job }));
    const doubt = ["It may have run, or still be running."];
    if (action.force && !(await confirm(`Submit ${label(job)} again?`, doubt, "Resubmit"))) return;
    const changes = { ...action.changes, ...(await askFor(action)) };
    await resubmitOrLatest(this.hosts, host, job, {
      changes,
      failed_only: action.failed_only ?? false,
      force: action.force,
    });
  }
}

async function askFor({ ask, changes }: wire.Action): Promise<wire.Spec> {
  if (!ask) return {};
  const value = ask === "modules" ? join(changes?.modules ?? []) : String(changes?.memory ?? "");
  // So that an Enter too many submits nothing.
  const validateInput = (text: string) => (text.trim() && text.trim() !== value ? undefined : "Give a new value.");
  const answer = (await answered(vscode.window.showInputBox({ prompt: QUESTIONS[ask], value, validateInput }))).trim();
  return ask === "modules" ? { modules: split(answer) } : { memory: answer };
}

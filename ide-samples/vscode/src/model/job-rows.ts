// What each row of the Jobs view shows and offers.

import { describe } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { hasOutput } from "./follow";
import type { Host } from "./host";
import { identity } from "./job-table";
import { isTroubled, status } from "./wording";

export const VERBS = ["cancel", "hold", "release", "suspend", "resume", "requeue", "signal"] satisfies wire.Verb[];

export interface Look {
  label: string;
  description?: string;
  /** A codicon, and a colour of the theme. */
  icon?: [string, string?];
  /** The words that the menus of package.json look for. */
  offers?: string;
  folded?: boolean;
}

export interface Row {
  id: string;
  kind: "host" | "trouble" | "job" | "history" | "more" | "older" | "first";
  host: Host;
  job?: wire.Job;
  look: Look;
}

const ICONS: Record<wire.State, Look["icon"]> = {
  submitting: ["cloud-upload"],
  queued: ["watch", "charts.yellow"],
  held: ["lock", "charts.yellow"],
  running: ["play-circle", "charts.blue"],
  suspended: ["debug-pause", "charts.yellow"],
  completed: ["pass", "testing.iconPassed"],
  failed: ["error", "testing.iconFailed"],
  cancelled: ["circle-slash", "descriptionForeground"],
  timeout: ["clock", "testing.iconFailed"],
  lost: ["question", "testing.iconFailed"],
};

export function canResubmit(job: wire.Job): boolean {
  return job.final && Boolean(job.key) && !job.parent && job.index == null;
}

/** Those of a sweep's element, such as `dt=0.1 n=64`. */
export function parametersOf(host: Host, job: wire.Job): string | undefined {
  return job.index == null ? undefined : host.sweeps.parameters(job, job.index);
}

export function clock(time: Date | string): string {
  return new Date(time).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });
}

export function hostRow(host: Host): Row {
  const { state, problem, awaitsLogin } = host.link;
  const stale = host.staleSince && `stale since ${clock(host.staleSince)}`;
  const words = state === "connected" ? host.cluster()?.name : awaitsLogin ? "waits for you to log in" : state;
  const troubled = state === "reconnecting" || problem !== undefined;
  const look: Look = {
    label: host.name,
    description: [words !== host.name && words, stale, host.outdated && "older proxyctl"].filter(Boolean).join(" · "),
    icon: troubled
      ? ["warning", "list.warningForeground"]
      : [{ connected: "remote", connecting: "loading~spin", disconnected: "debug-disconnect" }[state]],
    offers: `host ${state === "connected" ? "online" : "offline"} ${host.outdated ? "outdated" : ""} ${state === "disconnected" ? "" : "wanted"}`,
    folded: false,
  };
  return { id: host.name, kind: "host", host, look };
}

export function troubleRows(host: Host): Row[] {
  const row = (name: string, label: string): Row => {
    const look: Look = { label, icon: ["warning", "list.warningForeground"] };
    return { id: `${host.name} trouble ${name}`, kind: "trouble", host, look };
  };
  if (host.link.state === "disconnected" && host.link.problem) return [row("", describe(host.link.problem))];
  return host.clusters
    .filter(({ health }) => isTroubled(health))
    .map(({ name, health }) => {
      const since = health.observed_at ? `, stale since ${clock(health.observed_at)}` : "";
      return row(name, `${name} is ${health.status}${since}: ${health.message ?? ""}`);
    });
}

export function jobRow(host: Host, job: wire.Job, parent: string, now: number, unfolded = false): Row {
  const health = host.cluster(job.cluster)?.health;
  const stale = !job.final && (host.staleSince !== undefined || (health !== undefined && isTroubled(health)));
  const [icon, colour] = ICONS[job.state] ?? ["circle-outline"];
  const offers = [
    "job",
    hasOutput(job) && "output",
    !job.array && "ranks",
    job.key && "own",
    job.state === "running" && "running",
    job.state === "running" && !job.array && "inside",
    canResubmit(job) && "resubmit",
  ];
  const elsewhere = job.cluster !== host.cluster()?.name && job.cluster;
  const look: Look = {
    label: job.index == null ? job.name : [`[${job.index}]`, parametersOf(host, job)].filter(Boolean).join(" "),
    description: [job.index == null && job.id, status(job, host.staleSince?.getTime() ?? now), elsewhere]
      .filter(Boolean)
      .join(" · "),
    icon: [icon, stale ? "disabledForeground" : colour],
    offers: [...offers, ...VERBS.filter((verb) => host.allows(job, verb))].filter(Boolean).join(" "),
    folded: job.array ? !unfolded : undefined,
  };
  return { id: `${parent} ${identity(job)}`, kind: "job", host, job, look };
}

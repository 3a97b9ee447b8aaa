// The files that a sync or a fetch found changed on both sides, and the user's choice for each.

import { Copies } from "../project/copies";
import { download } from "../project/download";
import { inside, look } from "../project/local-files";
import type { Project } from "../project/project";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Host } from "./host";
import { reference } from "./job-table";
import type { Operator } from "./operator";

export type Side = "mine" | "theirs";

/** What the conflicts came from. */
export interface Transfer {
  host: Host;
  project: Project;
  plan: { root: string; folder?: string | null };
  /** The job of a fetch. */
  job?: wire.Job;
}

export class Conflicts {
  /** By path. */
  readonly chosen = new Map<string, Side>();
  private readonly copies: Copies;

  constructor(
    readonly transfer: Transfer,
    readonly files: wire.Conflict[],
    private readonly operator: Pick<Operator, "screen" | "signal">,
  ) {
    this.copies = new Copies(transfer.project.root);
  }

  get open(): wire.Conflict[] {
    return this.files.filter(({ path }) => !this.chosen.has(path));
  }

  /** The cluster's files that the user has given up, at the versions that were shown. The next sync replaces them. */
  get overruled(): wire.Overruled[] {
    const given = this.files.filter(({ path }) => this.chosen.get(path) === "mine");
    return given.map(({ path, version = "" }) => ({ path, version }));
  }

  localPath({ path }: wire.Conflict): Promise<string> {
    return inside(this.transfer.project.root, path);
  }

  remotePath({ path, remote }: wire.Conflict): string {
    return remote?.real_path ?? `${this.transfer.plan.root}/${path}`;
  }

  async keep(file: wire.Conflict, side: Side): Promise<void> {
    if (side === "theirs") await this.take(file);
    else if (this.transfer.job) await this.decline(file);
    this.chosen.set(file.path, side);
  }

  /** Puts the cluster's file in the place of the local one, of which a copy is kept. */
  private async take(file: wire.Conflict): Promise<void> {
    const { screen, signal } = this.operator;
    const to = await this.localPath(file);
    const here = await look(to);
    if (file.remote?.kind !== "file" || (here && !here.isFile())) {
      throw new Failure("invalid_state", `${file.path} is not a plain file on both sides`, {
        hint: "move or rename yours, and then use Check Again",
      });
    }
    const makeWay = async (): Promise<boolean> => {
      if (await look(await this.localPath(file))) await this.copies.keep(file.path);
      return true;
    };
    const path = this.remotePath(file);
    const sha256 = await this.transfer.host.link.persist(
      async (client) => download(client, await client.call("fs.stat", { path }), to, signal, makeWay),
      signal,
    );
    const copy = this.copies.paths.includes(file.path) ? `. Yours is kept in ${this.copies.folder}` : "";
    screen.say(`Took the cluster's ${file.path}${copy}`);
    await this.record(file, sha256);
  }

  /** Notes a job's file as seen, so that the local one counts as changed only here. */
  private async decline(file: wire.Conflict): Promise<void> {
    const params = { path: this.remotePath(file), sha256: true };
    const { sha256, version } = await this.transfer.host.link.insist("fs.stat", params, this.operator.signal);
    // One that has changed since it was shown is a conflict again.
    if (sha256 && version === file.remote?.version) await this.record(file, sha256);
  }

  private async record({ path }: wire.Conflict, sha256: string): Promise<void> {
    const { host, project, plan, job } = this.transfer;
    const how = job ? { job: plan.folder ? reference(job).job : undefined } : { copied: "get" as const };
    const params = { project: project.wire, hashes: { [path]: sha256 }, ...how };
    await host.link.insist("fetch.record", params, this.operator.signal);
  }
}

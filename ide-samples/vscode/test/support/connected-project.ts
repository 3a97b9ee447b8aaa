// A project whose remote folder is served by a real daemon, and ways to meddle with its transfers.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { start, watch } from "../../src/model/run";
import { findProject, openProject } from "../../src/project/project";
import type { Method, Params, Result } from "../../src/protocol/client";
import { localSite, operator, scratch, write } from "./local-site";

/** Stands in for a call. `pass` makes the real one. */
type Meddler<M extends Method> = (params: Params<M>, pass: () => Promise<Result<M>>) => Promise<Result<M>>;

/** `login` is shell code that runs in the stand-in for ssh. */
export async function connectedProject(context: TestContext, files: Record<string, string | Buffer>, login = "") {
  const site = localSite(context);
  const { host, target } = site;
  const root = scratch(context);
  write(root, { ".rmproxy.yaml": "remote: ~/there\n", ...files });
  site.fault(login);
  await host.ready();
  const project = await openProject((await findProject(root))!);

  /** Syncs, and runs shell code as a job to its end. */
  async function run(code: string, outputs: string[]) {
    const user = operator();
    const job = await start({ target, project, folder: root, spec: { command: ["sh", "-c", code], outputs } }, user);
    return watch(host, job, user.screen, user);
  }

  /** Puts `meddler` in the way of the present connection's calls of `method`. */
  async function meddle<M extends Method>(method: M, meddler: Meddler<M>): Promise<void> {
    const client = await host.link.persist((client) => Promise.resolve(client));
    const call = client.call.bind(client);
    client.call = ((called: M, params: Params<M>) =>
      called === method ? meddler(params, () => call(called, params)) : call(called, params)) as typeof call;
  }

  return { ...site, root, there: join(site.home, "there"), project, run, meddle };
}

/** The texts of files in a folder. */
export function texts(folder: string, ...paths: string[]): string[] {
  return paths.map((path) => readFileSync(join(folder, path), "utf8"));
}

/** The unfinished files in and below a folder. */
export function drafts(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((path) => path.includes(".rmproxy-part-"));
}

/** The folder that a message names for the copies of what was replaced. */
export function copiesIn(shown: string, whose: "Yours" | "file" = "file"): string {
  const folder = new RegExp(`${whose}s? is kept in (?:login:)?(\\S+/replaced/[\\w.-]+)`).exec(shown)?.[1];
  return folder ?? "no message names the copies";
}

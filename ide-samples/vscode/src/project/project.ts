// The project file, which maps a local folder to one on a cluster.

import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, sep } from "node:path";
import { parseDocument } from "yaml";
import { Failure } from "../protocol/failure";
import { PROJECT_KEYS, type Project as Folders } from "../protocol/generated";

export const PROJECT_FILE = ".rmproxy.yaml";
export const STATE_FOLDER = ".rmproxy";

export interface ProjectFile {
  root: string;
  host?: string;
  cluster?: string;
  remote: string;
  exclude: string[];
  /** Set with `runs: frozen`. */
  frozen?: { share: string[]; writable: string[] };
}

export interface Project extends ProjectFile {
  wire: Folders;
}

/** The nearest project file in or above `folder`. */
export async function findProject(folder: string): Promise<ProjectFile | undefined> {
  const path = join(folder, PROJECT_FILE);
  if (existsSync(path)) return { root: folder, ...parse(await readFile(path, "utf8"), path) };
  return dirname(folder) === folder ? undefined : findProject(dirname(folder));
}

function parse(text: string, path: string): Omit<ProjectFile, "root"> {
  const refuse = (problem: string, hint?: string) => new Failure("invalid_params", `${path}: ${problem}`, { hint });
  const document = parseDocument(text, { schema: "failsafe", customTags: ["null"] });
  if (document.errors[0]) throw refuse(document.errors[0].message.split(":\n")[0] ?? "");
  const fields = Object(document.toJS()) as Record<string, unknown>;
  if ((fields.version ?? "1") !== "1") throw refuse("this extension reads only version 1", "update the extension");
  const unknown = Object.keys(fields).find((key) => !PROJECT_KEYS.includes(key));
  if (unknown) throw refuse(`unknown key "${unknown}"`, `the keys are ${PROJECT_KEYS.join(", ")}`);
  const [host, cluster, remote] = ["host", "cluster", "remote"].map((key) => {
    const value = fields[key] ?? undefined;
    if (value !== undefined && typeof value !== "string") throw refuse(`"${key}" must be one text`);
    return value;
  });
  if (!remote) throw refuse('"remote" is missing', "name the folder on the cluster, as in remote: ~/project");
  const patterns = (key: string): string[] => {
    const lines = fields[key] ?? [];
    if (Array.isArray(lines) && lines.every((line) => typeof line === "string")) return lines;
    throw refuse(`"${key}" must be a list of patterns`);
  };
  const [exclude, share, writable] = [patterns("exclude"), patterns("share"), patterns("writable")];
  const runs = fields.runs ?? "shared";
  if (runs !== "frozen" && runs !== "shared") throw refuse('"runs" must be frozen or shared');
  return { host, cluster, remote, exclude, ...(runs === "frozen" && { frozen: { share, writable } }) };
}

/** Gives the folder the id by which the daemon knows it, unless it has one. */
export async function openProject(file: ProjectFile): Promise<Project> {
  const state = join(file.root, STATE_FOLDER);
  if (!existsSync(join(state, "id"))) {
    await mkdir(state, { recursive: true });
    await writeFile(join(state, ".gitignore"), "*\n");
    await writeFile(join(state, "id"), `${randomBytes(12).toString("hex")}\n`);
  }
  const id = (await readFile(join(state, "id"), "utf8")).trim();
  return { ...file, wire: { local: `${id}/${basename(file.root)}`, remote: file.remote } };
}

/** The project as its file has it now. */
export async function reopenProject(project: Project): Promise<Project> {
  const file = await findProject(project.root);
  if (file?.root === project.root && file.host === project.host) return openProject(file);
  const change = file?.root === project.root ? "names another host now" : "is gone";
  throw new Failure("file_changed", `${join(project.root, PROJECT_FILE)} ${change}`, { hint: "start the run anew" });
}

export function relativeFolder(project: ProjectFile, folder = project.root): string {
  return relative(project.root, folder).split(sep).join("/");
}

/** Whether a path on the cluster starts from the root or the home. */
export function isAnchored(path: string): boolean {
  return /^(\/|~$|~\/)/.test(path);
}

export function remoteRoot({ remote }: ProjectFile): string {
  return isAnchored(remote) ? remote : `~/${remote}`;
}

// Finds the open project, and its specs and batch scripts.

import * as vscode from "vscode";
import { kindOf } from "../model/documents";
import type { Host } from "../model/host";
import type { Project } from "../project/project";
import { placeOf, type Hosts } from "./hosts";
import { currentFolder, projectAt } from "./running";

/** So many files are looked at, in the search for specs and batch scripts. */
const MOST_CANDIDATES = 300;
const LARGEST_CANDIDATE_BYTES = 1 << 20;

/** The open project, if its remote folder is on `host`. */
export async function projectOn(host: Host): Promise<Project | undefined> {
  const project = await projectAt(await currentFolder());
  return placeOf(project).host === host.name ? project : undefined;
}

export function isJobFile(hosts: Hosts, path: string, text: string, language = ""): boolean {
  return ["spec", "script"].includes(kindOf(path, language, text, hosts.prefixes) ?? "");
}

/** The specs and batch scripts of the open project, or else of the workspace. Fetched runs are left out. */
export async function jobFiles(hosts: Hosts): Promise<vscode.Uri[]> {
  const folder = await currentFolder();
  if (!folder) return [];
  const wanted = new vscode.RelativePattern(folder, "**/*.{yaml,yml,sh,sbatch,slurm,pbs,sge,lsf,job}");
  const found = await vscode.workspace.findFiles(wanted, "**/{.*,runs,node_modules}/**", MOST_CANDIDATES);
  const isWanted = async (uri: vscode.Uri) =>
    (await vscode.workspace.fs.stat(uri)).size <= LARGEST_CANDIDATE_BYTES &&
    isJobFile(hosts, uri.path, Buffer.from(await vscode.workspace.fs.readFile(uri)).toString());
  const verdicts = await Promise.all(found.map((uri) => isWanted(uri).catch(() => false)));
  return found.filter((_, index) => verdicts[index]).sort((a, b) => a.path.localeCompare(b.path));
}

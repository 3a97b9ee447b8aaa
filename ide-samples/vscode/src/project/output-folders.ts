// The folders that a job writes its outputs in. They are often ignored, and the job would fail without them.

import { statSync } from "node:fs";
import { join, posix } from "node:path";
import type * as wire from "../protocol/generated";
import { OWN_NAME } from "./local-files";
import { isAnchored, relativeFolder, remoteRoot, type ProjectFile } from "./project";

/** As paths in the project, for whichever cluster. `folder` is the local one that the spec's paths start from. */
export function outputFolders(project: ProjectFile, spec: wire.Spec, folder?: string): string[] {
  const root = posix.join(remoteRoot(project), "/");
  const from = (start: string, path: string) => (isAnchored(path) ? posix.normalize(path) : posix.join(start, path));
  const layers = [spec, ...Object.values(spec.clusters ?? {})] as Pick<wire.Spec, "cwd" | "outputs">[];
  const folders = layers.flatMap((layer) => {
    const cwd = from(root + relativeFolder(project, folder), layer.cwd ?? spec.cwd ?? "");
    const inProject = (path: string): string[] => {
      const remote = from(cwd, path).replace(/\/$/, "");
      return remote.startsWith(root) ? [remote.slice(root.length)] : [];
    };
    return (layer.outputs ?? spec.outputs ?? []).flatMap((pattern) => {
      const whole = inProject(pattern).filter((path) => isFolder(join(project.root, path)));
      return whole.length > 0 ? whole : (/^[^*?[]*\//.exec(pattern) ?? []).flatMap(inProject);
    });
  });
  return [...new Set(folders)].filter((path) => !path.split("/").some((name) => OWN_NAME.test(name)));
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

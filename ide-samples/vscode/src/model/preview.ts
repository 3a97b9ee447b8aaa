// What a run would submit, once its project has been synced.

import { readFile, stat } from "node:fs/promises";
import { basename, join, posix } from "node:path";
import { join as shellLine } from "shlex";
import { isAnchored } from "../project/project";
import type * as wire from "../protocol/generated";
import { MAX_DOCUMENT_CHARACTERS } from "./documents";
import { targetName, type Target } from "./host";
import { preview, type Run } from "./run";
import { finding } from "./wording";

/** The cluster lacks the project's folders and files until the run's sync, and that is no obstacle. */
export async function previewAfterSync(run: Run): Promise<wire.Preview> {
  const { project, spec } = run;
  if (!project || isAnchored(spec.cwd ?? "")) return preview(run);
  const local = async (path?: string | null) => {
    if (!path || isAnchored(path)) return undefined;
    const file = join(run.folder ?? project.root, spec.cwd ?? "", path);
    const found = await stat(file).catch(() => undefined);
    return found?.isFile() ? { file, size: found.size } : undefined;
  };
  const script = await local(spec.script);
  const today =
    script && script.size <= MAX_DOCUMENT_CHARACTERS
      ? { script: undefined, script_text: await readFile(script.file, "utf8"), script_name: basename(script.file) }
      : {};
  const shown = await preview({ ...run, spec: { ...spec, ...today } });
  const [program = ""] = spec.command ?? [];
  const hasProgram = program.includes(posix.sep) && (await local(program)) !== undefined;
  const passes = ({ code, field }: wire.Diagnostic): boolean =>
    (code === "not_yet_submittable" && field === "cwd") ||
    (code === "missing_program" && field === "command" && hasProgram);
  return { ...shown, diagnostics: shown.diagnostics.filter((found) => !passes(found)) };
}

/** The script, below what the user must know of it. */
export function previewText(target: Target, { script, submit_command, diagnostics }: wire.Preview): string {
  const order: wire.Severity[] = ["error", "warning", "note"];
  const notes = diagnostics
    .toSorted((a, b) => order.indexOf(a.severity) - order.indexOf(b.severity))
    .map((found) => `${found.severity}: ${finding(found).replaceAll("\n", "\n  ")}`);
  const head = [...notes, `For ${targetName(target)}:`, shellLine(submit_command)].join("\n");
  return `${head.replace(/^/gm, "# ")}\n\n${script.trimEnd()}\n`;
}

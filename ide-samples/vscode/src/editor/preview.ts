// The preview of a file's job, beside the file.

import * as vscode from "vscode";
import { inert } from "../model/inert";
import { previewAfterSync, previewText } from "../model/preview";
import type { Run } from "../model/run";
import { sentence } from "../protocol/failure";
import { showText } from "./texts";

export async function showPreview(run: Run, name: string): Promise<void> {
  const shown = await previewAfterSync(run);
  await showText(`Preview of ${name}`, previewText(run.target, shown), "shellscript", vscode.ViewColumn.Beside);
  const error = shown.diagnostics.find(({ severity }) => severity === "error");
  if (error) void vscode.window.showErrorMessage(inert(`${name} would be refused: ${sentence(error.message)}`));
}

// What the form says about its job: the preview, or the mistakes, each with its field.

import { describe, Failure, sentence } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import type { Note } from "../webview/messages";
import { fieldNamed } from "./form";
import type { Target } from "./host";

/** What the daemon's errors call the form's text. */
export const FORM_NAME = "the form";

export function noteOf({ severity, message, hint, field, range }: wire.Diagnostic, inSpec = false): Note {
  const known = fieldNamed(field ?? /^`([\w.]+)`: /.exec(message)?.[1]);
  const words = known ? message.replace(/^`[\w.]+`: /, "") : message;
  const place = known?.label ?? (inSpec && range ? `Line ${range.start.line} of the spec` : undefined);
  // The form's own list of queues has the limits.
  const advice = hint?.replace(/; `proxyctl .*/, "");
  return {
    severity,
    field: known?.key,
    text: [place ? `${place}: ${words}` : words, advice].flatMap((line) => (line ? sentence(line) : [])).join("\n"),
  };
}

/** A text that cannot be read goes to the linter, which names the field of each mistake. */
export async function notesOfFailure(error: unknown, { host, cluster }: Target, text?: string): Promise<Note[]> {
  if (!(error instanceof Failure)) return [{ severity: "error", text: describe(error) }];
  const { diagnostics, field, hint } = error.data;
  if (diagnostics?.length) return diagnostics.map((found) => noteOf(found));
  if (text !== undefined && error.message.startsWith(FORM_NAME)) {
    const report = await host.link.call("script.lint", { cluster, text, kind: "spec" }).catch(() => undefined);
    if (report?.diagnostics.length) return report.diagnostics.map((found) => noteOf(found, true));
  }
  return [noteOf({ severity: "error", code: error.kind, message: error.message, hint, field })];
}

/** The form shows the spec's own fields, and an entry of `clusters` beats those. */
export function notesOfOverrides({ clusters }: wire.Spec, { host, cluster }: Target): Note[] {
  const names = new Set([cluster, host.cluster(cluster)?.scheduler]);
  const applied = Object.entries(clusters ?? {}).filter(([name]) => names.has(name));
  return applied.flatMap(([name, entry]) =>
    Object.keys(entry).flatMap((key): Note[] => {
      const field = fieldNamed(key);
      const text = `${field?.label}: the spec's \`clusters.${name}\` has its own value, and that one counts here.`;
      return field ? [{ severity: "warning", field: field.key, text }] : [];
    }),
  );
}

import type * as wire from "../protocol/generated";
import type { Screen } from "./screen";

/** What a run needs from the editor. */
export interface Operator {
  screen: Screen;
  signal: AbortSignal;
  /** Asks whether to go on in spite of `reasons`. */
  overrule(question: string, reasons: string[], action: string): Promise<boolean>;
  /** Asks whether to replace files. A yes counts for all of `conflicts`, so the user must be shown each. */
  replace(question: string, conflicts: wire.Conflict[], note: string): Promise<boolean>;
  built(end: wire.BuildEnd): void;
}

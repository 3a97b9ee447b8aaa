import type * as wire from "../protocol/generated";
import type { Conflicts } from "./conflicts";
import type { Screen } from "./screen";

/** What a run needs from the editor. */
export interface Operator {
  screen: Screen;
  signal: AbortSignal;
  /** Asks whether to go on in spite of `reasons`. */
  overrule(question: string, reasons: string[], action: string): Promise<boolean>;
  /** Has the user choose a side for each file. True to plan again, and false if the user leaves them as they are. */
  settle(conflicts: Conflicts): Promise<boolean>;
  /** Hears the job's key before the job can exist. */
  sending?: (key: string) => void;
  built(end: wire.BuildEnd): void;
}

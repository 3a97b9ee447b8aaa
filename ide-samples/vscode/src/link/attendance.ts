// Holds back the questions of a login that nobody asked for. An input box would take what is being typed, and send it.

import { EventEmitter, once } from "node:events";
import type { Prompter } from "./askpass";

/** Whether the user is there for one attempt to log in. */
export class Attendance extends EventEmitter<{ arrived: [] }> {
  /** Whether ssh has a question that waits for the user. */
  isNeeded = false;

  constructor(
    public isPresent: boolean,
    private readonly needed: () => void,
  ) {
    super();
  }

  arrive(): void {
    this.isPresent = true;
    this.emit("arrived");
  }

  guard(prompter: Prompter): Prompter {
    const ask: Prompter["ask"] = async (question) => {
      if (question.kind !== "notice" && !this.isPresent) {
        this.isNeeded = true;
        const arrival = once(this, "arrived", { signal: question.signal }).catch(() => {});
        this.needed();
        await arrival;
        this.isNeeded = false;
      }
      return question.signal.aborted ? undefined : prompter.ask(question);
    };
    return { ...prompter, ask };
  }
}

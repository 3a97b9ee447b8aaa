import type * as wire from "./generated";

/** An error that a person can act on: the daemon's, or one of ours in the same form. */
export class Failure extends Error {
  constructor(
    readonly kind: wire.ErrorKind,
    message: string,
    readonly data: Omit<wire.ErrorData, "kind"> = {},
  ) {
    super(message);
  }

  static from(error: wire.Error): Failure {
    const data = error.data as wire.ErrorData | undefined;
    return new Failure(data?.kind ?? "internal", error.message, data);
  }
}

export function isFailure(error: unknown, kind: wire.ErrorKind): boolean {
  return error instanceof Failure && error.kind === kind;
}

export function sentence(text: string): string {
  return text
    .replace(/^(?!proxyctl|ssh)[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1))
    .replace(/(?<![.?!])$/, ".");
}

/** The cause, and the fix if one is known. */
export function describe(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  const hint = error instanceof Failure ? error.data.hint : undefined;
  return hint ? `${sentence(message)} ${sentence(hint)}` : sentence(message);
}

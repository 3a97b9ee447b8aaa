import { setTimeout as sleep } from "node:timers/promises";

/** Generous, for a loaded machine. Only a failing test waits this long. */
export const PATIENCE_MS = 120_000;

export async function until<T>(what: string, look: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(50)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

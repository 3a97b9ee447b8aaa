// The job that serves Jupyter on a node.

import { randomBytes, randomInt } from "node:crypto";
import type * as wire from "../protocol/generated";

/** The spec at a project's top that says what Jupyter's job asks for. */
export const JUPYTER_FILE = "jupyter.yaml";
const DEFAULT_SECONDS = 2 * 3600;
/** Below the ports that Linux hands out by itself. */
const PORTS = [20_000, 32_000] as const;

const SCRIPT = `for app in lab notebook server; do
  command -v jupyter-$app >/dev/null && exec jupyter-$app --no-browser --ip=127.0.0.1
done
echo "Jupyter is not on the PATH. Give the modules or setup that it needs in ${JUPYTER_FILE}." >&2
exit 127`;

/** `own` is the user's spec. A token that Jupyter is given stays out of its log, which others may be able to read. */
export function jupyterJob(own: wire.Spec, queues: wire.Queue[]): { spec: wire.Spec; port: number } {
  const port = randomInt(...PORTS);
  const queue = queues.find((queue) => (own.queue ? queue.name === own.queue : queue.default));
  const time = `${Math.min(DEFAULT_SECONDS, queue?.max_time_seconds ?? Infinity)}s`;
  const program = own.command || own.script ? {} : { command: ["sh", "-c", SCRIPT], launcher: "none" };
  const env = { JUPYTER_PORT: String(port), JUPYTER_PORT_RETRIES: "0", JUPYTER_TOKEN: randomBytes(24).toString("hex") };
  return { port, spec: { name: "jupyter", time, ...program, ...own, env: { ...own.env, ...env } } };
}

/** The token with which a job's spec starts Jupyter on `port`, if it does. */
export function jupyterToken(spec: wire.Spec | null | undefined, port: number): string | undefined {
  return spec?.env?.JUPYTER_PORT === String(port) ? String(spec.env.JUPYTER_TOKEN ?? "") || undefined : undefined;
}

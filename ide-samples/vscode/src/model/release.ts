// Whether a daemon is older than this extension.

import { Failure } from "../protocol/failure";
import { FEATURES, VERSION, type Hello } from "../protocol/generated";

/** The daemon lacks a feature. Its host has offered the upgrade by the time that this is thrown. */
export class Outdated extends Failure {
  constructor(host: string, purpose: string) {
    super("unsupported", `proxyctl on ${host} is too old ${purpose}`, { hint: "upgrade it, and try again" });
  }
}

export function isOlder({ version, features = [] }: Hello): boolean {
  const order = version.localeCompare(VERSION, "en", { numeric: true });
  return order < 0 || (order === 0 && FEATURES.some((feature) => !features.includes(feature)));
}

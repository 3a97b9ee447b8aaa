// What the user's ssh configuration says about a host, as `ssh -G` prints it.

import { execFile } from "node:child_process";

/**
 * Settings that would take our command, its input or its exit code away, each with its harmless value. They are
 * overridden only where they are set, since OpenSSH before 8.7 refuses their names.
 */
const DISRUPTIVE = { sessiontype: "default", stdinnull: "no", forkafterauthentication: "no" };

export interface SshSettings {
  /** There is no jump host or proxy command. */
  isDirect: boolean;
  /** Options that keep the user's settings from breaking our session, and our session from breaking theirs. */
  overrides: string[];
}

/** For an ssh that would not say, and for this machine. */
export const UNKNOWN: SshSettings = { isDirect: false, overrides: [] };

/** `command` connects to nothing. What keeps it from answering is reported by the login. */
export function askSettings(
  [program = "", ...args]: string[],
  env: NodeJS.ProcessEnv | undefined,
  signal: AbortSignal,
): Promise<SshSettings> {
  return new Promise((resolve) => {
    const options = { env, signal, windowsHide: true };
    execFile(program, args, options, (error, printed) => resolve(error ? UNKNOWN : read(printed))).stdin?.end();
  });
}

function read(printed: string): SshSettings {
  const all = new Map(printed.split(/\r?\n/).map((line) => line.split(" ", 2) as [string, string]));
  if (!all.has("controlmaster")) return UNKNOWN;
  const isSet = (key: string) => !["none", "no", "false"].includes(all.get(key) ?? "none");
  const overrides = Object.entries(DISRUPTIVE)
    .filter(([key, harmless]) => (all.get(key) ?? harmless) !== harmless)
    .map(([key, harmless]) => `${key}=${harmless}`);
  // A master that does not persist would end with our session, and take the user's with it. One of theirs is used.
  if (isSet("controlmaster") && !isSet("controlpersist")) overrides.push("ControlMaster=no");
  else if (all.get("controlmaster") === "true") overrides.push("ControlMaster=auto");
  return { isDirect: !isSet("proxyjump") && !isSet("proxycommand"), overrides };
}

// The command lines that reach a daemon: through the user's ssh, or on this machine.

import { machine } from "node:os";
import { Failure } from "../protocol/failure";

/** The name of this machine among the hosts. */
export const LOCAL = "local";
/** The exit codes of `sh` for a program that it cannot run or find, of `ssh` and `proxyctl` for their own failures. */
export const EXIT = { cannotWrite: 73, ownFailure: 125, cannotRun: 126, notFound: 127, ssh: 255 };

/** Where `proxyctl deploy` puts the binary. */
const DEPLOYED = "$HOME/.local/share/rmproxy/bin/proxyctl";
/** Start-up files that are shared with the laptop would send proxyctl on to yet another host. */
const STAY = "unset RMPROXY_HOST";
/** As with `scp`, configured commands and forwarded ports are left to the user's own sessions. */
const SSH_OPTIONS = [
  "ServerAliveInterval=15",
  "RemoteCommand=none",
  "PermitLocalCommand=no",
  "ClearAllForwardings=yes",
];
/** The line with which the installer says that it has started. The host's `uname -sm` follows. */
export const READY = "rmproxy-ready";

export interface Route {
  host: string;
  /** The program and its options. */
  ssh: string[];
  /** Where proxyctl is on the host, if not in the usual places. */
  path?: string;
  /** The Linux binaries that come with the extension, by what `uname -m` calls their processors. */
  bundled: Record<string, string>;
  env?: NodeJS.ProcessEnv;
}

export function hostProblem(host: string): string | undefined {
  if (/^[^-\s\p{C}][^\s\p{C}]*$/u.test(host)) return undefined;
  return "Give HOST or USER@HOST. Options belong in ~/.ssh/config, or in the setting rmproxy.sshCommand.";
}

/** Prints the user's settings for the host. */
export function settingsCommand(route: Route): string[] {
  return overSsh({ ...route, ssh: [...route.ssh, "-G"] }, "true", []);
}

/** `overrides` are more options for ssh. */
export function connectCommand(route: Route, overrides: string[]): string[] {
  const find = `${STAY}; p=${DEPLOYED}; test -x "$p" || p=proxyctl`;
  const run = 'exec "${1:-$p}" connect';
  if (route.host !== LOCAL) return overSsh(route, `${find}; ${run}`, overrides);
  const bundled = route.bundled[machine()] ?? "proxyctl";
  return [...onThisMachine(route, `${find}; command -v "$p" >/dev/null || p=$2; ${run}`), bundled];
}

/**
 * Prints `READY`, and skips its input up to an empty line. It then reads a line with the binary's size, and the binary, and
 * connects in the same login. The copy replaces the old binary only once it is whole and has been seen to run.
 */
export function installCommand(route: Route, overrides: string[]): string[] {
  if (route.path && !route.path.includes("/")) {
    throw new Failure("invalid_params", "the setting rmproxy.proxyctlPaths names no folder to install in", {
      hint: "give a path such as ~/bin/proxyctl",
    });
  }
  const copy = `mkdir -p "\${p%/*}" && head -c "$size" >"$t" && test $(wc -c <"$t") -eq "$size" && chmod 755 "$t"`;
  const steps = [
    `echo "${READY} $(uname -sm)"; while read -r line && test -n "$line"; do :; done; read -r size || exit 1`,
    `${STAY}; p=\${1:-${DEPLOYED}}; t=$p.new.$$`,
    `test -d "$p" && echo "$p is a folder" >&2 && exit ${EXIT.cannotWrite}`,
    `clean() { rm -f "$t"; }; trap clean EXIT; trap "exit 1" HUP PIPE TERM`,
    `${copy} || exit ${EXIT.cannotWrite}`,
    `"$t" serve --help >/dev/null || { echo "the host is $(uname -sm)" >&2; exit ${EXIT.cannotRun}; }`,
    `mv -f "$t" "$p" || exit ${EXIT.cannotWrite}`,
    `exec "$p" connect`,
  ];
  const script = steps.join("; ");
  return route.host === LOCAL ? onThisMachine(route, script) : overSsh(route, script, overrides);
}

function onThisMachine({ path, env = process.env }: Route, script: string): string[] {
  return ["sh", "-c", `cd; ${script}`, "sh", path?.replace(/^~(?=\/)/, () => env.HOME ?? "~") ?? ""];
}

/** To mean the same in the quotes of csh and fish, `script` has no `'`, `\`, `!` or line end. */
function overSsh({ host, ssh, path }: Route, script: string, overrides: string[]): string[] {
  const problem = hostProblem(host);
  if (problem) throw new Failure("invalid_params", `${JSON.stringify(host)} is not a host`, { hint: problem });
  if (path && /^-|\p{Cc}/u.test(path)) {
    throw new Failure("invalid_params", `the setting rmproxy.proxyctlPaths has no usable path for ${host}`);
  }
  const remote = `exec sh -c '${script}' sh${path ? ` ${quotePath(path)}` : ""}`;
  // Ours follow the user's options, because ssh keeps the first value that it is given.
  return [...ssh, "-T", ...[...SSH_OPTIONS, ...overrides].flatMap((option) => ["-o", option]), "--", host, remote];
}

/** Backslashes are the one kind of quoting that sh, csh and fish share. A leading `~/` is left to expand. */
function quotePath(path: string): string {
  return path.replace(/^~\/|[^\w/.\-\u0080-\uffff]/g, (found) => (found === "~/" ? found : `\\${found}`));
}

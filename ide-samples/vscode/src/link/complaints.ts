// What the words of a failed ssh mean. OpenSSH exits with 255 for a refused login and a dead network alike, and a
// refusal can be silent. So it is tried again only after words that show that no password was tried.
// The CLI and Eclipse have the same rule, and all three are tested with tests/ssh-complaints.json.

/** What a shell prints when it reads the `PROBE`. */
const PROBE_ECHO = "rmproxy-probe-reached-a-shell";
/**
 * For a login that stays silent, because a start-up file may have put another shell in the place of our command.
 * To the daemon it is a notification that it ignores. A shell runs what is in the backquotes, and ends.
 */
export const PROBE = `${JSON.stringify({
  jsonrpc: "2.0",
  method: "shell.probe",
  params: { text: `\`sh -c 'echo ${PROBE_ECHO} >&2'; kill -9 $$\`` },
})}\n`;

const REFUSED = /permission denied|authentication fail|host key verification failed|no supported authentication/i;
/** No server was reached, by ssh or by a jump host that had let us in. */
const UNREACHED = /ssh: connect to host |ssh: could not resolve hostname |open failed: connect failed/i;
/** The server left before its greeting. Behind a jump host, that is also how the jump host's refusal looks. */
const UNGREETED = /_exchange_identification: |during banner exchange/i;

export type Verdict = "retry" | "stop" | "other_shell";

/** `isDirect`: there is no jump host or proxy command. */
export function verdict(words: string, isDirect: boolean): Verdict {
  if (words.includes(PROBE_ECHO)) return "other_shell";
  if (REFUSED.test(words)) return "stop";
  return UNREACHED.test(words) || (isDirect && UNGREETED.test(words)) ? "retry" : "stop";
}

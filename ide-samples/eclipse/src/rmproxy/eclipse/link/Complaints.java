package rmproxy.eclipse.link;

import java.util.regex.Pattern;

/**
 * What the words of a failed ssh mean. OpenSSH exits with 255 for a refused login and a dead network alike, and a
 * refusal can be silent. So it is tried again only after words that show that no password was tried.
 * <p>
 * The other clients have the same rule, and all three are tested with tests/ssh-complaints.json.
 */
public final class Complaints {
    public enum Verdict {
        RETRY, STOP, OTHER_SHELL
    }

    private static final String PROBE_ECHO = "rmproxy-probe-reached-a-shell";
    /**
     * For a login that stays silent, because a start-up file may have put another shell in the place of our command. To
     * the daemon it is a notification that it ignores. A shell runs what is in the backquotes, and ends.
     */
    static final String PROBE = """
            {"jsonrpc":"2.0","method":"shell.probe","params":{"text":"`sh -c 'echo %s >&2'; kill -9 $$`"}}
            """.formatted(PROBE_ECHO);

    private static final Pattern REFUSED = Pattern.compile(
            "(?i)permission denied|authentication fail|host key verification failed|no supported authentication");
    /** No server was reached, by ssh or by a jump host that had let us in. */
    private static final Pattern UNREACHED =
            Pattern.compile("(?i)ssh: connect to host |ssh: could not resolve hostname |open failed: connect failed");
    /** The server left before its greeting. Behind a jump host, that is also how the jump host's refusal looks. */
    private static final Pattern UNGREETED = Pattern.compile("(?i)_exchange_identification: |during banner exchange");

    private boolean refused;
    private boolean unreached;
    private boolean ungreeted;
    private boolean otherShell;

    public synchronized void add(String line) {
        refused |= REFUSED.matcher(line).find();
        unreached |= UNREACHED.matcher(line).find();
        ungreeted |= UNGREETED.matcher(line).find();
        otherShell |= line.contains(PROBE_ECHO);
    }

    /** {@code isDirect}: there is no jump host or proxy command. */
    public synchronized Verdict verdict(boolean isDirect) {
        if (otherShell) {
            return Verdict.OTHER_SHELL;
        }
        return !refused && (unreached || ungreeted && isDirect) ? Verdict.RETRY : Verdict.STOP;
    }
}

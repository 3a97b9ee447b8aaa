package rmproxy.eclipse.link;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.debug.core.DebugPlugin;

/**
 * Where a daemon is. An empty destination means this machine, and an empty proxyctl the usual places.
 */
public record Endpoint(String name, String destination, String ssh, String proxyctl) {
    /** Where proxyctl is installed, below the home. */
    static final String DEPLOYED = ".local/share/rmproxy/bin/proxyctl";
    /**
     * Starts each script. To mean the same in the quotes of sh, csh and fish, a script has no single quote, backslash
     * or exclamation mark. Nor has it double quotes, which Java on Windows would drop; the empty IFS does their work.
     */
    private static final String PRELUDE = "unset RMPROXY_HOST; IFS=; set -f; ";
    static final String FIND_AND_CONNECT =
            "p=$HOME/" + DEPLOYED + "; test -x $p || p=proxyctl; exec ${1:-$p} connect";

    public boolean isLocal() {
        return destination.isEmpty();
    }

    public String place() {
        return isLocal() ? "this machine" : destination;
    }

    /** Where an installation puts proxyctl. */
    public String installPath() {
        return proxyctl.isEmpty() ? "~/" + DEPLOYED : proxyctl;
    }

    Endpoint named(String other) {
        return new Endpoint(other, destination, ssh, proxyctl);
    }

    /** What keeps it from being used, if anything. */
    public Optional<String> mistake() {
        if (destination.startsWith("-") || destination.matches("(?s).*[\\s\\p{Cntrl}].*")) {
            return Optional.of("Give the destination as [USER@]HOST, and put options in the SSH command.");
        }
        if (!isLocal() && ssh.isBlank()) {
            return Optional.of("Give the SSH command, such as ssh.");
        }
        if (proxyctl.startsWith("-") || proxyctl.matches("(?s).*\\p{Cntrl}.*")) {
            return Optional.of("Give the path of proxyctl, or leave it empty.");
        }
        return Optional.empty();
    }

    /** Prints the user's settings for the destination. */
    List<String> settingsCommand() {
        return overSsh(List.of("-G"), "true");
    }

    /** Runs {@code script} on the host, with the path of proxyctl as its argument. */
    List<String> command(String script, boolean canPrompt, SshSettings settings) {
        if (isLocal()) {
            return List.of("sh", "-c", PRELUDE + script, "sh", atHome(proxyctl));
        }
        var options = new ArrayList<String>();
        settings.overrides().forEach(override -> options.addAll(List.of("-o", override)));
        if (!canPrompt) {
            options.addAll(List.of("-o", "BatchMode=yes"));
        }
        return overSsh(options, "exec sh -c '" + PRELUDE + script + "' sh " + quoted(proxyctl));
    }

    private List<String> overSsh(List<String> options, String remote) {
        var command = new ArrayList<String>();
        Stream.of(DebugPlugin.parseArguments(ssh)).map(Endpoint::atHome).forEach(command::add);
        // They follow the user's options, because ssh keeps the first value that it is given.
        command.addAll(options);
        command.addAll(List.of("-T", "-o", "ServerAliveInterval=15"));
        // As with scp, configured commands and forwarded ports are left to the user's own sessions.
        command.addAll(List.of("-o", "RemoteCommand=none", "-o", "PermitLocalCommand=no"));
        command.addAll(List.of("-o", "ClearAllForwardings=yes", "--", destination, remote));
        return command;
    }

    private static String atHome(String path) {
        return path.startsWith("~/") ? System.getProperty("user.home") + path.substring(1) : path;
    }

    /** Backslashes are the one quoting that all login shells share. A leading ~/ is left to expand. */
    private static String quoted(String path) {
        int start = path.startsWith("~/") ? 2 : 0;
        return path.substring(0, start) + path.substring(start).replaceAll("[\\p{ASCII}&&[^\\w/.-]]", "\\\\$0");
    }
}

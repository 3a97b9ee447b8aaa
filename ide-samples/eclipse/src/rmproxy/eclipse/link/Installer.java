package rmproxy.eclipse.link;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URL;
import java.net.URLConnection;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.eclipse.core.runtime.Platform;
import org.osgi.framework.Bundle;
import org.osgi.framework.Version;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.protocol.ProxyException;

/** The Linux builds of proxyctl that the plug-in carries, and the script that puts one on a host. */
public final class Installer {
    /** Starts the script's first line, and is followed by what {@code uname -sm} says. */
    static final String READY = "rmproxy-ready ";
    static final int CANNOT_WRITE = 73;

    /**
     * Reads up to an empty line, then a line with the size, then the program, and connects in the same login. The copy
     * replaces the old program only once it is whole and has been seen to run. It is quoted as {@link Endpoint} says.
     */
    static final String SCRIPT = String.join("; ",
            "echo " + READY + "$(uname -sm)",
            "while read -r line && test ${#line} -gt 0; do :; done",
            "read -r size || exit 1",
            "p=${1:-$HOME/" + Endpoint.DEPLOYED + "}; t=$p.new.$$",
            "test -d $p && echo $p is a folder >&2 && exit " + CANNOT_WRITE,
            "clean() { rm -f $t; }; trap clean EXIT; trap exit HUP PIPE TERM",
            "mkdir -p ${p%/*}/ && head -c $size >$t && test $(wc -c <$t) -eq $size && chmod 755 $t || exit "
                    + CANNOT_WRITE,
            "$t serve --help >/dev/null || exit 126",
            "mv -f $t $p || exit " + CANNOT_WRITE,
            "exec $p connect");

    /** What the plug-in uses beyond release 0.1.0. */
    private static final List<String> FEATURES = List.of("allocations", "bulk_transfer", "channels", "debug",
            "frozen_runs", "job_sources", "overrule", "rank_groups", "records", "stacks", "usage");

    private Installer() {
    }

    private static Bundle bundle() {
        return Platform.getBundle(Plugin.ID);
    }

    /** The release of what would be installed. */
    public static Version version() {
        Version own = bundle().getVersion();
        return new Version(own.getMajor(), own.getMinor(), own.getMicro());
    }

    public static boolean isOutdated(Session session) {
        String release = session.version().replaceFirst("[-+].*", "");
        return !FEATURES.stream().allMatch(session::has)
                || release.matches("\\d{1,9}(\\.\\d{1,9}){2}") && new Version(release).compareTo(version()) < 0;
    }

    /** Feeds the script the build for {@code system}, such as "Linux x86_64". */
    static void send(Endpoint endpoint, String system, OutputStream script) throws ProxyException {
        URL build = system.matches("Linux \\w+")
                ? bundle().getEntry("daemons/proxyctl-linux-" + system.substring("Linux ".length()))
                : null;
        if (build == null) {
            throw new ProxyException("the plug-in has no proxyctl for " + endpoint.place() + ", which is " + system,
                    system.startsWith("Linux ")
                            ? "build one for it, and run `proxyctl --host HOST deploy --binary FILE`"
                            : "the daemon runs on Linux only");
        }
        try {
            URLConnection entry = build.openConnection();
            try (InputStream program = entry.getInputStream()) {
                script.write(("\n" + entry.getContentLengthLong() + "\n").getBytes(StandardCharsets.UTF_8));
                program.transferTo(script);
                script.flush();
            }
        } catch (IOException ended) {
            // Once its input ends the script does too, and its exit code and last words say why.
            close(script);
        }
    }

    private static void close(OutputStream script) {
        try {
            script.close();
        } catch (IOException broken) {
            // It is closed all the same.
        }
    }
}

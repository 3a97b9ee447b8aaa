package rmproxy.eclipse.project;

import java.util.List;
import java.util.stream.Collectors;
import rmproxy.eclipse.protocol.Diagnostic;

/** Where the user reads what a sync or a fetch did. */
public interface Report {
    int MOST_LISTED = 20;

    void say(String message);

    void warn(String message);

    /** A hint that names a command of proxyctl is left out. */
    default void warn(Diagnostic found) {
        warn(found.hint != null && found.hint.matches("(?s).*(`proxyctl | --\\w).*") ? found.message : found.advice());
    }

    static String files(int count) {
        return count + (count == 1 ? " file" : " files");
    }

    /** The later lines of a message. */
    static String list(List<String> lines) {
        return lines.stream().limit(MOST_LISTED).map(line -> "\n  " + line).collect(Collectors.joining())
                + (lines.size() > MOST_LISTED ? "\n  and " + (lines.size() - MOST_LISTED) + " more" : "");
    }
}

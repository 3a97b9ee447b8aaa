package rmproxy.eclipse.protocol;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

public final class Explanation {
    public String summary;
    public List<String> details;
    public List<String> advice;
    public LogTail log;

    public static final class LogTail {
        public String path;
        public List<String> lines;
    }

    /** All but the summary. */
    public String body() {
        var sections = new ArrayList<String>();
        sections.add(String.join("\n", details));
        if (log != null && !log.lines.isEmpty()) {
            sections.add("The end of " + log.path + ":\n    " + String.join("\n    ", log.lines));
        }
        sections.add(advice.stream().map(step -> "Next: " + step).collect(Collectors.joining("\n")));
        sections.removeIf(String::isEmpty);
        return String.join("\n\n", sections);
    }
}

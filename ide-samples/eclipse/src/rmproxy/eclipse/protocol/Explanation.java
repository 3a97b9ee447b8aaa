package rmproxy.eclipse.protocol;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.List;

public final class Explanation {
    public String summary;
    public List<String> details;
    public List<String> advice;
    public LogTail log;
    /** The advice again, without command lines. Null from an older daemon. */
    public List<Step> nextSteps;

    public static final class Step {
        public String text;
        public List<Action> actions = List.of();
    }

    public static final class Action {
        public String kind;
        public String title;
        public String job;
        public JsonObject changes;
        public boolean failedOnly;
        public boolean force;
        /** The field of {@code changes} that the user is to be asked for. */
        public String ask;
    }

    public static final class LogTail {
        public String path;
        public List<String> lines;
    }

    public List<Step> steps() {
        return nextSteps != null ? nextSteps : advice.stream().map(text -> {
            var step = new Step();
            step.text = text;
            return step;
        }).toList();
    }

    /** What was observed. */
    public String body() {
        var sections = new ArrayList<String>();
        sections.add(String.join("\n", details));
        if (log != null && !log.lines.isEmpty()) {
            sections.add("The end of " + log.path + ":\n    " + String.join("\n    ", log.lines));
        }
        sections.removeIf(String::isEmpty);
        return String.join("\n\n", sections);
    }
}

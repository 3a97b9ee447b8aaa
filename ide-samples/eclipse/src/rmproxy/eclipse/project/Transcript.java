package rmproxy.eclipse.project;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;

/** Keeps what is said for a console that does not exist yet. */
public final class Transcript implements Report {
    private final List<Consumer<Report>> lines = new CopyOnWriteArrayList<>();

    @Override
    public void say(String message) {
        lines.add(report -> report.say(message));
    }

    @Override
    public void warn(String message) {
        lines.add(report -> report.warn(message));
    }

    public void replay(Report report) {
        lines.forEach(line -> line.accept(report));
    }

    /** A report that writes to {@code other}, and keeps the warnings here too. */
    public Report keepingWarningsOf(Report other) {
        return new Report() {
            @Override
            public void say(String message) {
                other.say(message);
            }

            @Override
            public void warn(String message) {
                other.warn(message);
                Transcript.this.warn(message);
            }
        };
    }
}

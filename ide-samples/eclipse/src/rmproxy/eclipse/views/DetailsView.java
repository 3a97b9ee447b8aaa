package rmproxy.eclipse.views;

import com.google.gson.JsonElement;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.jface.resource.JFaceResources;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.StyledText;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.ui.actions.ActionFactory;
import org.eclipse.ui.part.ViewPart;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Diagnostic;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** All that is known of the job that is selected in the Jobs view, as text that can be copied. */
public final class DetailsView extends ViewPart {
    static final String ID = "rmproxy.eclipse.details";

    /** So that going down the list with the keyboard asks for no job on the way. */
    private static final int PAUSE_MILLIS = 200;

    private StyledText text;
    private Connection connection;
    private ClusterJob job;
    private Job reading;

    /** The result of {@code job.show}. */
    private static final class JobRecord {
        Facts job;
        List<String> launchCommand = List.of();
        List<String> modules = List.of();
        List<String> changedSince;
        String repeats;
        Origin origin;
        String script;
    }

    private static final class Facts {
        String cwd;
        String stdout;
        String stderr;
        Long timeLimitSeconds;
    }

    private static final class Origin {
        String file;
        Git git;
    }

    private static final class Git {
        String commit;
    }

    static void open(Connection connection, ClusterJob job) {
        Ui.showView(ID, DetailsView.class).ifPresent(view -> view.show(connection, job));
    }

    @Override
    public void createPartControl(Composite parent) {
        text = new StyledText(parent, SWT.READ_ONLY | SWT.MULTI | SWT.H_SCROLL | SWT.V_SCROLL);
        text.setFont(JFaceResources.getTextFont());
        text.setMargins(6, 4, 6, 4);
        text.setText("Select a job in the Jobs view.");
        getViewSite().getActionBars().setGlobalActionHandler(ActionFactory.COPY.getId(),
                ConnectionView.action("Copy", null, text::copy));
    }

    void show(Connection from, ClusterJob shown) {
        if (from == connection && shown == job) {
            return;
        }
        if (from != connection || !shown.identity().equals(job.identity())) {
            text.setText(describe(shown, new JobRecord()));
        }
        connection = from;
        job = shown;
        Optional.ofNullable(reading).ifPresent(Job::cancel);
        reading = Background.quiet("Reading a job's record", () -> take(shown, describe(shown, read(from, shown))),
                error -> take(shown, describe(shown, new JobRecord()) + "\n" + error.getMessage()));
        reading.schedule(PAUSE_MILLIS);
    }

    private static JobRecord read(Connection from, ClusterJob job) throws ProxyException, InterruptedException {
        JsonElement found = from.session().has("records")
                ? from.insist("job.show", job.params())
                : Json.object("job", from.insist("job.status", job.params()));
        return Json.read(found, JobRecord.class);
    }

    private void take(ClusterJob described, String description) {
        Ui.later(text, () -> {
            if (described == job && !description.equals(text.getText())) {
                int top = text.getTopIndex();
                text.setText(description);
                text.setTopIndex(top);
            }
        });
    }

    private static String describe(ClusterJob job, JobRecord record) {
        Facts facts = Objects.requireNonNullElseGet(record.job, Facts::new);
        Origin origin = Objects.requireNonNullElseGet(record.origin, Origin::new);
        var lines = new StringBuilder();
        add(lines, "Job", job.label() + " (" + job.name + ") on " + job.cluster);
        add(lines, "State", job.shownState() + (job.detail().isEmpty() ? "" : ": " + job.detail()));
        add(lines, "Queue", job.queue);
        add(lines, "Nodes", JobColumn.NODES.text(job));
        add(lines, "Submitted", Ui.time(job.submittedAt));
        add(lines, "Started", Ui.time(job.startedAt));
        add(lines, "Ended", Ui.time(job.endedAt));
        add(lines, "Time limit",
                facts.timeLimitSeconds == null ? null : Ui.clock(Duration.ofSeconds(facts.timeLimitSeconds)));
        add(lines, "Command", Ui.commandLine(record.launchCommand));
        add(lines, "Directory", facts.cwd);
        add(lines, "Output", facts.stdout);
        add(lines, "Errors", Objects.equals(facts.stderr, facts.stdout) ? null : facts.stderr);
        add(lines, "Modules", String.join(" ", record.modules));
        add(lines, "From", origin.file);
        add(lines, "Commit", origin.git == null ? null : origin.git.commit);
        add(lines, "Changed since", record.changedSince == null ? null : String.join(", ", record.changedSince));
        add(lines, "Repeats", record.repeats);
        job.diagnostics.stream().filter(Diagnostic::isWarning).forEach(found -> add(lines, "Warning", found.advice()));
        // A command's script is the daemon's own work.
        if (record.launchCommand.isEmpty() && record.script != null) {
            lines.append("\n").append(record.script);
        }
        return lines.toString();
    }

    private static void add(StringBuilder lines, String name, String value) {
        if (value != null && !value.isEmpty()) {
            lines.append("%-14s%s\n".formatted(name, value));
        }
    }

    @Override
    public void setFocus() {
        text.setFocus();
    }
}

package rmproxy.eclipse.views;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.stream.Collectors;
import org.eclipse.jface.dialogs.InputDialog;
import org.eclipse.jface.dialogs.MessageDialog;
import org.eclipse.jface.window.Window;
import org.eclipse.swt.widgets.Shell;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** What can be done to a job, and in which states. */
enum Verb {
    CANCEL("Cancel Job", "submitting", "queued", "held", "running", "suspended"),
    HOLD("Hold", "queued"),
    RELEASE("Release", "held"),
    SUSPEND("Suspend", "running"),
    RESUME("Resume", "suspended"),
    REQUEUE("Requeue", "running", "suspended"),
    SIGNAL("Send Signal…", "running", "suspended");

    final String label;
    private final Set<String> states;

    Verb(String label, String... states) {
        this.label = label;
        this.states = Set.of(states);
    }

    private String word() {
        return name().toLowerCase(Locale.ROOT);
    }

    JobCommand command() {
        return new JobCommand(label, this == CANCEL ? "cancel" : null,
                (connection, jobs) -> jobs.stream().allMatch(job -> suits(connection, job)),
                (connection, jobs) -> apply(Ui.shell(), connection, jobs));
    }

    boolean suits(Connection connection, ClusterJob job) {
        // The elements of an array can be in any state.
        boolean inState = job.array != null ? !job.isFinal : states.contains(job.state);
        // A job's cluster may no longer be listed, as after a first profile was written. The daemon still knows it.
        return inState && connection.cluster(job.cluster).map(cluster -> cluster.capabilities)
                .map(can -> can.verbs.contains(word())).orElse(true);
    }

    void apply(Shell parent, Connection connection, List<ClusterJob> jobs) {
        String which = jobs.size() == 1
                ? "job " + jobs.get(0).label() + " (" + jobs.get(0).name + ")"
                : jobs.size() + " jobs";
        String title = label.replace("…", "");
        if ((this == CANCEL || this == REQUEUE) && !MessageDialog.openQuestion(parent, title,
                Ui.literal("Do you want to " + word() + " " + which + "?"))) {
            return;
        }
        String signal = this == SIGNAL ? askSignal(parent, which) : null;
        if (this == SIGNAL && signal == null) {
            return;
        }
        connection.connect();
        Background.start(title, () -> {
            var refusals = new ArrayList<String>();
            for (ClusterJob job : jobs) {
                Session session = connection.session();
                try {
                    // Not repeated after a broken link: a signal or a requeue would act twice.
                    session.call("job." + word(), job.params("signal", signal));
                } catch (ProxyException error) {
                    refusals.add("Job " + job.label() + ": " + error.advice());
                }
            }
            if (!refusals.isEmpty()) {
                throw new ProxyException(refusals.stream().limit(10).collect(Collectors.joining("\n")),
                        refusals.size() > 10 ? refusals.size() + " jobs were refused in all" : null);
            }
        });
    }

    private static String askSignal(Shell parent, String which) {
        var dialog = new InputDialog(parent, "Send Signal", Ui.literal("Signal for " + which + ":"), "USR1", null);
        return dialog.open() == Window.OK ? dialog.getValue().strip() : null;
    }
}

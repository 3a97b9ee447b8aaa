package rmproxy.eclipse.views;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.jface.dialogs.InputDialog;
import org.eclipse.jface.dialogs.MessageDialog;
import org.eclipse.jface.window.Window;
import rmproxy.eclipse.console.JobProcess;
import rmproxy.eclipse.debug.StacksView;
import rmproxy.eclipse.launch.Resubmit;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Explanation;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** Carries out the actions that the daemon offers with an explanation. */
final class NextStep {
    private NextStep() {
    }

    /** Empty for a kind that a later daemon has added. */
    static Optional<Runnable> of(Connection connection, ClusterJob explained, Explanation.Action action) {
        Consumer<ClusterJob> work = switch (action.kind) {
            case "resubmit" -> job -> resubmit(connection, job, action);
            case "cancel" -> job -> Verb.CANCEL.apply(Ui.shell(), connection, List.of(job));
            case "release" -> job -> Verb.RELEASE.apply(Ui.shell(), connection, List.of(job));
            case "resume" -> job -> Verb.RESUME.apply(Ui.shell(), connection, List.of(job));
            case "explain" -> job -> ExplanationDialog.show(connection, job);
            case "show_output" -> job -> JobProcess.attach(connection, job);
            case "show_usage" -> job -> UsageView.open(connection, job);
            case "show_stacks" -> job -> StacksView.show(connection, job);
            case "show_cluster" -> job -> Ui.showView(SystemView.ID, SystemView.class);
            default -> null;
        };
        // It may be about another job, such as one that this one waits for.
        JsonObject params = Json.object("cluster", explained.cluster, "job",
                Objects.requireNonNullElse(action.job, explained.reference()));
        return Optional.ofNullable(work).map(known -> () -> {
            connection.connect();
            Background.start(action.title, () -> {
                ClusterJob job = Json.read(connection.insist("job.status", params), ClusterJob.class);
                Ui.later(() -> known.accept(job));
            });
        });
    }

    private static void resubmit(Connection connection, ClusterJob job, Explanation.Action action) {
        if (action.force && !MessageDialog.openQuestion(Ui.shell(), "Resubmit",
                "Job " + Ui.literal(job.label()) + " may still run. Do you want to submit it again all the same?")) {
            return;
        }
        JsonObject changes = action.changes == null ? new JsonObject() : action.changes.deepCopy();
        if (action.ask == null || ask(action.ask, changes)) {
            Resubmit.start(connection, job, Json.object("changes", changes.size() == 0 ? null : changes,
                    "failed_only", action.failedOnly, "force", action.force));
        }
    }

    /** Says whether the user has given the field a value. */
    private static boolean ask(String field, JsonObject changes) {
        boolean isList = field.equals("modules");
        JsonElement old = changes.get(field);
        String start = old instanceof JsonArray words
                ? String.join(" ", Json.read(words, String[].class))
                : old instanceof JsonPrimitive value ? value.getAsString() : "";
        String question = switch (field) {
            case "modules" -> "Modules, separated by spaces:";
            case "memory" -> "Memory per node, such as 4G:";
            case "time" -> "Time limit, such as 1h30m:";
            default -> field + ":";
        };
        var dialog =
                new InputDialog(Ui.shell(), "Resubmit", question, start, text -> text.isBlank() && !isList ? "" : null);
        if (dialog.open() != Window.OK) {
            return false;
        }
        String answer = dialog.getValue().strip();
        changes.add(field, Json.GSON.toJsonTree(isList ? DebugPlugin.parseArguments(answer) : answer));
        return true;
    }
}

package rmproxy.eclipse.inside;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.eclipse.core.runtime.preferences.InstanceScope;
import org.eclipse.debug.core.DebugPlugin;
import org.osgi.service.prefs.Preferences;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.FieldsDialog;
import rmproxy.eclipse.ui.FieldsDialog.Field;

/** The nodes that the user asks for, to work on them directly. {@code cluster} is null for the default one. */
record NodeRequest(String cluster, JsonObject spec) {
    private static final String COUNT = "([1-9][0-9]{0,8})?";
    private static final String COUNT_HINT = "a whole number, or empty";
    private static final Field CLUSTER = new Field("Cluster", "", ".*", "the default one");
    private static final List<Question> QUESTIONS = List.of(
            new Question("nodes", new Field("Nodes", "1", COUNT, COUNT_HINT)),
            new Question("tasks", new Field("Tasks", "", COUNT, COUNT_HINT)),
            new Question("gpus_per_node", new Field("GPUs per node", "", COUNT, COUNT_HINT)),
            new Question("time", new Field("Time limit", "1h", ".*", "such as 30m or 2h")),
            new Question("queue", new Field("Queue", "", ".*", "the default one")),
            new Question("account", new Field("Account", "", ".*", "the default one")),
            new Question("modules", new Field("Modules", "", ".*", "such as gcc openmpi")));

    private record Question(String specField, Field field) {
    }

    /** The dialog starts with the answers that it last got under this title, for this connection. */
    static Optional<NodeRequest> ask(Connection connection, String title, String message) {
        Preferences memory = InstanceScope.INSTANCE.getNode(Plugin.ID).node("nodes.1");
        String prefix = connection.endpoint().name() + "." + title + ".";
        var fields = new ArrayList<>(connection.clusters().size() > 1 ? List.of(CLUSTER) : List.of());
        QUESTIONS.forEach(question -> fields.add(question.field));
        fields.replaceAll(
                it -> new Field(it.label(), memory.get(prefix + it.label(), it.text()), it.pattern(), it.hint()));
        return FieldsDialog.ask(title, message, fields).map(answers -> {
            answers.forEach((label, text) -> memory.put(prefix + label, text));
            return of(answers);
        });
    }

    private static NodeRequest of(Map<String, String> answers) {
        var spec = new JsonObject();
        for (Question question : QUESTIONS) {
            String text = answers.get(question.field.label());
            if (text.isEmpty()) {
                continue;
            }
            if (question.field.pattern().equals(COUNT)) {
                spec.addProperty(question.specField, Integer.parseInt(text));
            } else if (question.specField.equals("modules")) {
                spec.add(question.specField, Json.GSON.toJsonTree(DebugPlugin.parseArguments(text)));
            } else {
                spec.addProperty(question.specField, text);
            }
        }
        String cluster = answers.getOrDefault(CLUSTER.label(), "");
        return new NodeRequest(cluster.isEmpty() ? null : cluster, spec);
    }

    /** Calls {@code job.allocate} or {@code job.submit}. The pairs must have a key, which makes it safe to repeat. */
    ClusterJob send(Connection connection, String method, String name, String folder, Object... pairs)
            throws ProxyException, InterruptedException {
        JsonObject params = Json.object(pairs);
        Json.object("name", name, "cwd", folder).entrySet().forEach(it -> spec.add(it.getKey(), it.getValue()));
        params.add("spec", spec);
        Optional.ofNullable(cluster).ifPresent(chosen -> params.addProperty("cluster", chosen));
        return Json.read(connection.insist(method, params), ClusterJob.class);
    }

    /** Returns once the job runs, and fails if it ends before that. */
    static ClusterJob awaitStart(Connection connection, ClusterJob job) throws ProxyException, InterruptedException {
        var seen = new CompletableFuture<ClusterJob>();
        while (!seen.isDone()) {
            Session session = connection.session();
            try {
                long events = session.subscribe("events", job.params(), event -> jobs(event)
                        .filter(it -> it.isFinal || it.state.equals("running")).forEach(seen::complete));
                try {
                    session.await(seen);
                } finally {
                    session.unsubscribe("events", events);
                }
            } catch (ProxyException error) {
                if (!error.isLinkLost()) {
                    throw error;
                }
            }
        }
        if (seen.join().isFinal) {
            throw new ProxyException(seen.join().summary(), "Explain in the Jobs view says why");
        }
        return seen.join();
    }

    private static Stream<ClusterJob> jobs(Item event) {
        return event.jobs != null ? event.jobs.stream() : Stream.ofNullable(event.job);
    }
}

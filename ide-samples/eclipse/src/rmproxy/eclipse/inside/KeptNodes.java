package rmproxy.eclipse.inside;

import com.google.gson.JsonObject;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.eclipse.core.resources.IResource;
import org.eclipse.jface.dialogs.MessageDialog;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** The allocation that Run and Debug use. It is known by its name alone, so it outlasts Eclipse. */
public final class KeptNodes {
    /** The same in every client, as in {@code proxyctl run --in kept}. */
    private static final String NAME = "kept";

    private KeptNodes() {
    }

    /** Sends a {@code job.submit} that names no allocation to the kept nodes of its cluster, if they have started. */
    public static void use(Connection connection, JsonObject params) {
        String cluster = params.has("cluster") ? params.get("cluster").getAsString() : "";
        if (!params.has("in")) {
            of(connection).stream().filter(job -> job.state.equals("running"))
                    .filter(job -> connection.cluster(cluster).filter(it -> it.name.equals(job.cluster)).isPresent())
                    .findFirst().ifPresent(job -> params.addProperty("in", job.reference()));
        }
    }

    static List<ClusterJob> of(Connection connection) {
        return connection.jobs().all().stream().filter(job -> !job.isFinal && !job.cancelRequested && job.holds != null
                && job.holds.get("name").getAsString().equals(NAME)).toList();
    }

    static void keep(Connection connection) {
        String title = "Keep Nodes";
        if (!of(connection).isEmpty()) {
            MessageDialog.openInformation(Ui.shell(), title,
                    describe(of(connection).get(0)) + ". Release them before you ask for others.");
            return;
        }
        Optional<IResource> resource = Places.resource();
        String message = "Run and Debug will start on these nodes, with no queue. They are held until you release "
                + "them, their time is up, or they have been idle for 30 minutes.";
        NodeRequest.ask(connection, title, message).ifPresent(request -> Background.start(title, () -> {
            connection.session().require("allocations", "allocations");
            ClusterJob job =
                    request.send(connection, "job.allocate", NAME, Places.folder(connection, resource), "key", NAME);
            try {
                connection.insist("job.enter", NodeRequest.awaitStart(connection, job).params());
            } catch (InterruptedException withdrawn) {
                cancel(connection, List.of(job));
                throw withdrawn;
            } catch (ProxyException error) {
                // Nodes that were released while they were waited for are no failure.
                if (connection.jobs().all().stream().noneMatch(it -> it.identity().equals(job.identity())
                        && (it.cancelRequested || it.state.equals("cancelled")))) {
                    throw error;
                }
            }
        }));
    }

    static void release(Connection connection) {
        String title = "Release Nodes";
        List<ClusterJob> kept = of(connection);
        if (kept.isEmpty()) {
            MessageDialog.openInformation(Ui.shell(), title, "No nodes are kept.");
            return;
        }
        String jobs = kept.stream().map(ClusterJob::label).collect(Collectors.joining(", "));
        String question = "Do you want to release the nodes of job " + jobs + "? Runs and terminals on them will end.";
        if (MessageDialog.open(MessageDialog.QUESTION, Ui.shell(), title, question, 0, "Release", "Keep") == 0) {
            connection.connect();
            cancel(connection, kept);
        }
    }

    private static void cancel(Connection connection, List<ClusterJob> jobs) {
        jobs.forEach(job -> Background.start("Release Nodes", () -> connection.insist("job.cancel", job.params())));
    }

    /** Such as "2 nodes kept · 58m left". */
    static String describe(ClusterJob job) {
        String nodes = job.nodes == null ? "Nodes" : job.nodes == 1 ? "1 node" : job.nodes + " nodes";
        if (!job.state.equals("running")) {
            return nodes + " to keep · " + job.state;
        }
        Optional<Duration> left = Optional.ofNullable(job.timeLimitSeconds).map(Duration::ofSeconds)
                .flatMap(limit -> job.elapsed().map(limit::minus)).map(it -> it.isNegative() ? Duration.ZERO : it);
        return nodes + " kept" + left
                .map(it -> " · " + (it.toHours() > 0 ? it.toHours() + "h " : "") + it.toMinutesPart() + "m left")
                .orElse("");
    }
}

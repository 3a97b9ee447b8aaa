package rmproxy.eclipse.inside;

import com.google.gson.JsonObject;
import java.util.Optional;
import java.util.UUID;
import org.eclipse.core.resources.IResource;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** Opens terminals: on the login node, in a job, or on new nodes. */
public final class Terminals {
    /** How long new nodes are held if Eclipse is gone before it can give them back. */
    private static final String IDLE = "2m";

    private Terminals() {
    }

    static void onLoginNode(Connection connection) {
        Optional<IResource> resource = Places.resource();
        Background.start("Open Terminal", () -> {
            connection.session().require("channels", "terminals");
            JsonObject program = Json.object("cwd", Places.folder(connection, resource));
            show(connection.endpoint().name(), connection, Json.object("program", program), () -> {
            });
        });
    }

    public static void inJob(Connection connection, ClusterJob job) {
        connection.connect();
        Background.start("Open Terminal in Job " + job.label(), () -> enter(connection, job, () -> {
        }));
    }

    static void onNewNodes(Connection connection) {
        Optional<IResource> resource = Places.resource();
        String title = "Open Terminal on New Nodes";
        NodeRequest.ask(connection, title, "The nodes are given back when the shell ends.")
                .ifPresent(request -> Background.start(title, () -> {
                    connection.session().require("allocations", "allocations");
                    String folder = Places.folder(connection, resource);
                    String key = "eclipse-" + UUID.randomUUID();
                    Runnable giveBack = () -> giveBack(connection, key);
                    try {
                        ClusterJob job =
                                request.send(connection, "job.allocate", "shell", folder, "key", key, "idle", IDLE);
                        enter(connection, NodeRequest.awaitStart(connection, job), giveBack);
                    } catch (ProxyException | InterruptedException failure) {
                        giveBack.run();
                        throw failure;
                    }
                }));
    }

    private static void giveBack(Connection connection, String key) {
        // It may never have been made, or have ended. One that is left ends when it has been idle.
        Background.quiet("Release Nodes", () -> connection.insist("job.cancel", Json.object("job", key)), status -> {
        }).schedule();
    }

    private static void enter(Connection connection, ClusterJob job, Runnable afterwards)
            throws ProxyException, InterruptedException {
        connection.session().require("channels", "terminals");
        String node = Json.list(connection.insist("job.enter", job.params()), "nodes", String[].class).get(0);
        show(node + ", job " + job.label(), connection, job.params("program", Json.object()), afterwards);
    }

    private static void show(String title, Connection connection, JsonObject opening, Runnable afterwards) {
        Ui.later(() -> TerminalView.open(new TerminalView.Place(title, connection, opening, afterwards)));
    }
}

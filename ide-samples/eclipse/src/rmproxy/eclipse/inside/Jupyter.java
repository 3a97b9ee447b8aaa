package rmproxy.eclipse.inside;

import com.google.gson.JsonObject;
import java.security.SecureRandom;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.eclipse.core.resources.IResource;
import rmproxy.eclipse.console.JobProcess;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;

/** Starts Jupyter as a job, and opens it in the browser. */
final class Jupyter {
    private static final String TITLE = "Start Jupyter on a Node";
    private static final String NAME = "jupyter";
    private static final String SCRIPT = "for app in lab notebook server; do command -v jupyter-$app >/dev/null && "
            + "exec jupyter-$app --no-browser --ip=127.0.0.1; done; "
            + "echo 'Jupyter is not on the PATH; name a module that has it' >&2; exit 127";
    /** Below the ports that the kernel hands out. Other users of the node may have a Jupyter too. */
    private static final int FIRST_PORT = 20_000;
    private static final int PORTS = 12_000;
    private static final int TOKEN_BYTES = 24;
    private static final int LOOK_MILLIS = 500;

    private Jupyter() {
    }

    static void start(Connection connection) {
        Optional<IResource> resource = Places.resource();
        NodeRequest.ask(connection, TITLE, "Jupyter opens in your browser once its job runs. Cancel the job to end it.")
                .ifPresent(request -> Background.start(TITLE, () -> {
                    connection.session().require("channels", "forwarding ports");
                    run(connection, request, Places.folder(connection, resource));
                }));
    }

    /** The address with the token, which Jupyter does not print because it was given to it. */
    static String withToken(Connection connection, ClusterJob job, String url)
            throws ProxyException, InterruptedException {
        if (!NAME.equals(job.name) || job.key == null || url.contains("?") || !connection.has("records")) {
            return url;
        }
        var spec = connection.insist("job.show", job.params()).getAsJsonObject().get("spec");
        return spec instanceof JsonObject fields && fields.get("env") instanceof JsonObject variables
                && variables.has("JUPYTER_TOKEN")
                        ? url + "?token=" + variables.get("JUPYTER_TOKEN").getAsString()
                        : url;
    }

    private static void run(Connection connection, NodeRequest request, String folder)
            throws ProxyException, InterruptedException {
        var random = new SecureRandom();
        int port = FIRST_PORT + random.nextInt(PORTS);
        byte[] token = new byte[TOKEN_BYTES];
        random.nextBytes(token);
        request.spec().add("command", Json.GSON.toJsonTree(List.of("sh", "-c", SCRIPT)));
        request.spec().addProperty("launcher", "none");
        request.spec().add("env", Json.object("JUPYTER_PORT", Integer.toString(port), "JUPYTER_PORT_RETRIES", "0",
                "JUPYTER_TOKEN", HexFormat.of().formatHex(token)));
        ClusterJob job = request.send(connection, "job.submit", NAME, folder, "key", "eclipse-" + UUID.randomUUID());
        JobProcess.attach(connection, job);
        ForwardedPort forwarded = ForwardedPort.open(connection, NodeRequest.awaitStart(connection, job), port, 0);
        while (!forwarded.isTerminated()) {
            Optional<String> url = forwarded.printedUrl();
            if (url.isPresent()) {
                forwarded.browse(withToken(connection, job, url.get()));
                return;
            }
            Thread.sleep(LOOK_MILLIS);
        }
        throw new ProxyException("Jupyter has not started", "see the output of job " + job.label());
    }
}

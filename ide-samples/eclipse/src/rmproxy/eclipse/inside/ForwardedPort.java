package rmproxy.eclipse.inside;

import com.google.gson.JsonElement;
import java.net.MalformedURLException;
import java.net.URI;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.debug.core.Launch;
import org.eclipse.ui.PartInitException;
import org.eclipse.ui.PlatformUI;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.console.ConsoleProcess;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.FieldsDialog;
import rmproxy.eclipse.ui.FieldsDialog.Field;
import rmproxy.eclipse.ui.Ui;

/** A job's server, reached from this machine. Its console has the address, and Terminate closes only the tunnel. */
public final class ForwardedPort extends ConsoleProcess {
    private static final String TITLE = "Open a Port in the Browser";
    /** From 1 to 65535. */
    private static final String PORT = "[1-9]\\d{0,3}|[1-5]\\d{4}|6[0-4]\\d{3}|65[0-4]\\d\\d|655[0-2]\\d|6553[0-5]";

    private final Connection connection;
    private final ClusterJob job;
    private final int port;
    private final Tunnel tunnel;
    private final Runnable jobWatcher = this::endWithJob;
    private volatile String lastWarning;

    private ForwardedPort(Connection connection, ClusterJob job, int port, Tunnel tunnel) {
        super(new Launch(null, ILaunchManager.RUN_MODE, null));
        this.connection = connection;
        this.job = job;
        this.port = port;
        this.tunnel = tunnel;
    }

    /** Asks for a port, and opens it in the browser. */
    public static void ask(Connection connection, ClusterJob job) {
        connection.connect();
        Background.start(TITLE, () -> {
            connection.session().require("channels", "forwarding ports");
            List<String> printed = connection.has("job_sources")
                    ? Json.list(connection.insist("job.ports", job.params()), "ports", String[].class)
                    : List.of();
            Ui.later(() -> ask(connection, job, printed.isEmpty() ? "" : printed.get(0)));
        });
    }

    private static void ask(Connection connection, ClusterJob job, String suggested) {
        var there = new Field("Port on the node", suggested, PORT, "a number, such as 8888");
        var here = new Field("Port here", "", PORT + "|", "a number, or empty for any that is free");
        String message = "The server of job " + job.label() + " can listen on 127.0.0.1 of the job's first node.";
        FieldsDialog.ask(TITLE, message, List.of(there, here)).ifPresent(answers -> Background.start(TITLE, () -> {
            int port = Integer.parseInt(answers.get(there.label()));
            ForwardedPort forwarded = open(connection, job, port, Integer.parseInt("0" + answers.get(here.label())));
            String url = forwarded.printedUrl().orElse("http://127.0.0.1:" + forwarded.tunnel.localPort() + "/");
            forwarded.browse(Jupyter.withToken(connection, job, url));
        }));
    }

    /** Gives the tunnel that is open already, or a new one. A {@code localPort} of 0 is any. */
    static ForwardedPort open(Connection connection, ClusterJob job, int port, int localPort)
            throws ProxyException, InterruptedException {
        ILaunchManager launches = DebugPlugin.getDefault().getLaunchManager();
        Optional<ForwardedPort> known = Stream.of(launches.getProcesses()).filter(ForwardedPort.class::isInstance)
                .map(ForwardedPort.class::cast).filter(it -> it.leadsTo(connection, job, port))
                .filter(it -> localPort == 0 || localPort == it.tunnel.localPort()).findFirst();
        if (known.isPresent()) {
            return known.get();
        }
        connection.insist("job.enter", job.params());
        var forwarded = new ForwardedPort(connection, job, port, new Tunnel(connection, job, port, localPort));
        Connections.addListener(forwarded.jobWatcher);
        forwarded.joinLaunch();
        launches.addLaunch(forwarded.getLaunch());
        Plugin.spawn("port " + port, () -> {
            forwarded.tunnel.serve(forwarded::warn);
            forwarded.terminate();
        });
        forwarded.endWithJob();
        return forwarded;
    }

    /** The address that the server has printed, as it opens from here. */
    Optional<String> printedUrl() throws ProxyException, InterruptedException {
        JsonElement found = connection.insist("job.url", job.params("port", port, "local_port", tunnel.localPort()));
        return Optional.ofNullable(found.getAsJsonObject().get("url")).filter(JsonElement::isJsonPrimitive)
                .map(JsonElement::getAsString);
    }

    void browse(String url) {
        remark("open " + url);
        Ui.later(() -> {
            try {
                PlatformUI.getWorkbench().getBrowserSupport().getExternalBrowser().openURL(URI.create(url).toURL());
            } catch (PartInitException | MalformedURLException | IllegalArgumentException error) {
                remark("no browser has opened it: " + error.getMessage());
            }
        });
    }

    private boolean leadsTo(Connection through, ClusterJob other, int otherPort) {
        return !isTerminated() && connection == through && job.identity().equals(other.identity()) && port == otherPort;
    }

    /** A browser tries again and again, and one warning is enough. */
    private void warn(String text) {
        if (!text.equals(lastWarning)) {
            lastWarning = text;
            remark(text);
        }
    }

    private void endWithJob() {
        // The table has an array, and not its elements.
        if (connection.jobs().all().stream().anyMatch(it -> it.isFinal
                && (job.key != null ? job.key.equals(it.key) : it.identity().equals(job.identity())))) {
            tunnel.close();
        }
    }

    @Override
    public String getLabel() {
        return "127.0.0.1:" + tunnel.localPort() + " [Forwarded Port] to port " + port + " of job " + job.label();
    }

    @Override
    public int getExitValue() {
        return 0;
    }

    @Override
    public void terminate() {
        Connections.removeListener(jobWatcher);
        tunnel.close();
        finish();
    }
}

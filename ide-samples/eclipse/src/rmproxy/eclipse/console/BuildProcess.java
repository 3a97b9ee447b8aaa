package rmproxy.eclipse.console;

import com.google.gson.JsonObject;
import java.util.concurrent.CompletableFuture;
import org.eclipse.core.runtime.Status;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.ILaunch;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.ProxyException;

/** A spec's build on the login node. Close it after the job has joined the launch, which would else seem over. */
public final class BuildProcess extends ConsoleProcess implements AutoCloseable {
    private final String title;
    private final Runnable cancel;
    private volatile String state = "building";
    private volatile Integer exitCode;

    /** {@code cancel} must interrupt the thread in {@link #run}. */
    public BuildProcess(ILaunch launch, String title, Runnable cancel) {
        super(launch);
        this.title = title;
        this.cancel = cancel;
    }

    /** Takes the parameters of {@code build.subscribe}, and returns if the build passes. */
    public void run(Connection connection, JsonObject params) throws ProxyException, InterruptedException {
        joinLaunch();
        String outcome = "build stopped";
        try {
            out.awaitConsole();
            err.awaitConsole();
            Item end = persist(connection, params);
            exitCode = end.exitCode;
            if (end.failure().isPresent()) {
                throw end.failure().get();
            }
            outcome = "build passed";
        } catch (ProxyException error) {
            outcome = "build failed" + (exitCode == null ? "" : " (exit code " + exitCode + ")");
            err.remark(error.advice());
            throw new ProxyException("the job was not submitted: " + error.advice(),
                    "the build's output is in the Console");
        } finally {
            state = outcome;
            relabel();
        }
    }

    /** The daemon ends a build that nobody listens to, so each new link starts it again. */
    private Item persist(Connection connection, JsonObject params) throws ProxyException, InterruptedException {
        while (true) {
            Session session = connection.session();
            try {
                return watch(session, params);
            } catch (ProxyException error) {
                if (!error.isLinkLost()) {
                    throw error;
                }
                out.remark(error.getMessage() + ", so the build starts again");
            }
        }
    }

    private Item watch(Session session, JsonObject params) throws ProxyException, InterruptedException {
        var end = new CompletableFuture<Item>();
        long subscription = session.subscribe("build", params, item -> {
            if (item.type.equals("output")) {
                out.write(item.text);
            } else if (item.type.equals("end")) {
                end.complete(item);
            }
        });
        try {
            session.await(end);
            return end.join();
        } finally {
            session.unsubscribe("build", subscription);
        }
    }

    @Override
    public void close() {
        finish();
    }

    @Override
    public String getLabel() {
        return title + " " + state;
    }

    @Override
    public int getExitValue() throws DebugException {
        Integer code = exitCode;
        if (code == null) {
            throw new DebugException(Status.error("No exit code of the build was observed"));
        }
        return code;
    }

    @Override
    public void terminate() {
        cancel.run();
    }
}

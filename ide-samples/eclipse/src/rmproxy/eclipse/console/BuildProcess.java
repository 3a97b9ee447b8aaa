package rmproxy.eclipse.console;

import com.google.gson.JsonObject;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.Status;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.ILaunch;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.project.BuildProblems;
import rmproxy.eclipse.project.Placement;
import rmproxy.eclipse.project.Report;
import rmproxy.eclipse.protocol.Diagnostic;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/**
 * What comes before a submit: a project's sync, and a spec's build on the login node. Close it after the job has joined
 * the launch, which would else seem over.
 */
public final class BuildProcess extends ConsoleProcess implements AutoCloseable {
    /** What plugin.xml gives {@link BuildLinks} to. */
    private static final String TYPE = "rmproxy.eclipse.build";

    private final String title;
    private final Runnable cancel;
    private volatile String state;
    private volatile Integer exitCode;
    private volatile Optional<BuildProblems> problems = Optional.empty();

    /** A sync, which says whether it got through without conflicts. */
    public interface Syncing {
        boolean run(Report report) throws ProxyException, InterruptedException;
    }

    /** {@code cancel} must interrupt the thread in {@link #sync} and {@link #build}. */
    public BuildProcess(ILaunch launch, String title, Runnable cancel) {
        super(launch);
        this.title = title;
        this.cancel = cancel;
        setAttribute(ATTR_PROCESS_TYPE, TYPE);
    }

    /** Says whether the launch can go on. */
    public boolean sync(Syncing syncing) throws ProxyException, InterruptedException {
        String outcome = "sync stopped";
        try {
            enter("syncing");
            boolean isThrough = syncing.run(new StreamReport(out, err));
            outcome = isThrough ? "synced" : "not submitted, because of conflicts";
            return isThrough;
        } catch (ProxyException error) {
            outcome = "sync failed";
            err.remark(error.advice());
            throw new ProxyException("the job was not submitted: " + error.advice(), null);
        } finally {
            state = outcome;
            relabel();
        }
    }

    /** Takes the parameters of {@code build.subscribe}, and returns if the build passes. */
    public void build(Connection connection, JsonObject params, Optional<Placement> placement, Report warnings)
            throws ProxyException, CoreException, InterruptedException {
        String outcome = "build stopped";
        try {
            enter("building");
            problems = placement.map(place -> new BuildProblems(place, List.of(), List.of()));
            JsonObject last = persist(connection, params, warnings);
            problems = placement.map(place -> BuildProblems.of(place, last));
            if (problems.isPresent()) {
                problems.get().mark();
            }
            Item end = Json.read(last, Item.class);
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

    /** What is known so far of the messages of a project's build. */
    Optional<BuildProblems> problems() {
        return problems;
    }

    private void enter(String next) throws InterruptedException {
        boolean isFirst = state == null;
        state = next;
        if (isFirst) {
            joinLaunch();
        }
        out.awaitConsole();
        err.awaitConsole();
        relabel();
    }

    /** The daemon ends a build that nobody listens to, so each new link starts it again. */
    private JsonObject persist(Connection connection, JsonObject params, Report warnings)
            throws ProxyException, InterruptedException {
        while (true) {
            Session session = connection.session();
            try {
                return watch(session, params, warnings);
            } catch (ProxyException error) {
                if (!error.isLinkLost()) {
                    throw error;
                }
                out.remark(error.getMessage() + ", so the build starts again");
            }
        }
    }

    private JsonObject watch(Session session, JsonObject params, Report warnings)
            throws ProxyException, InterruptedException {
        var end = new CompletableFuture<JsonObject>();
        long subscription = session.subscribeJson("build", params, item -> {
            String type = item.get("type").getAsString();
            if (type.equals("output")) {
                out.write(item.get("text").getAsString());
            } else if (type.equals("warning")) {
                Diagnostic found = Json.read(item.get("diagnostic"), Diagnostic.class);
                new StreamReport(out, err).warn(found);
                warnings.warn(found);
            } else if (type.equals("end")) {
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
        if (state != null) {
            finish();
        }
    }

    @Override
    public String getLabel() {
        return title + " " + state;
    }

    /** -1 if none was observed, which no label shows. Eclipse logs an error for an ended process without one. */
    @Override
    public int getExitValue() throws DebugException {
        Integer code = exitCode;
        if (code == null && !isTerminated()) {
            throw new DebugException(Status.error("The build has not ended"));
        }
        return code != null ? code : state.equals("synced") ? 0 : -1;
    }

    @Override
    public void terminate() {
        cancel.run();
    }
}

package rmproxy.eclipse.debug;

import com.google.gson.JsonObject;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.eclipse.core.resources.IMarkerDelta;
import org.eclipse.debug.core.DebugEvent;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.core.model.IBreakpoint;
import org.eclipse.debug.core.model.IDebugTarget;
import org.eclipse.debug.core.model.IMemoryBlock;
import org.eclipse.debug.core.model.IProcess;
import org.eclipse.debug.core.model.IThread;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.console.JobProcess;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.ui.Ui;

/**
 * A debugged job in the Debug view. Terminate ends a job that was launched for the debugger, and lets an attached one
 * run on. Disconnect lets both run on.
 */
final class JobTarget extends RankElement implements IDebugTarget, JobProcess.Debugger {
    final Connection connection;
    final Adapter adapter;
    final RankGroups groups = new RankGroups(this);
    final Breakpoints breakpoints;
    private final ILaunch launch;
    private final ClusterJob job;
    private final JobProcess console;
    private final boolean isLaunched;
    private final Runnable relabeller = this::relabel;
    private volatile String announced = "";
    /** The ranks that steps apply to, or null for all. */
    private volatile String chosen;
    private volatile boolean isLeaving;
    private volatile boolean isOver;

    private JobTarget(ILaunch launch, Connection connection, ClusterJob job, Optional<Project> project,
            boolean isLaunched) {
        super(null);
        this.launch = launch;
        this.connection = connection;
        this.job = job;
        this.isLaunched = isLaunched;
        console = Stream.of(launch.getProcesses()).filter(JobProcess.class::isInstance).map(JobProcess.class::cast)
                .findFirst().orElseThrow();
        JsonObject roots =
                project.map(it -> Json.object("local", it.root().toString(), "remote", it.remoteRoot())).orElse(null);
        adapter = new Adapter(connection, Json.object("cluster", job.cluster, "roots", roots), groups::hear);
        breakpoints = new Breakpoints(this, project);
    }

    /** Joins a launch that has the job's console. It does not wait for the ranks. */
    static void start(ILaunch launch, Connection connection, ClusterJob job, Optional<Project> project,
            boolean isLaunched) {
        var target = new JobTarget(launch, connection, job, project, isLaunched);
        launch.setSourceLocator(frame -> frame instanceof RankFrame ours ? ours.source() : null);
        launch.addDebugTarget(target);
        target.fireCreationEvent();
        target.console.debugWith(target);
        Connections.addListener(target.relabeller);
        target.begin();
    }

    static Optional<JobTarget> of(Connection connection, ClusterJob job) {
        return Stream.of(DebugPlugin.getDefault().getLaunchManager().getDebugTargets())
                .filter(JobTarget.class::isInstance).map(JobTarget.class::cast)
                .filter(it -> !it.isOver && it.connection == connection && it.job.identity().equals(job.identity()))
                .findFirst();
    }

    private void begin() {
        adapter.send("initialize", "adapterID", "rmproxy", "clientID", "eclipse");
        breakpoints.start();
        adapter.send(isLaunched ? "launch" : "attach", "job", job.reference(), "groupRanks", true, "noOutput", true)
                .whenComplete((body, refusal) -> {
                    if (refusal != null) {
                        groups.hear("output", Json.object("category", "important", "output", refusal.getMessage()));
                        leave(null);
                    }
                });
        adapter.send("configurationDone");
        Plugin.spawn("debugging job " + job.label(), groups::follow);
        adapter.start();
    }

    /** The session is over. */
    void end() {
        isOver = true;
        Connections.removeListener(relabeller);
        breakpoints.stop();
        console.debugWith(null);
        adapter.send("disconnect");
        if (isLeaving && !isLaunched) {
            console.disconnect();
        }
        fireTerminateEvent();
    }

    void say(String text) {
        console.remark(text.strip());
    }

    /** Sends a request whose only answer that matters is a refusal. */
    CompletableFuture<JsonObject> order(String command, Object... arguments) {
        return adapter.send(command, arguments).whenComplete((body, refusal) -> {
            if (refusal != null && !isOver) {
                say(refusal.getMessage());
            }
        });
    }

    @Override
    public void typed(String line) {
        Integer frame = RankFrame.selected().filter(it -> it.target() == this).map(RankFrame::id).orElse(null);
        order("evaluate", "expression", line, "context", "repl", "frameId", frame)
                .thenAccept(body -> console.print(Dap.read(body, Dap.Variable.class).value));
    }

    void chose(String ranks) {
        chosen = ranks;
        relabel();
    }

    void relabel() {
        String name = getName();
        if (!name.equals(announced)) {
            announced = name;
            fireChangeEvent(DebugEvent.STATE);
        }
    }

    /** Tells the user at once why a session could not start, or was cut off. */
    void complain(String text) {
        Ui.showError("Debug Job " + job.label(), failed(text).getStatus());
    }

    @Override
    public String getName() {
        String name = "Job " + job.label();
        if (isOver) {
            return name;
        } else if (connection.state() != Connection.State.CONNECTED) {
            return name + ", as last known. " + connection.status();
        } else if (!hasThreads()) {
            return name + ", waiting for its ranks";
        }
        return name + ", stepping " + (chosen == null ? "all ranks" : "only " + chosen);
    }

    @Override
    public IDebugTarget getDebugTarget() {
        return this;
    }

    @Override
    public ILaunch getLaunch() {
        return launch;
    }

    @Override
    public IProcess getProcess() {
        return console;
    }

    @Override
    public IThread[] getThreads() {
        return groups.all().toArray(IThread[]::new);
    }

    @Override
    public boolean hasThreads() {
        return !groups.all().isEmpty();
    }

    @Override
    public boolean canTerminate() {
        return !isOver;
    }

    @Override
    public boolean isTerminated() {
        return isOver;
    }

    @Override
    public void terminate() {
        if (!isLeaving && !isOver) {
            connection.connect();
        }
        leave(null);
    }

    /** Ranks that still wait for their debugger could not run on. */
    @Override
    public void disconnect() {
        leave(hasThreads() ? false : null);
    }

    private synchronized void leave(Boolean endsJob) {
        if (!isLeaving && !isOver) {
            isLeaving = true;
            order("disconnect", "terminateDebuggee", endsJob);
        }
    }

    @Override
    public boolean canResume() {
        return groups.all().stream().anyMatch(RankGroup::isSuspended);
    }

    @Override
    public boolean canSuspend() {
        return !groups.all().stream().allMatch(RankGroup::isSuspended);
    }

    @Override
    public boolean isSuspended() {
        return hasThreads() && !canSuspend();
    }

    @Override
    public void resume() {
        order("continue");
    }

    @Override
    public void suspend() {
        order("pause");
    }

    @Override
    public boolean supportsBreakpoint(IBreakpoint breakpoint) {
        return Breakpoints.isKnown(breakpoint);
    }

    @Override
    public void breakpointAdded(IBreakpoint breakpoint) {
        breakpoints.update();
    }

    @Override
    public void breakpointRemoved(IBreakpoint breakpoint, IMarkerDelta delta) {
        breakpoints.update();
    }

    @Override
    public void breakpointChanged(IBreakpoint breakpoint, IMarkerDelta delta) {
        breakpoints.update();
    }

    @Override
    public boolean supportsStorageRetrieval() {
        return false;
    }

    @Override
    public IMemoryBlock getMemoryBlock(long address, long length) throws DebugException {
        throw failed("memory is read with gdb's command x, in the Console");
    }
}

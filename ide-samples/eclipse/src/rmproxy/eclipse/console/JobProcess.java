package rmproxy.eclipse.console;

import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.eclipse.core.runtime.PlatformObject;
import org.eclipse.core.runtime.Status;
import org.eclipse.debug.core.DebugEvent;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.debug.core.Launch;
import org.eclipse.debug.core.model.IDisconnect;
import org.eclipse.debug.core.model.IProcess;
import org.eclipse.debug.core.model.IStreamMonitor;
import org.eclipse.debug.core.model.IStreamsProxy;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.ui.console.ConsolePlugin;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.ui.Background;

/**
 * A job as Eclipse's launches know it. Terminate cancels the job, and Disconnect only stops following it. When
 * Eclipse closes, it disconnects what it can before it terminates the rest, and that leaves the job running.
 */
public final class JobProcess extends PlatformObject implements IProcess, IDisconnect, IStreamsProxy {
    /** More than the Console keeps by default. */
    private static final int LINES_ON_ATTACH = 10_000;

    private final ILaunch launch;
    private final String title;
    private final Connection connection;
    private final ConsoleStream out = new ConsoleStream();
    private final ConsoleStream err = new ConsoleStream();
    private final Map<String, String> attributes = new ConcurrentHashMap<>();
    private final Follower follower;
    private final AtomicBoolean over = new AtomicBoolean();
    private final Runnable relabeller = this::relabel;
    private volatile Thread thread;
    private volatile String announced = "";

    private JobProcess(ILaunch launch, String title, Connection connection, ClusterJob job, Integer tail) {
        this.launch = launch;
        this.title = title;
        this.connection = connection;
        follower = new Follower(connection, job, out, err, tail, relabeller);
    }

    public static void start(ILaunch launch, String title, Connection connection, ClusterJob job, Integer tail) {
        var process = new JobProcess(launch, title, connection, job, tail);
        launch.setAttribute(DebugPlugin.ATTR_CONSOLE_ENCODING, StandardCharsets.UTF_8.name());
        Connections.addListener(process.relabeller);
        process.thread = Plugin.spawn("job " + job.label(), process::follow);
        launch.addProcess(process);
        process.fire(DebugEvent.CREATE);
    }

    /** Brings up the console that follows the job, or opens one. */
    public static void attach(Connection connection, ClusterJob job) {
        ILaunchManager manager = DebugPlugin.getDefault().getLaunchManager();
        for (IProcess other : manager.getProcesses()) {
            if (other instanceof JobProcess process && process.follows(connection, job)) {
                Optional.ofNullable(DebugUITools.getConsole(process))
                        .ifPresent(ConsolePlugin.getDefault().getConsoleManager()::showConsoleView);
                return;
            }
        }
        var launch = new Launch(null, ILaunchManager.RUN_MODE, null);
        start(launch, job.name + " [Parallel Job]", connection, job, LINES_ON_ATTACH);
        manager.addLaunch(launch);
    }

    private boolean follows(Connection through, ClusterJob job) {
        return !over.get() && connection == through && follower.job().identity().equals(job.identity());
    }

    private void follow() {
        try {
            follower.run();
        } catch (InterruptedException detached) {
            // The job goes on without us.
        } finally {
            finish();
        }
    }

    private void finish() {
        if (!over.getAndSet(true)) {
            Connections.removeListener(relabeller);
            fire(DebugEvent.TERMINATE);
        }
    }

    private void relabel() {
        String label = getLabel();
        if (!label.equals(announced)) {
            announced = label;
            fire(DebugEvent.CHANGE);
        }
    }

    private void fire(int kind) {
        DebugPlugin debug = DebugPlugin.getDefault();
        if (debug != null) {
            debug.fireDebugEventSet(new DebugEvent[]{new DebugEvent(this, kind)});
        }
    }

    @Override
    public String getLabel() {
        ClusterJob job = follower.job();
        if (over.get() && !job.isFinal) {
            return title + " detached from job " + job.label();
        }
        boolean isCurrent = job.isFinal || connection.state() == Connection.State.CONNECTED;
        return title + " " + job.summary() + (isCurrent ? "" : ", as last known. " + connection.status());
    }

    @Override
    public int getExitValue() throws DebugException {
        ClusterJob job = follower.job();
        if (!job.isFinal || job.exitCode == null) {
            throw new DebugException(Status.error("No exit code of job " + job.label() + " was observed"));
        }
        return job.exitCode;
    }

    @Override
    public boolean canTerminate() {
        return !over.get();
    }

    @Override
    public boolean isTerminated() {
        return over.get();
    }

    /** The launch ends when the job's end is observed. */
    @Override
    public void terminate() {
        ClusterJob job = follower.job();
        if (job.isFinal) {
            disconnect();
        } else if (!over.get()) {
            connection.connect();
            Background.start("Cancel Job " + job.label(), () -> connection.insist("job.cancel", job.params()));
        }
    }

    @Override
    public boolean canDisconnect() {
        return !over.get();
    }

    @Override
    public boolean isDisconnected() {
        return over.get() && !follower.job().isFinal;
    }

    @Override
    public void disconnect() {
        finish();
        thread.interrupt();
    }

    @Override
    public ILaunch getLaunch() {
        return launch;
    }

    @Override
    public String getAttribute(String key) {
        return key.equals(ATTR_PROCESS_LABEL) ? getLabel() : attributes.get(key);
    }

    @Override
    public void setAttribute(String key, String value) {
        attributes.compute(key, (name, old) -> value);
    }

    @Override
    public <T> T getAdapter(Class<T> type) {
        if (type == ILaunch.class) {
            return type.cast(launch);
        }
        return type.isInstance(this) ? type.cast(this) : super.getAdapter(type);
    }

    @Override
    public IStreamsProxy getStreamsProxy() {
        return this;
    }

    @Override
    public IStreamMonitor getOutputStreamMonitor() {
        return out;
    }

    @Override
    public IStreamMonitor getErrorStreamMonitor() {
        return err;
    }

    @Override
    public void write(String input) {
        err.remark("a batch job cannot read from the Console");
    }
}

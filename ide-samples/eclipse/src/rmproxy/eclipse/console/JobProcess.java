package rmproxy.eclipse.console;

import java.util.Optional;
import org.eclipse.core.runtime.Status;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.debug.core.Launch;
import org.eclipse.debug.core.model.IDisconnect;
import org.eclipse.debug.core.model.IProcess;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.ui.console.ConsolePlugin;
import org.eclipse.ui.console.IConsole;
import org.eclipse.ui.console.IConsoleListener;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.ui.Background;

/**
 * A job as Eclipse's launches know it. Terminate cancels the job, and Disconnect only stops following it. When
 * Eclipse closes, it disconnects what it can before it terminates the rest, and that leaves the job running.
 */
public final class JobProcess extends ConsoleProcess implements IDisconnect {
    /** More than the Console keeps by default. */
    private static final int LINES_ON_ATTACH = 10_000;

    private final String title;
    private final Connection connection;
    private final Follower follower;
    private final Runnable relabeller = this::relabel;
    /** Eclipse makes the console later, and it misses a change of label that comes meanwhile. */
    private final IConsoleListener lateConsole = new IConsoleListener() {
        @Override
        public void consolesAdded(IConsole[] consoles) {
            relabel();
        }

        @Override
        public void consolesRemoved(IConsole[] consoles) {
            // Only new consoles matter.
        }
    };
    private volatile Thread thread;

    private JobProcess(ILaunch launch, String title, Connection connection, ClusterJob job, Integer tail) {
        super(launch);
        this.title = title;
        this.connection = connection;
        follower = new Follower(connection, job, out, err, tail, relabeller);
    }

    public static void start(ILaunch launch, String title, Connection connection, ClusterJob job, Integer tail) {
        var process = new JobProcess(launch, title, connection, job, tail);
        Connections.addListener(process.relabeller);
        ConsolePlugin.getDefault().getConsoleManager().addConsoleListener(process.lateConsole);
        process.thread = Plugin.spawn("job " + job.label(), process::follow);
        process.joinLaunch();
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
        return !isTerminated() && connection == through && follower.job().identity().equals(job.identity());
    }

    private void follow() {
        try {
            follower.run();
        } catch (InterruptedException detached) {
            // The job goes on without us.
        } finally {
            Connections.removeListener(relabeller);
            finish();
            // The plug-in is gone when Eclipse closes.
            Optional.ofNullable(ConsolePlugin.getDefault())
                    .ifPresent(plugin -> plugin.getConsoleManager().removeConsoleListener(lateConsole));
        }
    }

    @Override
    public String getLabel() {
        ClusterJob job = follower.job();
        if (isTerminated() && !job.isFinal) {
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

    /** The launch ends when the job's end is observed. */
    @Override
    public void terminate() {
        ClusterJob job = follower.job();
        if (job.isFinal) {
            disconnect();
        } else if (!isTerminated()) {
            connection.connect();
            Background.start("Cancel Job " + job.label(), () -> connection.insist("job.cancel", job.params()));
        }
    }

    @Override
    public boolean canDisconnect() {
        return !isTerminated();
    }

    @Override
    public boolean isDisconnected() {
        return isTerminated() && !follower.job().isFinal;
    }

    @Override
    public void disconnect() {
        finish();
        thread.interrupt();
    }
}

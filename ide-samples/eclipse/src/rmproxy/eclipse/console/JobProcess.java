package rmproxy.eclipse.console;

import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.eclipse.core.runtime.Status;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.debug.core.Launch;
import org.eclipse.debug.core.model.IDisconnect;
import org.eclipse.debug.core.model.IProcess;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.jface.dialogs.MessageDialog;
import org.eclipse.swt.SWT;
import org.eclipse.ui.console.ConsolePlugin;
import org.eclipse.ui.console.IConsole;
import org.eclipse.ui.console.IConsoleListener;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.project.Fetches;
import rmproxy.eclipse.project.Transcript;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/**
 * A job as Eclipse's launches know it. Terminate never cancels the job without a question, and for a console that only
 * looks at a job it does what Disconnect does: it stops following. When Eclipse closes, it disconnects what it can.
 */
public final class JobProcess extends ConsoleProcess implements IDisconnect {
    /** Takes over what is typed in the console, and Terminate. */
    public interface Debugger {
        void typed(String line);

        void terminate();
    }

    /** More than the Console keeps by default. */
    private static final int LINES_ON_ATTACH = 10_000;

    private final String title;
    private final Connection connection;
    private final Follower follower;
    /** Whether this launch submitted the job. */
    private final boolean ownsJob;
    private final AtomicBoolean asking = new AtomicBoolean();
    private final Runnable relabeller = this::noticeChange;
    /** Eclipse makes the console later, and it misses a change of label that comes meanwhile. */
    private final IConsoleListener lateConsole = new IConsoleListener() {
        @Override
        public void consolesAdded(IConsole[] consoles) {
            relabel();
        }

        @Override
        public void consolesRemoved(IConsole[] consoles) {
            if (!isTerminated() && Stream.of(consoles).anyMatch(JobProcess.this::isShownIn)) {
                disconnect();
            }
        }
    };
    private volatile Thread thread;
    private volatile Debugger debugger;

    private JobProcess(ILaunch launch, String title, Connection connection, ClusterJob job, Integer tail,
            boolean ownsJob) {
        super(launch);
        this.ownsJob = ownsJob;
        this.title = title;
        this.connection = connection;
        follower = new Follower(connection, job, out, err, tail, relabeller);
    }

    /** Follows a job that the launch has submitted. Terminate asks whether to cancel it. */
    public static JobProcess start(ILaunch launch, String title, Connection connection, ClusterJob job,
            Transcript preface) {
        return begin(new JobProcess(launch, title, connection, job, null, true), preface);
    }

    /** Follows a job, and never cancels it. */
    public static JobProcess watch(ILaunch launch, String title, Connection connection, ClusterJob job, Integer tail) {
        return begin(new JobProcess(launch, title, connection, job, tail, false), new Transcript());
    }

    private static JobProcess begin(JobProcess process, Transcript preface) {
        Connections.addListener(process.relabeller);
        ConsolePlugin.getDefault().getConsoleManager().addConsoleListener(process.lateConsole);
        process.thread = Plugin.spawn("job " + process.follower.job().label(), () -> process.follow(preface));
        process.joinLaunch();
        return process;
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
        watch(launch, job.name + " [Parallel Job]", connection, job, LINES_ON_ATTACH);
        manager.addLaunch(launch);
    }

    private boolean follows(Connection through, ClusterJob job) {
        return !isTerminated() && connection == through && follower.job().identity().equals(job.identity());
    }

    private boolean isShownIn(IConsole console) {
        return console instanceof org.eclipse.debug.ui.console.IConsole shown && shown.getProcess() == this;
    }

    private void noticeChange() {
        if (thread != null && !isTerminated() && !Connections.all().contains(connection)) {
            err.remark("the connection " + connection.endpoint().name() + " was removed, and the job goes on");
            disconnect();
        }
        relabel();
    }

    private void follow(Transcript preface) {
        try {
            var report = new StreamReport(out, err);
            Fetches.after(connection, follower.job(), report, () -> {
                out.awaitConsole();
                err.awaitConsole();
                preface.replay(report);
                follower.run();
                return follower.job();
            });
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

    /** Null gives the console back. */
    public void debugWith(Debugger taker) {
        debugger = taker;
    }

    /** Writes the answer to what was typed. */
    public void print(String text) {
        out.write(text.isEmpty() ? "" : text + "\n");
    }

    @Override
    public void write(String input) {
        Optional.ofNullable(debugger).ifPresentOrElse(
                taker -> input.lines().filter(line -> !line.isBlank()).forEach(taker::typed), () -> super.write(input));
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

    /** -1 if none was observed, which no label shows. Eclipse logs an error for an ended process without one. */
    @Override
    public int getExitValue() throws DebugException {
        ClusterJob job = follower.job();
        if (!job.isFinal && !isTerminated()) {
            throw new DebugException(Status.error("Job " + job.label() + " has not ended"));
        }
        return job.isFinal && job.exitCode != null ? job.exitCode : -1;
    }

    @Override
    public void terminate() {
        Debugger taker = debugger;
        if (taker != null) {
            taker.terminate();
        } else if (follower.job().isFinal || !ownsJob) {
            disconnect();
        } else if (!isTerminated() && !asking.getAndSet(true)) {
            Ui.later(this::askToCancel);
        }
    }

    /** After a cancel, the launch ends when the job's end is observed. */
    private void askToCancel() {
        ClusterJob job = follower.job();
        String question =
                "Cancel job " + job.label() + " (" + job.name + "), or leave it to go on and stop watching it?";
        int answer = MessageDialog.open(MessageDialog.QUESTION, Ui.shell(), "Terminate", Ui.literal(question), SWT.NONE,
                "Stop Watching", "Cancel Job", "Keep Watching");
        asking.set(false);
        if (answer == 0) {
            disconnect();
        } else if (answer == 1 && !follower.job().isFinal) {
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

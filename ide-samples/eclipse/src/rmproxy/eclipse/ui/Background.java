package rmproxy.eclipse.ui;

import java.util.Optional;
import java.util.function.Consumer;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.IProgressMonitor;
import org.eclipse.core.runtime.IStatus;
import org.eclipse.core.runtime.Status;
import org.eclipse.core.runtime.jobs.Job;
import rmproxy.eclipse.protocol.ProxyException;

/** Work that talks to a daemon, as an Eclipse job that Cancel interrupts. */
public final class Background extends Job {
    public interface Work {
        void run() throws ProxyException, CoreException, InterruptedException;
    }

    private final Work work;
    private final Consumer<IStatus> onError;

    public Background(String name, Work work, Consumer<IStatus> onError) {
        super(name);
        this.work = work;
        this.onError = onError;
    }

    /** For what the user asked for: a failure is a dialog. */
    public static void start(String name, Work work) {
        new Background(name, work, status -> Ui.showError(name, status)).schedule();
    }

    /** For what the plug-in does by itself, which the Progress view leaves out. */
    public static Job quiet(String name, Work work, Consumer<IStatus> onError) {
        var job = new Background(name, work, onError);
        job.setSystem(true);
        return job;
    }

    @Override
    protected IStatus run(IProgressMonitor monitor) {
        try {
            work.run();
        } catch (ProxyException error) {
            onError.accept(error.status());
        } catch (CoreException error) {
            onError.accept(error.getStatus());
        } catch (InterruptedException cancelled) {
            return Status.CANCEL_STATUS;
        }
        return Status.OK_STATUS;
    }

    @Override
    protected void canceling() {
        Optional.ofNullable(getThread()).ifPresent(Thread::interrupt);
    }
}

package rmproxy.eclipse.debug;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.eclipse.core.runtime.IStatus;
import org.eclipse.core.runtime.Status;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.model.DebugElement;
import org.eclipse.debug.core.model.IDisconnect;
import org.eclipse.swt.widgets.Display;
import rmproxy.eclipse.Plugin;

/** A part of a debugged job. Disconnect works whichever part is selected. */
abstract class RankElement extends DebugElement implements IDisconnect {
    static final String MODEL = "rmproxy.eclipse.debug";

    private static final int UI_PATIENCE_SECONDS = 2;

    RankElement(JobTarget target) {
        super(target);
    }

    JobTarget target() {
        return (JobTarget) getDebugTarget();
    }

    @Override
    public String getModelIdentifier() {
        return MODEL;
    }

    @Override
    public boolean canDisconnect() {
        return target().canTerminate();
    }

    @Override
    public boolean isDisconnected() {
        return false;
    }

    @Override
    public void disconnect() {
        target().disconnect();
    }

    /** Waits for the adapter's answer, even across a broken link, unless that would freeze the UI. */
    static <T> T await(CompletableFuture<T> answer) throws DebugException {
        try {
            return Display.getCurrent() == null ? answer.get() : answer.get(UI_PATIENCE_SECONDS, TimeUnit.SECONDS);
        } catch (ExecutionException failure) {
            throw failed(failure.getCause().getMessage());
        } catch (TimeoutException late) {
            throw failed("the cluster has not answered yet");
        } catch (InterruptedException cancelled) {
            Thread.currentThread().interrupt();
            throw failed("the request was cancelled");
        }
    }

    static DebugException failed(String message) {
        return new DebugException(
                new Status(IStatus.ERROR, Plugin.ID, DebugException.TARGET_REQUEST_FAILED, message, null));
    }
}

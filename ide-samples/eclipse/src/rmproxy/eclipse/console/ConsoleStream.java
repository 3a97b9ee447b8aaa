package rmproxy.eclipse.console;

import java.util.concurrent.CountDownLatch;
import org.eclipse.core.runtime.ListenerList;
import org.eclipse.debug.core.IStreamListener;
import org.eclipse.debug.core.model.IStreamMonitor;

/** One of a job's streams on its way to the Console. It keeps nothing: writers wait until the Console listens. */
final class ConsoleStream implements IStreamMonitor {
    private final ListenerList<IStreamListener> listeners = new ListenerList<>();
    private final CountDownLatch heard = new CountDownLatch(1);
    private volatile boolean atLineStart = true;

    void awaitConsole() throws InterruptedException {
        heard.await();
    }

    void write(String text) {
        if (!text.isEmpty()) {
            atLineStart = text.endsWith("\n");
            listeners.forEach(listener -> listener.streamAppended(text, this));
        }
    }

    /** Writes a line of the plug-in's own. */
    void remark(String line) {
        write((atLineStart ? "" : "\n") + "rmproxy: " + line + "\n");
    }

    @Override
    public void addListener(IStreamListener listener) {
        listeners.add(listener);
        heard.countDown();
    }

    @Override
    public void removeListener(IStreamListener listener) {
        listeners.remove(listener);
    }

    @Override
    public String getContents() {
        return "";
    }
}

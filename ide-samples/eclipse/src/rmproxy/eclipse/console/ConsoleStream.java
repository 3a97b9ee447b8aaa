package rmproxy.eclipse.console;

import java.util.concurrent.CountDownLatch;
import org.eclipse.core.runtime.ListenerList;
import org.eclipse.debug.core.IStreamListener;
import org.eclipse.debug.core.model.IStreamMonitor;

/** One of a job's streams on its way to the Console. It keeps only the first few lines: writers of more wait until the Console listens. */
final class ConsoleStream implements IStreamMonitor {
    private static final int KEPT_CHARACTERS = 10_000;

    private final ListenerList<IStreamListener> listeners = new ListenerList<>();
    private final CountDownLatch heard = new CountDownLatch(1);
    /** What was written before the Console listened. */
    private final StringBuffer early = new StringBuffer();
    private volatile boolean atLineStart = true;

    void awaitConsole() throws InterruptedException {
        heard.await();
    }

    void write(String text) {
        if (!text.isEmpty()) {
            atLineStart = text.endsWith("\n");
            synchronized (early) {
                if (heard.getCount() > 0) {
                    early.append(early.length() < KEPT_CHARACTERS ? text : "");
                    return;
                }
            }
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
        synchronized (early) {
            heard.countDown();
        }
    }

    @Override
    public void removeListener(IStreamListener listener) {
        listeners.remove(listener);
    }

    @Override
    public String getContents() {
        return early.toString();
    }
}

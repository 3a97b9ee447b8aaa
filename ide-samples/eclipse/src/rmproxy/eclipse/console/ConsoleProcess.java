package rmproxy.eclipse.console;

import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.eclipse.core.runtime.PlatformObject;
import org.eclipse.debug.core.DebugEvent;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.core.model.IProcess;
import org.eclipse.debug.core.model.IStreamMonitor;
import org.eclipse.debug.core.model.IStreamsProxy;
import org.eclipse.debug.internal.ui.viewers.model.provisional.IElementLabelProvider;
import org.eclipse.debug.internal.ui.viewers.model.provisional.ILabelUpdate;
import org.eclipse.debug.ui.DebugUITools;

/** Something on a cluster that is part of a launch, and so has a console. */
public abstract class ConsoleProcess extends PlatformObject implements IProcess, IStreamsProxy {
    final ConsoleStream out = new ConsoleStream();
    final ConsoleStream err = new ConsoleStream();
    private final ILaunch launch;
    private final Map<String, String> attributes = new ConcurrentHashMap<>();
    private final AtomicBoolean over = new AtomicBoolean();
    private volatile String announced = "";

    protected ConsoleProcess(ILaunch launch) {
        this.launch = launch;
    }

    /** Writes a line of the plug-in's own. */
    public final void remark(String line) {
        out.remark(line);
    }

    protected final void joinLaunch() {
        launch.setAttribute(DebugPlugin.ATTR_CONSOLE_ENCODING, StandardCharsets.UTF_8.name());
        launch.addProcess(this);
        fire(DebugEvent.CREATE);
    }

    final void relabel() {
        String label = getLabel();
        if (!label.equals(announced)) {
            announced = label;
            fire(DebugEvent.CHANGE);
        }
    }

    protected final void finish() {
        if (!over.getAndSet(true)) {
            fire(DebugEvent.TERMINATE);
        }
    }

    /** The Debug view's own label has an exit value for every process that is over, even if nobody observed one. */
    private void label(ILabelUpdate[] updates) {
        for (ILabelUpdate update : updates) {
            update.setLabel((isTerminated() ? "<terminated> " : "") + getLabel(), 0);
            update.setImageDescriptor(DebugUITools.getDefaultImageDescriptor(this), 0);
            update.done();
        }
    }

    private void fire(int kind) {
        DebugPlugin debug = DebugPlugin.getDefault();
        if (debug != null) {
            debug.fireDebugEventSet(new DebugEvent[]{new DebugEvent(this, kind)});
        }
    }

    @Override
    public boolean canTerminate() {
        return !over.get();
    }

    @Override
    public boolean isTerminated() {
        return over.get();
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
        } else if (type == IElementLabelProvider.class) {
            return type.cast((IElementLabelProvider) this::label);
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
        err.remark("what is typed here does not reach the cluster");
    }
}

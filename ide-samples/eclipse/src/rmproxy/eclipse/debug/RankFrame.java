package rmproxy.eclipse.debug;

import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.model.IRegisterGroup;
import org.eclipse.debug.core.model.IStackFrame;
import org.eclipse.debug.core.model.IVariable;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.swt.widgets.Display;
import rmproxy.eclipse.protocol.ProxyException;

/** A frame of a group of ranks, until they move. */
final class RankFrame extends RankElement implements IStackFrame {
    private final RankGroup group;
    private final Dap.Frame frame;
    /** The library's function that this frame has called, or null. */
    private final String call;
    private CompletableFuture<List<RankVariable>> variables;

    RankFrame(RankGroup group, Dap.Frame frame, String call) {
        super(group.target());
        this.group = group;
        this.frame = frame;
        this.call = call;
    }

    /** The one that is selected in the Debug view. Any thread may ask. */
    static Optional<RankFrame> selected() {
        return Display.getDefault().syncCall(() -> DebugUITools.getDebugContext() instanceof RankFrame frame
                && frame.isSuspended() ? Optional.of(frame) : Optional.empty());
    }

    int id() {
        return frame.id;
    }

    /** Such as "main at heat.c:88, in MPI_Barrier". */
    String label() {
        return frame.name + (frame.source == null ? "" : " at " + frame.source.name + ":" + frame.line)
                + (call == null ? "" : ", in " + call);
    }

    /** What {@link SourceFiles} can open, or null. It may ask the cluster. */
    Object source() {
        if (frame.source == null) {
            return null;
        } else if (frame.source.sourceReference == 0) {
            return SourceFiles.here(Path.of(frame.source.path)).orElse(null);
        }
        try {
            return SourceFiles.find(target().connection, frame.source.path);
        } catch (ProxyException unreadable) {
            return null;
        } catch (InterruptedException cancelled) {
            Thread.currentThread().interrupt();
            return null;
        }
    }

    private synchronized CompletableFuture<List<RankVariable>> variables() {
        if (variables == null) {
            variables = target().adapter.send("scopes", "frameId", frame.id).thenCompose(body -> RankVariable.read(this,
                    frame.name, "variablesReference",
                    Dap.list(body, "scopes", Dap.Variable[].class).get(0).variablesReference));
        }
        return variables;
    }

    @Override
    public IVariable[] getVariables() throws DebugException {
        return whileStopped(variables());
    }

    /** Variables that were asked for just before a move are no longer wanted, so their failure is none. */
    IVariable[] whileStopped(CompletableFuture<List<RankVariable>> answer) throws DebugException {
        try {
            return await(answer).toArray(IVariable[]::new);
        } catch (DebugException failure) {
            if (isSuspended()) {
                throw failure;
            }
            return new IVariable[0];
        }
    }

    /** The Debug view keeps a suspended frame selected, so one of an earlier stop must not count as that. */
    @Override
    public boolean isSuspended() {
        return group.has(this);
    }

    @Override
    public RankGroup getThread() {
        return group;
    }

    @Override
    public String getName() {
        return frame.name;
    }

    @Override
    public int getLineNumber() {
        return frame.source == null ? -1 : frame.line;
    }

    @Override
    public int getCharStart() {
        return -1;
    }

    @Override
    public int getCharEnd() {
        return -1;
    }

    @Override
    public boolean hasVariables() {
        return isSuspended();
    }

    @Override
    public IRegisterGroup[] getRegisterGroups() {
        return new IRegisterGroup[0];
    }

    @Override
    public boolean hasRegisterGroups() {
        return false;
    }

    @Override
    public boolean canResume() {
        return group.canResume();
    }

    @Override
    public boolean canSuspend() {
        return group.canSuspend();
    }

    @Override
    public boolean isStepping() {
        return group.isStepping();
    }

    @Override
    public boolean canStepInto() {
        return group.canStepInto();
    }

    @Override
    public boolean canStepOver() {
        return group.canStepOver();
    }

    @Override
    public boolean canStepReturn() {
        return group.canStepReturn();
    }

    @Override
    public boolean canTerminate() {
        return group.canTerminate();
    }

    @Override
    public boolean isTerminated() {
        return group.isTerminated();
    }

    @Override
    public void resume() {
        group.resume();
    }

    @Override
    public void suspend() {
        group.suspend();
    }

    @Override
    public void stepInto() {
        group.stepInto();
    }

    @Override
    public void stepOver() {
        group.stepOver();
    }

    @Override
    public void stepReturn() {
        group.stepReturn();
    }

    @Override
    public void terminate() {
        group.terminate();
    }
}

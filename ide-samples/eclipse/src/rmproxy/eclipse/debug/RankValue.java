package rmproxy.eclipse.debug;

import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.model.IIndexedValue;
import org.eclipse.debug.core.model.IValue;
import org.eclipse.debug.core.model.IVariable;

/** A value across the ranks of a group. One that differs between them unfolds by rank. */
class RankValue extends RankElement implements IValue {
    /** Eclipse shows a longer array in parts. */
    private static final int PAGE = 100;

    private final RankFrame frame;
    private final String path;
    private final Dap.Variable variable;
    /** By their first index and their count. */
    private final Map<List<Integer>, CompletableFuture<List<RankVariable>>> pages = new ConcurrentHashMap<>();

    private RankValue(RankFrame frame, String path, Dap.Variable variable) {
        super(frame.target());
        this.frame = frame;
        this.path = path;
        this.variable = variable;
    }

    static RankValue of(RankFrame frame, String path, Dap.Variable variable) {
        return variable.indexedVariables > PAGE
                ? new LongArray(frame, path, variable)
                : new RankValue(frame, path, variable);
    }

    /** For the detail pane: where ranks differ, a row for each value, with the least and the greatest. */
    CompletableFuture<String> detail() {
        if (!variable.differs || variable.evaluateName == null) {
            return CompletableFuture.completedFuture(variable.value);
        }
        return target().adapter
                .send("evaluate", "expression", "print " + variable.evaluateName, "context", "repl", "frameId",
                        frame.id(), "ranks", frame.getThread().ranks())
                .handle((body, refusal) -> refusal != null ? variable.value : Dap.read(body, Dap.Variable.class).value);
    }

    /** A count of 0 is all, or the adapter's first page. */
    final IVariable[] page(int start, int count) throws DebugException {
        return frame.whileStopped(pages.computeIfAbsent(List.of(start, count),
                key -> RankVariable.read(frame, path, "variablesReference", variable.variablesReference, "start", start,
                        "count", count, "filter", count > 0 ? "indexed" : null)));
    }

    @Override
    public IVariable[] getVariables() throws DebugException {
        return hasVariables() ? page(0, 0) : new IVariable[0];
    }

    @Override
    public boolean hasVariables() {
        return variable.variablesReference > 0;
    }

    @Override
    public String getValueString() {
        return variable.value;
    }

    @Override
    public String getReferenceTypeName() {
        return variable.type;
    }

    @Override
    public boolean isAllocated() {
        return true;
    }

    private static final class LongArray extends RankValue implements IIndexedValue {
        private final int size;

        LongArray(RankFrame frame, String path, Dap.Variable variable) {
            super(frame, path, variable);
            size = variable.indexedVariables;
        }

        @Override
        public IVariable getVariable(int offset) throws DebugException {
            IVariable[] found = page(offset, 1);
            if (found.length == 0) {
                throw failed("there is no element " + offset);
            }
            return found[0];
        }

        @Override
        public IVariable[] getVariables(int offset, int length) throws DebugException {
            return page(offset, length);
        }

        @Override
        public int getSize() {
            return size;
        }

        @Override
        public int getInitialOffset() {
            return 0;
        }
    }
}

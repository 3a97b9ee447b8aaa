package rmproxy.eclipse.debug;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.model.IValue;
import org.eclipse.debug.core.model.IVariable;

/** A variable, a member or an element, across the ranks of a group. */
final class RankVariable extends RankElement implements IVariable {
    private final Dap.Variable variable;
    private final RankValue value;
    private final boolean hasChanged;

    private RankVariable(RankFrame frame, String parent, Dap.Variable variable) {
        super(frame.target());
        this.variable = variable;
        String path = parent + "/" + variable.name;
        value = RankValue.of(frame, path, variable);
        hasChanged = frame.getThread().hasChanged(path, variable.value);
    }

    /** Makes the request {@code variables}. {@code parent} tells them from others of the same names. */
    static CompletableFuture<List<RankVariable>> read(RankFrame frame, String parent, Object... arguments) {
        return frame.target().adapter.send("variables", arguments).thenApply(body -> Dap
                .list(body, "variables", Dap.Variable[].class).stream().map(it -> new RankVariable(frame, parent, it))
                .toList());
    }

    @Override
    public String getName() {
        return variable.name;
    }

    @Override
    public IValue getValue() {
        return value;
    }

    @Override
    public String getReferenceTypeName() {
        return variable.type;
    }

    @Override
    public boolean hasValueChanged() {
        return hasChanged;
    }

    @Override
    public boolean supportsValueModification() {
        return false;
    }

    @Override
    public boolean verifyValue(String expression) {
        return false;
    }

    @Override
    public boolean verifyValue(IValue other) {
        return false;
    }

    @Override
    public void setValue(String expression) throws DebugException {
        throw failed("a variable is changed with gdb's command `set var`, in the Console");
    }

    @Override
    public void setValue(IValue other) throws DebugException {
        setValue(other.getValueString());
    }
}

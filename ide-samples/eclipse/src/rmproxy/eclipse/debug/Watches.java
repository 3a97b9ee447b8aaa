package rmproxy.eclipse.debug;

import org.eclipse.debug.core.DebugException;
import org.eclipse.debug.core.model.IDebugElement;
import org.eclipse.debug.core.model.IValue;
import org.eclipse.debug.core.model.IWatchExpressionDelegate;
import org.eclipse.debug.core.model.IWatchExpressionListener;
import org.eclipse.debug.core.model.IWatchExpressionResult;

/** Evaluates the Expressions view's entries across the selected group of ranks. */
public final class Watches implements IWatchExpressionDelegate {
    private record Result(String getExpressionText, IValue getValue, String[] getErrorMessages)
            implements
                IWatchExpressionResult {
        @Override
        public boolean hasErrors() {
            return getValue == null;
        }

        @Override
        public DebugException getException() {
            return null;
        }
    }

    @Override
    public void evaluateExpression(String expression, IDebugElement context, IWatchExpressionListener listener) {
        Object place = context instanceof RankGroup group ? group.getTopStackFrame() : context;
        if (!(place instanceof RankFrame frame) || !frame.isSuspended()) {
            listener.watchEvaluationFinished(null);
            return;
        }
        frame.target().adapter.send("evaluate", "expression", expression, "context", "watch", "frameId", frame.id())
                .whenCompleteAsync((body, refusal) -> {
                    if (refusal != null) {
                        listener.watchEvaluationFinished(
                                new Result(expression, null, new String[]{refusal.getMessage()}));
                        return;
                    }
                    Dap.Variable found = Dap.read(body, Dap.Variable.class);
                    found.evaluateName = expression;
                    listener.watchEvaluationFinished(
                            new Result(expression, RankValue.of(frame, expression, found), new String[0]));
                });
    }
}

package rmproxy.eclipse.debug;

import org.eclipse.core.resources.IFile;
import org.eclipse.debug.core.model.IValue;
import org.eclipse.debug.ui.IDebugModelPresentation;
import org.eclipse.debug.ui.IValueDetailListener;
import org.eclipse.jface.viewers.LabelProvider;
import org.eclipse.ui.IEditorInput;
import org.eclipse.ui.part.FileEditorInput;

/** The labels and editors of a debugged job's parts. Null leaves a label to Eclipse. */
public final class Presentation extends LabelProvider implements IDebugModelPresentation {
    @Override
    public String getText(Object element) {
        if (element instanceof RankFrame frame) {
            return frame.label();
        } else if (element instanceof RankBreakpoint breakpoint) {
            return breakpoint.label();
        }
        return null;
    }

    @Override
    public void computeDetail(IValue value, IValueDetailListener listener) {
        if (value instanceof RankValue ours) {
            ours.detail().thenAcceptAsync(text -> listener.detailComputed(value, text));
        } else {
            listener.detailComputed(value, "");
        }
    }

    @Override
    public IEditorInput getEditorInput(Object element) {
        if (element instanceof RankBreakpoint breakpoint
                && breakpoint.getMarker().getResource() instanceof IFile file) {
            return new FileEditorInput(file);
        }
        return element instanceof IEditorInput input ? input : null;
    }

    @Override
    public String getEditorId(IEditorInput input, Object element) {
        return SourceFiles.editorId(input);
    }

    @Override
    public void setAttribute(String attribute, Object value) {
        // The Variables view has a column for types.
    }
}

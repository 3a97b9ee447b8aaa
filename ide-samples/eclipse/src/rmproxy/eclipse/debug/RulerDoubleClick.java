package rmproxy.eclipse.debug;

import org.eclipse.core.runtime.CoreException;
import org.eclipse.jface.action.Action;
import org.eclipse.jface.action.IAction;
import org.eclipse.jface.text.source.IVerticalRulerInfo;
import org.eclipse.ui.texteditor.BookmarkRulerAction;
import org.eclipse.ui.texteditor.ITextEditor;
import rmproxy.eclipse.ui.Ui;

/** A double click on the plain text editor's ruler: a breakpoint in a source file, and in others a bookmark as ever. */
public final class RulerDoubleClick extends BookmarkRulerAction {
    @Override
    protected IAction createAction(ITextEditor editor, IVerticalRulerInfo ruler) {
        if (BreakpointToggler.sourceOf(editor).isEmpty()) {
            return super.createAction(editor, ruler);
        }
        return new Action() {
            @Override
            public void run() {
                try {
                    // The Debug view reuses an editor for other files.
                    if (BreakpointToggler.sourceOf(editor).isPresent()) {
                        BreakpointToggler.toggle(editor, ruler.getLineOfLastMouseButtonActivity() + 1);
                    }
                } catch (CoreException error) {
                    Ui.showError("Toggle Breakpoint", error.getStatus());
                }
            }
        };
    }
}

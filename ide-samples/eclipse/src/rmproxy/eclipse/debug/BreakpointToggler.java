package rmproxy.eclipse.debug;

import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.model.IBreakpoint;
import org.eclipse.debug.ui.actions.IToggleBreakpointsTarget;
import org.eclipse.debug.ui.actions.IToggleBreakpointsTargetFactory;
import org.eclipse.jface.text.BadLocationException;
import org.eclipse.jface.text.IDocument;
import org.eclipse.jface.text.ITextSelection;
import org.eclipse.jface.text.Position;
import org.eclipse.jface.viewers.ISelection;
import org.eclipse.ui.IWorkbenchPart;
import org.eclipse.ui.ide.ResourceUtil;
import org.eclipse.ui.texteditor.AbstractMarkerAnnotationModel;
import org.eclipse.ui.texteditor.ITextEditor;

/** Sets and removes breakpoints in C, C++ and Fortran files, in editors that have none of their own. */
public final class BreakpointToggler implements IToggleBreakpointsTargetFactory, IToggleBreakpointsTarget {
    private static final String SOURCE =
            "(?i).*\\.([ch](c|h|pp|xx|\\+\\+)?|cuh?|hip|inl|[it]pp|f(or|tn|pp|\\d\\d)?|cuf)";
    /** Their breakpoints are CDT's. */
    private static final String OTHERS_EDITORS = "org\\.eclipse\\.(cdt|photran)\\..*";

    /** The file, if breakpoints in it are ours to set. */
    static Optional<IFile> sourceOf(Object part) {
        return part instanceof ITextEditor editor && editor.getSite() != null
                && !editor.getSite().getId().matches(OTHERS_EDITORS)
                        ? Optional.ofNullable(ResourceUtil.getFile(editor.getEditorInput()))
                                .filter(file -> file.getName().matches(SOURCE))
                        : Optional.empty();
    }

    /** The breakpoints that the editor shows on a line, which counts from 1. */
    static List<IBreakpoint> at(ITextEditor editor, int line) {
        IFile file = sourceOf(editor).orElseThrow();
        return Stream.of(DebugPlugin.getDefault().getBreakpointManager().getBreakpoints()).filter(Breakpoints::isKnown)
                .filter(it -> it.getMarker().getResource().equals(file) && shownLine(editor, it.getMarker()) == line)
                .toList();
    }

    /** A marker learns of lines that were added above it only when the file is saved. */
    private static int shownLine(ITextEditor editor, IMarker marker) {
        IDocument document = editor.getDocumentProvider().getDocument(editor.getEditorInput());
        Position position = editor.getDocumentProvider()
                .getAnnotationModel(editor.getEditorInput()) instanceof AbstractMarkerAnnotationModel model
                        ? model.getMarkerPosition(marker)
                        : null;
        try {
            return position == null
                    ? marker.getAttribute(IMarker.LINE_NUMBER, 0)
                    : document.getLineOfOffset(position.getOffset()) + 1;
        } catch (BadLocationException deleted) {
            return 0;
        }
    }

    static void toggle(ITextEditor editor, int line) throws CoreException {
        List<IBreakpoint> present = at(editor, line);
        if (present.isEmpty() && line > 0) {
            RankBreakpoint.add(sourceOf(editor).orElseThrow(), line);
        }
        DebugPlugin.getDefault().getBreakpointManager().removeBreakpoints(present.toArray(IBreakpoint[]::new), true);
    }

    @Override
    public Set<String> getToggleTargets(IWorkbenchPart part, ISelection selection) {
        return sourceOf(part).isPresent() ? Set.of(RankBreakpoint.MARKER) : Set.of();
    }

    @Override
    public String getDefaultToggleTarget(IWorkbenchPart part, ISelection selection) {
        return sourceOf(part).isPresent() ? RankBreakpoint.MARKER : null;
    }

    @Override
    public IToggleBreakpointsTarget createToggleTarget(String id) {
        return this;
    }

    @Override
    public String getToggleTargetName(String id) {
        return "Parallel Job Breakpoints";
    }

    @Override
    public String getToggleTargetDescription(String id) {
        return "Line breakpoints for the ranks of a parallel job";
    }

    @Override
    public boolean canToggleLineBreakpoints(IWorkbenchPart part, ISelection selection) {
        return sourceOf(part).isPresent() && selection instanceof ITextSelection;
    }

    @Override
    public void toggleLineBreakpoints(IWorkbenchPart part, ISelection selection) throws CoreException {
        toggle((ITextEditor) part, ((ITextSelection) selection).getStartLine() + 1);
    }

    @Override
    public boolean canToggleMethodBreakpoints(IWorkbenchPart part, ISelection selection) {
        return false;
    }

    @Override
    public void toggleMethodBreakpoints(IWorkbenchPart part, ISelection selection) {
        // Only lines are offered.
    }

    @Override
    public boolean canToggleWatchpoints(IWorkbenchPart part, ISelection selection) {
        return false;
    }

    @Override
    public void toggleWatchpoints(IWorkbenchPart part, ISelection selection) {
        // Only lines are offered.
    }
}

package rmproxy.eclipse.test;

import java.util.Map;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.model.LineBreakpoint;

/** Stands in for CDT, which Debian lacks, with the marker types and attributes of CDT's breakpoints. */
final class CdtBreakpoint extends LineBreakpoint {
    private static final String CDT = "org.eclipse.cdt.debug.core";

    static void onLine(IFile file, int line, String condition) throws CoreException {
        add(file, ".cLineBreakpointMarker", line, CDT + ".condition", condition);
    }

    static void onFunction(IFile file, String function) throws CoreException {
        add(file, ".cFunctionBreakpointMarker", 1, CDT + ".function", function);
    }

    private static void add(IFile file, String type, int line, String attribute, String value) throws CoreException {
        var breakpoint = new CdtBreakpoint();
        breakpoint.setMarker(file.createMarker(CDT + type, Map.of(ID, CDT, ENABLED, true, IMarker.LINE_NUMBER, line,
                CDT + ".sourceHandle", file.getLocation().toOSString(), attribute, value)));
        DebugPlugin.getDefault().getBreakpointManager().addBreakpoint(breakpoint);
    }

    @Override
    public String getModelIdentifier() {
        return CDT;
    }
}

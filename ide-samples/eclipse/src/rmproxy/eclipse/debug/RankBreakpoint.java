package rmproxy.eclipse.debug;

import java.util.Map;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.model.LineBreakpoint;

/** A line breakpoint, which may have a condition and be for some ranks only. */
public final class RankBreakpoint extends LineBreakpoint {
    static final String MARKER = "rmproxy.eclipse.breakpoint";
    static final String CONDITION = "rmproxy.eclipse.condition";
    static final String RANKS = "rmproxy.eclipse.ranks";

    static RankBreakpoint add(IResource file, int line) throws CoreException {
        var breakpoint = new RankBreakpoint();
        breakpoint.setMarker(file.createMarker(MARKER, Map.of(ID, RankElement.MODEL, ENABLED, true, PERSISTED, true,
                IMarker.LINE_NUMBER, line, IMarker.MESSAGE, "Breakpoint for parallel jobs")));
        DebugPlugin.getDefault().getBreakpointManager().addBreakpoint(breakpoint);
        return breakpoint;
    }

    /** Empty texts mean always, and all ranks. */
    void restrict(String condition, String ranks) throws CoreException {
        setAttributes(new String[]{CONDITION, RANKS}, new Object[]{condition, ranks});
    }

    String text(String attribute) {
        return getMarker().getAttribute(attribute, "");
    }

    /** Such as "heat.c [line: 88] if step == 1, on ranks 0-3". */
    String label() {
        return getMarker().getResource().getName() + " [line: " + getMarker().getAttribute(IMarker.LINE_NUMBER, 0) + "]"
                + (text(CONDITION).isEmpty() ? "" : " if " + text(CONDITION))
                + (text(RANKS).isEmpty() ? "" : ", on ranks " + text(RANKS));
    }

    @Override
    public String getModelIdentifier() {
        return RankElement.MODEL;
    }
}

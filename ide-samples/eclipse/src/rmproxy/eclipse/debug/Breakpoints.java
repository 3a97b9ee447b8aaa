package rmproxy.eclipse.debug;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.IBreakpointManager;
import org.eclipse.debug.core.IBreakpointManagerListener;
import org.eclipse.debug.core.model.IBreakpoint;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.protocol.Json;

/** Keeps a job's breakpoints the same as the workspace's. CDT's are read from their markers, which needs no CDT. */
final class Breakpoints implements IBreakpointManagerListener {
    private static final String CDT = "org.eclipse.cdt.debug.core.";
    private static final String CDT_LINE = CDT + "cLineBreakpointMarker";
    private static final String CDT_FUNCTION = CDT + "cFunctionBreakpointMarker";
    private static final Set<String> MARKERS = Set.of(RankBreakpoint.MARKER, CDT_LINE, CDT_FUNCTION);
    /** Stands for the file of breakpoints on functions. */
    private static final String FUNCTIONS = "";

    private final IBreakpointManager manager = DebugPlugin.getDefault().getBreakpointManager();
    private final JobTarget target;
    private final Optional<Project> project;
    /** The places of the breakpoints, by the adapter's ids. */
    private final Map<Integer, String> places = new ConcurrentHashMap<>();
    private final Set<String> said = ConcurrentHashMap.newKeySet();
    /** By file. Guarded by this. */
    private Map<String, List<JsonObject>> sent = Map.of();

    Breakpoints(JobTarget target, Optional<Project> project) {
        this.target = target;
        this.project = project;
    }

    static boolean isKnown(IBreakpoint breakpoint) {
        try {
            return breakpoint.getMarker() != null && MARKERS.contains(breakpoint.getMarker().getType());
        } catch (CoreException deleted) {
            return false;
        }
    }

    void start() {
        manager.addBreakpointListener(target);
        manager.addBreakpointManagerListener(this);
        update();
    }

    void stop() {
        manager.removeBreakpointListener(target);
        manager.removeBreakpointManagerListener(this);
    }

    /** Skip All Breakpoints. */
    @Override
    public void breakpointManagerEnablementChanged(boolean isEnabled) {
        update();
    }

    synchronized void update() {
        var wanted = new HashMap<String, List<JsonObject>>();
        sent.keySet().forEach(file -> wanted.put(file, new ArrayList<>()));
        for (IBreakpoint breakpoint : manager.getBreakpoints()) {
            try {
                if (manager.isEnabled() && isKnown(breakpoint) && breakpoint.isEnabled()) {
                    add(breakpoint.getMarker(), wanted);
                }
            } catch (CoreException deleted) {
                // It has just been removed.
            }
        }
        wanted.forEach((file, list) -> {
            if (!list.equals(sent.get(file))) {
                send(file, list);
            }
        });
        sent = wanted;
    }

    private void add(IMarker marker, Map<String, List<JsonObject>> wanted) throws CoreException {
        Optional<String> file = fileOf(marker);
        if (file.isEmpty()) {
            return;
        }
        String condition = marker.getAttribute(RankBreakpoint.CONDITION, marker.getAttribute(CDT + "condition", ""));
        String ranks = marker.getAttribute(RankBreakpoint.RANKS, "");
        JsonObject breakpoint = Json.object("condition", condition, "ranks", ranks.isEmpty() ? null : ranks);
        boolean isOnFunction = marker.getType().equals(CDT_FUNCTION);
        if (isOnFunction) {
            breakpoint.addProperty("name", marker.getAttribute(CDT + "function", ""));
        } else {
            breakpoint.addProperty("line", marker.getAttribute(IMarker.LINE_NUMBER, 1));
        }
        String key = isOnFunction ? FUNCTIONS : file.get();
        if (marker.getAttribute(CDT + "ignoreCount", 0) > 0) {
            sayOnce("the breakpoint " + place(key, breakpoint) + " stops every time, since ignore counts are not used");
        }
        wanted.computeIfAbsent(key, unused -> new ArrayList<>()).add(breakpoint);
    }

    /** The path for the adapter. Nothing for a breakpoint of another project. */
    private Optional<String> fileOf(IMarker marker) {
        IResource resource = marker.getResource();
        Optional<String> inProject =
                project.flatMap(it -> it.pathOf(resource).map(path -> it.root().resolve(path).toString()));
        if (inProject.isPresent() || project.isPresent() && resource.getType() != IResource.ROOT) {
            return inProject;
        }
        // Nothing says where the cluster has this file, and gdb also knows a file by its name alone.
        return Optional.of(resource.getType() == IResource.FILE
                ? resource.getName()
                : name(marker.getAttribute(CDT + "sourceHandle", "")));
    }

    private static String name(String path) {
        return path.replaceFirst(".*[/\\\\]", "");
    }

    private static String place(String file, JsonObject breakpoint) {
        return file.equals(FUNCTIONS)
                ? "in " + breakpoint.get("name").getAsString()
                : "at " + name(file) + ":" + breakpoint.get("line");
    }

    private void send(String file, List<JsonObject> list) {
        boolean isOnFunctions = file.equals(FUNCTIONS);
        target.order(isOnFunctions ? "setFunctionBreakpoints" : "setBreakpoints", "breakpoints", list, "source",
                isOnFunctions ? null : Json.object("path", file)).thenAccept(body -> {
                    List<Dap.Breakpoint> results = Dap.list(body, "breakpoints", Dap.Breakpoint[].class);
                    for (int index = 0; index < Math.min(results.size(), list.size()); index++) {
                        places.put(results.get(index).id, place(file, list.get(index)));
                        take(results.get(index));
                    }
                });
    }

    /** Says so if gdb has not set a breakpoint. Before there is a gdb, the adapter's message speaks of the ranks. */
    void take(Dap.Breakpoint breakpoint) {
        if (!breakpoint.verified && places.containsKey(breakpoint.id) && !breakpoint.message.contains("ranks have")) {
            sayOnce("the breakpoint " + places.get(breakpoint.id) + " is not set: " + breakpoint.message);
        }
    }

    private void sayOnce(String text) {
        if (said.add(text)) {
            target.say(text);
        }
    }
}

package rmproxy.eclipse.project;

import com.google.gson.JsonObject;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.eclipse.core.resources.IContainer;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.IWorkspace;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.ICoreRunnable;
import org.eclipse.ui.ide.IDE;
import rmproxy.eclipse.protocol.Diagnostic;
import rmproxy.eclipse.protocol.Json;

/** What the compilers said in a project's build: {@code placed} in files, and {@code unplaced} about none. */
public record BuildProblems(Placement placement, List<Message> placed, List<Diagnostic> unplaced) {
    private static final String MARKER = "rmproxy.eclipse.buildProblem";
    /** Eclipse refuses an attribute of 64 KiB, which a C++ template can reach. */
    private static final int LONGEST_MESSAGE = 4000;

    /** The protocol's build diagnostic. */
    public static final class Message {
        String path;
        boolean inProject;
        int line;
        String severity;
        String message;
    }

    /** From the last item of {@code build.subscribe}. */
    public static BuildProblems of(Placement placement, JsonObject end) {
        return new BuildProblems(placement, Json.list(end, "diagnostics", Message[].class),
                end.has("unplaced") ? Json.list(end, "unplaced", Diagnostic[].class) : List.of());
    }

    /** Replaces the markers of the project's last build. An error outside its files goes on the project. */
    public void mark() throws CoreException {
        List<IContainer> containers = placement.project().containers();
        ICoreRunnable marking = monitor -> {
            for (IContainer container : containers) {
                container.deleteMarkers(MARKER, false, IResource.DEPTH_INFINITE);
            }
            for (Message found : placed) {
                Optional<IFile> file = file(found);
                if (file.isPresent()) {
                    IMarker marker = mark(file.get(), found.severity, found.message);
                    marker.setAttribute(IMarker.LINE_NUMBER, found.line);
                    marker.setAttribute(IDE.EDITOR_ID_ATTR, Editors.idFor(file.get()));
                } else if (found.severity.equals("error")) {
                    mark(containers.get(0), found.severity, found.path + ":" + found.line + ": " + found.message);
                }
            }
            for (Diagnostic found : unplaced) {
                mark(containers.get(0), found.severity, found.advice());
            }
        };
        if (!containers.isEmpty()) {
            ResourcesPlugin.getWorkspace().run(marking, null, IWorkspace.AVOID_UPDATE, null);
        }
    }

    /** The file that a line of the build's output, {@code text}, calls {@code path}. */
    public Optional<IFile> locate(String path, int line, String text) {
        // The daemon knows the folder that the compiler ran in.
        String tail = "/" + Placement.normal(path).replaceFirst("^(\\.\\./)+", "");
        Optional<Message> known = placed.stream()
                .filter(found -> ("/" + found.path).endsWith(tail) || tail.endsWith("/" + found.path))
                .max(Comparator.<Message, Boolean>comparing(found -> found.line == line)
                        .thenComparing(found -> text.contains(found.message)));
        if (known.isPresent() || path.startsWith("/")) {
            return known.flatMap(this::file);
        }
        return placement.project().file(Placement.normal("./" + placement.folder() + "/" + path));
    }

    private Optional<IFile> file(Message found) {
        return found.inProject ? placement.project().file(found.path) : Optional.empty();
    }

    private static IMarker mark(IResource resource, String severity, String message) throws CoreException {
        int rank = switch (severity) {
            case "error" -> IMarker.SEVERITY_ERROR;
            case "warning" -> IMarker.SEVERITY_WARNING;
            default -> IMarker.SEVERITY_INFO;
        };
        return resource.createMarker(MARKER, Map.of(IMarker.SEVERITY, rank, IMarker.MESSAGE,
                message.substring(0, Math.min(message.length(), LONGEST_MESSAGE))));
    }
}

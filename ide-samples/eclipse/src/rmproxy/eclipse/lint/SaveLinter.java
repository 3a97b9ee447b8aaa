package rmproxy.eclipse.lint;

import com.google.gson.JsonElement;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.IResourceChangeEvent;
import org.eclipse.core.resources.IResourceChangeListener;
import org.eclipse.core.resources.IResourceDelta;
import org.eclipse.core.resources.IWorkspace;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.ICoreRunnable;
import org.eclipse.core.runtime.Status;
import org.eclipse.core.runtime.content.IContentDescription;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.debug.core.ILaunchConfiguration;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.launch.JobShortcut;
import rmproxy.eclipse.launch.Setting;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.Cluster;
import rmproxy.eclipse.protocol.Diagnostic;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.WorkspaceText;

/**
 * Lints batch scripts, specs and profiles when they are saved. It uses a link that is up, and never logs in: a file
 * that is saved without one keeps its markers, and is checked when a link comes up.
 */
public final class SaveLinter implements IResourceChangeListener {
    static final String MARKER = "rmproxy.eclipse.problem";
    /** A marker's fix as JSON, and the file's modification stamp that it is good for. */
    static final String FIX = "fix";
    static final String STAMP = "stamp";
    /** The SSH destination of the connection that made a marker. */
    private static final String PLACE = "place";

    /** Directives come before a script's first command, and so near its start. */
    private static final int HEAD_BYTES = 16 << 10;
    /** Tells specs and profiles from the workspace's other YAML. */
    private static final Pattern OURS =
            Pattern.compile("(?im)^\\uFEFF?(command|script_text) *:|(spec|profile)\\.schema\\.json");

    private final Set<IFile> saved = ConcurrentHashMap.newKeySet();
    /** The files that were saved while a connection was down. */
    private final Set<IFile> deferred = ConcurrentHashMap.newKeySet();
    private final AtomicBoolean hasNewLink = new AtomicBoolean();
    private final Job worker = Background.quiet("Linting jobs", this::lintSaved, Plugin::log);
    private final Runnable onConnected = () -> {
        hasNewLink.set(true);
        worker.schedule();
    };

    private record Target(Connection connection, String cluster) {
    }

    public void start() {
        ResourcesPlugin.getWorkspace().addResourceChangeListener(this, IResourceChangeEvent.POST_CHANGE);
        Connections.CONNECTED.add(onConnected);
    }

    public void stop() {
        Connections.CONNECTED.remove(onConnected);
        ResourcesPlugin.getWorkspace().removeResourceChangeListener(this);
    }

    private static List<Connection> connected() {
        return Stream.concat(Connections.current().stream(), Connections.all().stream()).distinct()
                .filter(connection -> connection.state() == Connection.State.CONNECTED).toList();
    }

    @Override
    public void resourceChanged(IResourceChangeEvent event) {
        try {
            event.getDelta().accept(delta -> {
                boolean written = delta.getKind() == IResourceDelta.ADDED
                        || (delta.getFlags() & IResourceDelta.CONTENT) != 0;
                if (written && delta.getResource() instanceof IFile file && saved.add(file)) {
                    worker.schedule();
                }
                return !delta.getResource().isDerived();
            });
        } catch (CoreException error) {
            Plugin.log(error.getStatus());
        }
    }

    private void lintSaved() throws CoreException, InterruptedException {
        if (hasNewLink.getAndSet(false)) {
            saved.addAll(deferred);
            deferred.clear();
            // They may have been edited before Eclipse was last closed.
            for (IMarker marker : ResourcesPlugin.getWorkspace().getRoot().findMarkers(MARKER, false,
                    IResource.DEPTH_INFINITE)) {
                if (marker.getResource() instanceof IFile file
                        && !marker.getAttribute(STAMP, "").equals(Long.toString(file.getModificationStamp()))) {
                    saved.add(file);
                }
            }
        }
        for (IFile file : List.copyOf(saved)) {
            saved.remove(file);
            try {
                lint(file);
            } catch (CoreException | IOException error) {
                if (file.exists()) {
                    Plugin.log(Status.warning("Cannot lint " + file.getFullPath(), error));
                }
            }
        }
    }

    private void lint(IFile file) throws CoreException, IOException, InterruptedException {
        long stamp = file.getModificationStamp();
        Optional<Target> target = target(file);
        if (target.isEmpty() && connected().size() < Connections.all().size()) {
            deferred.add(file);
            if (wasMarkedByAbsentHost(file)) {
                return;
            }
        }
        var markers = new ArrayList<Map<String, Object>>();
        if (target.isPresent()) {
            try {
                String text = WorkspaceText.read(file);
                JsonElement report = target.get().connection().session().call("script.lint", Json.object("cluster",
                        target.get().cluster(), "text", text, "name", file.getFullPath().toString(), "refresh", true));
                var offsets = new Offsets(text);
                int hidden = hidesByteOrderMark(file) ? 1 : 0;
                for (Diagnostic found : Json.list(report, "diagnostics", Diagnostic[].class)) {
                    Map<String, Object> attributes = attributes(found, offsets, hidden, stamp);
                    attributes.put(PLACE, target.get().connection().endpoint().place());
                    markers.add(attributes);
                }
            } catch (ProxyException error) {
                if (error.isLinkLost() || target.get().connection().state() != Connection.State.CONNECTED) {
                    deferred.add(file);
                    return;
                }
                markers.add(Map.of(IMarker.SEVERITY, IMarker.SEVERITY_WARNING, IMarker.MESSAGE,
                        "not checked: " + error.advice()));
            }
        }
        // It was saved again meanwhile, and is due for another turn.
        if (stamp != file.getModificationStamp()) {
            return;
        }
        if (!markers.isEmpty() || file.findMarkers(MARKER, false, IResource.DEPTH_ZERO).length > 0) {
            file.getWorkspace().run((ICoreRunnable) monitor -> {
                file.deleteMarkers(MARKER, false, IResource.DEPTH_ZERO);
                for (Map<String, Object> attributes : markers) {
                    file.createMarker(MARKER, attributes);
                }
            }, null, IWorkspace.AVOID_UPDATE, null);
        }
    }

    private static boolean wasMarkedByAbsentHost(IFile file) throws CoreException {
        List<String> reachable = connected().stream().map(connection -> connection.endpoint().place()).toList();
        return Stream.of(file.findMarkers(MARKER, false, IResource.DEPTH_ZERO))
                .anyMatch(marker -> !reachable.contains(marker.getAttribute(PLACE, "")));
    }

    /** The cluster of the file's run configuration, or else the first that the file seems meant for. */
    private static Optional<Target> target(IFile file) throws CoreException, IOException {
        List<Connection> connected = connected();
        if (connected.isEmpty()) {
            return Optional.empty();
        }
        Optional<ILaunchConfiguration> configuration = JobShortcut.configurationOf(file)
                .filter(found -> Connections.named(Setting.CONNECTION.of(found)).isPresent());
        if (configuration.isPresent()) {
            String cluster = Setting.CLUSTER.of(configuration.get());
            return Connections.named(Setting.CONNECTION.of(configuration.get())).filter(connected::contains)
                    .map(connection -> new Target(connection, cluster.isEmpty() ? null : cluster));
        }
        String head;
        try (InputStream contents = file.getContents(true)) {
            head = new String(contents.readNBytes(HEAD_BYTES), StandardCharsets.UTF_8);
        }
        if (WorkspaceText.isSpec(file.getName())) {
            return OURS.matcher(head).find() ? Optional.of(new Target(connected.get(0), null)) : Optional.empty();
        }
        return connected.stream().flatMap(connection -> connection.clusters().stream()
                .filter(cluster -> isScriptFor(cluster, head.replace("\uFEFF", "")))
                .sorted(Comparator.comparing(cluster -> !cluster.isDefault))
                .map(cluster -> new Target(connection, cluster.name))).findFirst();
    }

    /** A page of notes may quote directives too, but does not start like a script. */
    private static boolean isScriptFor(Cluster cluster, String head) {
        String prefix = cluster.can().directivePrefix;
        return prefix != null && (head.stripLeading().startsWith("#!") || head.stripLeading().startsWith(prefix))
                && head.lines()
                        .anyMatch(line -> line.stripLeading().regionMatches(true, 0, prefix, 0, prefix.length()));
    }

    /** Editors leave it out of their text, but only for the content types that know of it. */
    private static boolean hidesByteOrderMark(IFile file) throws CoreException {
        IContentDescription description = file.getContentDescription();
        return description != null && description.getProperty(IContentDescription.BYTE_ORDER_MARK) != null;
    }

    private static Map<String, Object> attributes(Diagnostic found, Offsets offsets, int hidden, long stamp) {
        var attributes = new HashMap<String, Object>();
        attributes.put(IMarker.MESSAGE, found.advice());
        attributes.put(IMarker.SEVERITY, found.isError()
                ? IMarker.SEVERITY_ERROR
                : found.isWarning() ? IMarker.SEVERITY_WARNING : IMarker.SEVERITY_INFO);
        if (found.range != null) {
            attributes.put(IMarker.LINE_NUMBER, found.range.start.line);
            attributes.put(IMarker.CHAR_START, Math.max(offsets.inText(found.range.start) - hidden, 0));
            attributes.put(IMarker.CHAR_END, Math.max(offsets.inText(found.range.end) - hidden, 0));
        }
        String fix = Json.GSON.toJson(found.fix);
        if (found.fix != null && fix.length() <= QuickFixes.LONGEST_FIX) {
            attributes.put(FIX, fix);
        }
        attributes.put(STAMP, Long.toString(stamp));
        return attributes;
    }
}

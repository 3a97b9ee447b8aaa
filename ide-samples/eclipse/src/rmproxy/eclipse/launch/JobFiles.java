package rmproxy.eclipse.launch;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.eclipse.core.resources.IContainer;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IProject;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.Platform;
import org.eclipse.core.runtime.content.IContentType;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.LocalFiles;
import rmproxy.eclipse.project.Placement;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.project.ProjectFile;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.WorkspaceText;

/** The specs and batch scripts of the workspace. */
final class JobFiles {
    private static final String BATCH_SCRIPT = "rmproxy.eclipse.job";
    private static final int HEAD_BYTES = 8192;
    /** A spec's way to name its program, or a scheduler's directive. */
    private static final Pattern JOB =
            Pattern.compile("(?m)^\uFEFF?(?:(?:command|script|script_text):|#(?:SBATCH|PBS|BSUB|\\$) +-)");

    private JobFiles() {
    }

    /** Whether Run As on it means the file itself, and not its project. */
    static boolean isRunnable(IResource resource) {
        String name = resource.getName();
        IContentType scripts = Platform.getContentTypeManager().getContentType(BATCH_SCRIPT);
        return resource instanceof IFile && !name.equals(ProjectFile.NAME)
                && (WorkspaceText.isSpec(name) || name.matches("(?s).*\\.(ba|c)?sh") || scripts.isAssociatedWith(name));
    }

    /** Those of a project that look like a job. */
    static List<IFile> in(Project project) throws CoreException {
        var found = new ArrayList<IFile>();
        for (IContainer top : project.containers()) {
            top.accept(resource -> {
                if (resource instanceof IFile file && isRunnable(file) && looksLikeJob(file)) {
                    found.add(file);
                }
                return resource.equals(top) || !resource.getName().startsWith(".")
                        && !project.pathOf(resource).orElse("").equals("runs");
            });
        }
        return found.stream().distinct().toList();
    }

    /** Whether the workspace has anything that a user could take for a job's code. */
    static boolean hasProjects() {
        return Stream.of(ResourcesPlugin.getWorkspace().getRoot().getProjects()).anyMatch(IProject::isOpen);
    }

    /** The file's spec, as it is now. */
    static JsonObject read(Connection connection, IFile file)
            throws ProxyException, CoreException, InterruptedException {
        String text = WorkspaceText.read(file);
        if (!WorkspaceText.isSpec(file.getName())) {
            return Json.object("script_text", text, "script_name", file.getName());
        }
        JsonElement read = connection.insist("spec.read", Json.object("text", text, "name", file.getName()));
        JsonObject spec = read.getAsJsonObject().getAsJsonObject("spec");
        for (JsonObject layer : Placement.layers(spec)) {
            Tables.attach(layer, file);
        }
        return spec;
    }

    /** What lets a resubmit find the file again, and tell whether it has changed. */
    static JsonObject origin(IFile file, Optional<Placement> placement) throws ProxyException, InterruptedException {
        Optional<Path> location = Project.location(file);
        String folder =
                placement.map(Placement::folder).or(() -> location.map(it -> it.getParent().toString())).orElse(null);
        return Json.object("folder", folder, "file", file.getName(), "sha256",
                location.isPresent() ? LocalFiles.hash(location.get()) : null);
    }

    private static boolean looksLikeJob(IFile file) {
        try (InputStream contents = file.getContents(true)) {
            return JOB.matcher(new String(contents.readNBytes(HEAD_BYTES), StandardCharsets.UTF_8)).find();
        } catch (IOException | CoreException unreadable) {
            return false;
        }
    }
}

package rmproxy.eclipse.project;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;
import org.eclipse.core.resources.IContainer;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IProject;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.IWorkspaceRoot;
import org.eclipse.core.resources.ResourcesPlugin;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** A folder here with a counterpart on a cluster. {@code reservation} is null unless the counterpart is reserved. */
public record Project(Path root, ProjectFile settings, String reservation) {
    static final String STATE_FOLDER = ".rmproxy";

    private static final int LARGEST_FILE_BYTES = 1 << 20;
    private static final int STICKY_AND_PUBLIC = 01002;

    /** Reads the project file in {@code root}. */
    public static Project at(Path root) throws ProxyException {
        Path path = root.resolve(ProjectFile.NAME);
        try (InputStream contents = Files.newInputStream(path)) {
            byte[] bytes = contents.readNBytes(LARGEST_FILE_BYTES + 1);
            if (bytes.length > LARGEST_FILE_BYTES) {
                throw new ProxyException(path + " is larger than 1 MiB", null);
            }
            return new Project(root, ProjectFile.parse(new String(bytes, StandardCharsets.UTF_8)), null);
        } catch (IOException error) {
            throw LocalFiles.cannot("read", path, error);
        }
    }

    /** The folder of the nearest project file. */
    public static Optional<Path> rootOf(IResource resource) {
        return Stream.iterate(location(resource).orElse(null), Objects::nonNull, Path::getParent)
                .filter(folder -> Files.isRegularFile(folder.resolve(ProjectFile.NAME)) && !isPublic(folder))
                .findFirst();
    }

    /** The project around a resource. A mistake in its project file is an error. */
    public static Optional<Project> around(IResource resource) throws ProxyException {
        Optional<Path> root = rootOf(resource);
        return root.isPresent() ? Optional.of(at(root.get())) : Optional.empty();
    }

    /** The project around a resource, unless its project file has a mistake. */
    public static Optional<Project> of(IResource resource) {
        try {
            return around(resource);
        } catch (ProxyException unusable) {
            return Optional.empty();
        }
    }

    /** Those of the workspace's open projects, and of the folders directly in them. */
    public static List<Project> all() {
        var all = new ArrayList<Project>();
        for (IProject open : openProjects().toList()) {
            of(open).ifPresent(all::add);
            location(open).map(folder -> folder.toFile().list()).stream().flatMap(Stream::of).map(open::getFolder)
                    .filter(folder -> folder.getFile(ProjectFile.NAME).exists())
                    .forEach(folder -> of(folder).ifPresent(all::add));
        }
        return all.stream().distinct().toList();
    }

    /** The names of the workspace's projects that are synchronized. */
    public static List<String> names() {
        return openProjects().filter(open -> rootOf(open).isPresent()).map(IProject::getName).toList();
    }

    public static Optional<Path> location(IResource resource) {
        return Optional.ofNullable(resource.getLocation()).map(found -> found.toFile().toPath());
    }

    /** Whether a path on the cluster starts from the root or the home. */
    public static boolean isAnchored(String path) {
        return path.startsWith("/") || path.equals("~") || path.startsWith("~/");
    }

    public String name() {
        return Objects.toString(root.getFileName(), "");
    }

    /** It may start with {@code ~/}. */
    public String remoteRoot() {
        return (isAnchored(settings.remote()) ? "" : "~/") + settings.remote().replaceAll("(?<=.)/+$", "");
    }

    /** Whether the connection leads to the project file's host. */
    public boolean isOn(Connection connection) {
        return connection.endpoint().destination().equals(settings.host());
    }

    /** One that leads to its host, the current one first. */
    public Optional<Connection> connection() {
        return Stream.concat(Connections.current().stream(), Connections.all().stream()).filter(this::isOn).findFirst();
    }

    /** The path in the project, which is empty for its top folder. */
    public Optional<String> pathOf(IResource resource) {
        return location(resource).filter(path -> path.startsWith(root))
                .map(path -> root.relativize(path).toString().replace(root.getFileSystem().getSeparator(), "/"));
    }

    /** The workspace's file for a path in the project, if there is one. */
    public Optional<IFile> file(String path) {
        if (!LocalFiles.isProjectPath(path)) {
            return Optional.empty();
        }
        var location = org.eclipse.core.runtime.Path.fromOSString(root.toString()).append(path);
        return Optional.ofNullable(workspace().getFileForLocation(location)).filter(IFile::exists);
    }

    /** Its top folder, unless that lies above the workspace's projects. */
    public Optional<IContainer> container() {
        return container(root);
    }

    private static Optional<IContainer> container(Path root) {
        return Stream.of(workspace().findContainersForLocationURI(root.toUri())).filter(IContainer::isAccessible)
                .findFirst();
    }

    /** All that the workspace has of it. */
    public List<IContainer> containers() {
        return containers(root);
    }

    static List<IContainer> containers(Path root) {
        Stream<IProject> below =
                openProjects().filter(open -> location(open).filter(it -> it.startsWith(root)).isPresent());
        return Stream.<IContainer>concat(container(root).stream(), below).distinct().toList();
    }

    /** How the daemon knows it. The first use makes its id. */
    public JsonObject identity() throws ProxyException {
        Path id = LocalFiles.below(root, STATE_FOLDER + "/id");
        LocalFiles.refuseLink(id);
        try {
            synchronized (Project.class) {
                if (!Files.exists(id)) {
                    createId(id);
                }
            }
            return Json.object("local", Files.readString(id).strip() + "/" + name(), "remote", settings.remote(),
                    "reservation", reservation);
        } catch (IOException error) {
            throw LocalFiles.cannot("write", id, error);
        }
    }

    /** What a submit in it asks for, which is null for shared runs. */
    public JsonObject freeze() throws ProxyException {
        return settings.isFrozen()
                ? Json.object("project", identity(), "share", settings.share(), "writable", settings.writable())
                : null;
    }

    private static void createId(Path id) throws IOException {
        Path ignore = Files.createDirectories(id.getParent()).resolve(".gitignore");
        if (LocalFiles.look(ignore).isEmpty()) {
            Files.writeString(ignore, "*\n");
        }
        String text = UUID.randomUUID().toString().replace("-", "");
        Path draft = Files.writeString(id.resolveSibling(text), text + "\n");
        try {
            Files.move(draft, id);
        } catch (IOException lost) {
            // Of two first uses at once, one wins.
            Files.delete(draft);
            if (!Files.exists(id)) {
                throw lost;
            }
        }
    }

    /** Anyone could have left a project file in a folder such as /tmp. */
    private static boolean isPublic(Path folder) {
        try {
            return LocalFiles.IS_UNIX
                    && ((Integer) Files.getAttribute(folder, "unix:mode") & STICKY_AND_PUBLIC) == STICKY_AND_PUBLIC;
        } catch (IOException unknown) {
            return true;
        }
    }

    private static Stream<IProject> openProjects() {
        return Stream.of(workspace().getProjects()).filter(IProject::isOpen);
    }

    private static IWorkspaceRoot workspace() {
        return ResourcesPlugin.getWorkspace().getRoot();
    }
}

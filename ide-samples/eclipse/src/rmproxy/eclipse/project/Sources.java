package rmproxy.eclipse.project;

import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Plan.RemoteFile;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/**
 * Maps the cluster's paths of source files to the project's. {@code roots} are the remote folder with and without
 * symbolic links, since compilers record either.
 */
public record Sources(Project project, List<String> roots) {
    /** It maps nothing if the project was never synced. */
    public static Sources find(Connection connection, Project project) throws ProxyException, InterruptedException {
        try {
            var root = Json.read(connection.insist("fs.stat", Json.object("path", project.remoteRoot())),
                    RemoteFile.class);
            return new Sources(project, Stream.of(root.path, root.realPath).filter(Objects::nonNull).toList());
        } catch (ProxyException error) {
            if (!error.is("not_found")) {
                throw error;
            }
            return new Sources(project, List.of());
        }
    }

    /** The remote folder as an absolute path, once it exists. */
    public String root() {
        return roots.isEmpty() ? project.remoteRoot() : roots.get(0);
    }

    /** The path in the project, for one in the remote folder or in a frozen run. */
    public Optional<String> path(String remote) {
        return roots.stream()
                .map(root -> Pattern.compile(Pattern.quote(root) + "(?:(?:\\.runs|/\\.rmproxy/runs)/[^/]+)?/(.+)"))
                .map(pattern -> pattern.matcher(Placement.normal(remote))).filter(Matcher::matches)
                .map(found -> found.group(1)).findFirst();
    }

    public Optional<IFile> file(String remote) {
        return path(remote).flatMap(project::file);
    }
}

package rmproxy.eclipse.debug;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.ui.IEditorDescriptor;
import org.eclipse.ui.IEditorInput;
import org.eclipse.ui.editors.text.EditorsUI;
import org.eclipse.ui.ide.IDE;
import org.eclipse.ui.part.FileEditorInput;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.project.Sources;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** Finds the source file of a frame: in a synchronized project, or else on the cluster. */
final class SourceFiles {
    /** What lies beyond is not shown of a file that only the cluster has. */
    private static final int LARGEST_BYTES = 2 << 20;

    private SourceFiles() {
    }

    static Optional<IEditorInput> here(Path path) {
        return Stream.of(ResourcesPlugin.getWorkspace().getRoot().findFilesForLocationURI(path.toUri()))
                .filter(IFile::exists).findFirst().map(FileEditorInput::new);
    }

    static IEditorInput find(Connection connection, String clusterPath) throws ProxyException, InterruptedException {
        for (Project project : Project.all()) {
            Optional<IFile> file = Sources.find(connection, project).file(clusterPath);
            if (file.isPresent()) {
                return new FileEditorInput(file.get());
            }
        }
        Optional<IEditorInput> own = connection.endpoint().isLocal() ? here(Path.of(clusterPath)) : Optional.empty();
        return own.isPresent() ? own.get() : read(connection, clusterPath);
    }

    /** The user's editor for the file, unless that is another program, which could not show a line. */
    static String editorId(IEditorInput input) {
        IEditorDescriptor editor = input instanceof FileEditorInput file ? IDE.getDefaultEditor(file.getFile()) : null;
        return editor != null && editor.isInternal() ? editor.getId() : EditorsUI.DEFAULT_TEXT_EDITOR_ID;
    }

    private static IEditorInput read(Connection connection, String path) throws ProxyException, InterruptedException {
        var bytes = new ByteArrayOutputStream();
        while (bytes.size() < LARGEST_BYTES) {
            var reply =
                    connection.insist("fs.read", Json.object("path", path, "offset", bytes.size())).getAsJsonObject();
            Item part = Json.read(reply, Item.class);
            byte[] more = part.base64 != null
                    ? Base64.getDecoder().decode(part.base64)
                    : Optional.ofNullable(part.text).orElse("").getBytes(StandardCharsets.UTF_8);
            bytes.writeBytes(more);
            if (more.length == 0 || bytes.size() >= reply.get("size").getAsLong()) {
                break;
            }
        }
        return new ClusterFile(connection.endpoint().name(), path, bytes.toString(StandardCharsets.UTF_8));
    }
}

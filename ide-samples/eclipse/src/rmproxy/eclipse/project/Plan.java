package rmproxy.eclipse.project;

import com.google.gson.JsonArray;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import rmproxy.eclipse.protocol.Diagnostic;
import rmproxy.eclipse.protocol.Json;

/** What the daemon has decided that a sync or a fetch moves. */
final class Plan {
    String root;
    List<String> hash = List.of();
    List<Disputed> conflicts = List.of();
    List<String> kept = List.of();
    List<Disputed> keptFiles = List.of();
    List<Diagnostic> diagnostics = List.of();

    long sync;
    List<String> send = List.of();
    List<String> delete = List.of();

    /** Where a frozen run's results go. */
    String folder;
    List<RemoteFile> get = List.of();
    List<String> overruled = List.of();

    /** A conflict, or a file that one side keeps. */
    static final class Disputed {
        String path;
        String reason;
        String version = "";
        RemoteFile remote;
    }

    static final class RemoteFile {
        String path;
        String realPath;
        String kind;
        long size;
        int mode;
        String modifiedAt;
        String sha256;

        Instant modified() {
            return modifiedAt == null ? Instant.EPOCH : Instant.parse(modifiedAt);
        }
    }

    /** Where to read one of its files. */
    String source(RemoteFile file) {
        return Objects.requireNonNullElse(file.realPath, root + "/" + file.path);
    }

    /** The parameter {@code overrule} for versions by path. It is null for none, since old daemons refuse it. */
    static JsonArray overrule(Map<String, String> versions) {
        var files = new JsonArray();
        versions.forEach((path, version) -> files.add(Json.object("path", path, "version", version)));
        return versions.isEmpty() ? null : files;
    }
}

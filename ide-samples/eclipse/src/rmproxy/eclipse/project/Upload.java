package rmproxy.eclipse.project;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.ArrayDeque;
import java.util.Base64;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.project.Listing.LocalFile;
import rmproxy.eclipse.project.LocalFiles.Stat;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** Sends the files of a sync's plan. Each is stored whole, or not at all. */
final class Upload {
    /** Unanswered writes, which keep a slow link full. */
    private static final int WINDOW = 32;

    private final Session session;
    private final Plan plan;
    private final Queue<CompletableFuture<JsonElement>> unanswered = new ArrayDeque<>();

    Upload(Session session, Plan plan) {
        this.session = session;
        this.plan = plan;
    }

    /** Only files that were listed, and the oldest first, so that they keep their order of times for make. */
    void send(Path root, List<LocalFile> listed) throws ProxyException, InterruptedException {
        var wanted = new HashSet<>(plan.send);
        for (LocalFile file : listed.stream().filter(it -> wanted.contains(it.path))
                .sorted(Comparator.comparingLong(LocalFile::written)).toList()) {
            Path path = LocalFiles.below(root, file.path);
            try {
                if (file.link != null) {
                    write(file, Json.object("link", file.link));
                } else {
                    sendContent(file, path);
                }
            } catch (NoSuchFileException gone) {
                // Such as an editor's temporary file.
            } catch (IOException error) {
                throw LocalFiles.cannot("read", path, error);
            }
        }
        while (!unanswered.isEmpty()) {
            Session.result(unanswered.remove());
        }
    }

    /** As long as it is now. The last part puts it in place, and comes only if those bytes are still its start. */
    private void sendContent(LocalFile file, Path path) throws IOException, ProxyException, InterruptedException {
        Optional<Stat> before = LocalFiles.look(path);
        long size = before.map(Stat::size).orElse(0L);
        MessageDigest digest = LocalFiles.sha256();
        try (InputStream contents = Files.newInputStream(path, LinkOption.NOFOLLOW_LINKS)) {
            for (long offset = 0;; offset += LocalFiles.PART_BYTES) {
                int length = (int) Math.min(size - offset, LocalFiles.PART_BYTES);
                byte[] bytes = contents.readNBytes(length);
                if (bytes.length < length) {
                    throw rewritten(path);
                }
                digest.update(bytes);
                String base64 = Base64.getEncoder().encodeToString(bytes);
                if (offset + length < size) {
                    write(file, Json.object("offset", offset, "base64", base64, "more", true));
                    continue;
                }
                String sha256 = LocalFiles.hex(digest);
                if (!LocalFiles.look(path).equals(before) && !LocalFiles.hash(path, size).equals(sha256)) {
                    throw rewritten(path);
                }
                write(file, Json.object("offset", offset, "base64", base64, "sha256", sha256, "mode",
                        before.map(Stat::mode).orElse(null), "modified",
                        session.has("file_times") ? Long.valueOf(file.written()) : null));
                return;
            }
        }
    }

    private void write(LocalFile file, JsonObject part) throws ProxyException, InterruptedException {
        LocalFiles.checkCancelled();
        part.addProperty("path", file.path);
        part.addProperty("sync", plan.sync);
        unanswered.add(session.start("fs.write", part));
        if (unanswered.size() > WINDOW) {
            Session.result(unanswered.remove());
        }
    }

    private static ProxyException rewritten(Path path) {
        return ProxyException.of(Json.object("message", path + " was rewritten while it was being sent", "data",
                Json.object("kind", "file_changed", "hint", "try again when it is complete")));
    }
}

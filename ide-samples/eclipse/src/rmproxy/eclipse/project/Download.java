package rmproxy.eclipse.project;

import com.google.gson.JsonElement;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.util.ArrayDeque;
import java.util.Base64;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.project.Plan.RemoteFile;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** Brings one file from the cluster. It appears with the bytes that the cluster hashed, or not at all. */
final class Download {
    private static final int PART_BYTES = 1 << 20;
    private static final int READS_AHEAD = 4;
    private static final int OWNER_READS = 0400;
    private static final int OWNER_READS_AND_WRITES = 0600;

    /** Runs just before the local file is replaced, and says whether that is still needed. */
    interface WayMaker {
        boolean makeWay(String sha256) throws ProxyException, InterruptedException;
    }

    private final Session session;
    private final String source;

    Download(Session session, String source) {
        this.session = session;
        this.source = source;
    }

    /** Gives the file's hash. Of a file that grows, it gets what was there when the cluster hashed it. */
    String to(Path target, RemoteFile known, WayMaker wayMaker) throws ProxyException, InterruptedException {
        for (int attempts = 0; attempts < LocalFiles.ATTEMPTS; attempts++) {
            Path draft = target.resolveSibling(LocalFiles.DRAFT_PREFIX + UUID.randomUUID());
            try {
                create(draft, known.mode);
                Optional<String> sha256 = receive(draft, attempts == 0 ? known.size : 0);
                if (sha256.isPresent()) {
                    if (wayMaker.makeWay(sha256.get())) {
                        Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
                    }
                    return sha256.get();
                }
            } catch (IOException error) {
                throw LocalFiles.cannot("write", target, error);
            } finally {
                draft.toFile().delete();
            }
        }
        throw new ProxyException(source + " is being rewritten on the cluster, and never arrived whole",
                "try again when it is complete");
    }

    /** The bytes from {@code start} up to {@code end}. They are fewer if the file has shrunk. */
    void copy(long start, long end, OutputStream sink) throws IOException, ProxyException, InterruptedException {
        var reads = new ArrayDeque<CompletableFuture<JsonElement>>();
        for (long offset = start; offset < end || !reads.isEmpty();) {
            for (; offset < end && reads.size() < READS_AHEAD; offset += PART_BYTES) {
                reads.add(session.start("fs.read",
                        Json.object("path", source, "offset", offset, "length", Math.min(PART_BYTES, end - offset))));
            }
            LocalFiles.checkCancelled();
            Item part = Json.read(Session.result(reads.remove()), Item.class);
            if (part.text != null) {
                sink.write(part.text.getBytes(StandardCharsets.UTF_8));
            } else if (part.base64 != null) {
                sink.write(Base64.getDecoder().decode(part.base64));
            }
        }
    }

    /** Gives the draft's hash, if length and hash are the cluster's. The first bytes do not wait for its hashing. */
    private Optional<String> receive(Path draft, long expected)
            throws IOException, ProxyException, InterruptedException {
        var hashing = session.start("fs.stat", Json.object("path", source, "sha256", true));
        MessageDigest digest = LocalFiles.sha256();
        RemoteFile there;
        // NFS reports a full quota only at the close.
        try (var file = new FileOutputStream(draft.toFile())) {
            var hashed = new DigestOutputStream(file, digest);
            copy(0, expected, hashed);
            there = Json.read(Session.result(hashing), RemoteFile.class);
            copy(expected, there.size, hashed);
            // One sync for a large file costs little; one for each of many small files would not.
            if (there.size > PART_BYTES) {
                file.getFD().sync();
            }
        }
        boolean isWhole = Files.size(draft) == there.size && LocalFiles.hex(digest).equals(there.sha256);
        return isWhole ? Optional.of(there.sha256) : Optional.empty();
    }

    private static void create(Path draft, int mode) throws IOException {
        Files.createDirectories(draft.getParent());
        if (LocalFiles.IS_UNIX) {
            Files.createFile(draft, PosixFilePermissions.asFileAttribute(Stream.of(PosixFilePermission.values())
                    .filter(bit -> ((mode | OWNER_READS_AND_WRITES) & OWNER_READS >> bit.ordinal()) != 0)
                    .collect(Collectors.toSet())));
        } else {
            Files.createFile(draft);
        }
    }
}

package rmproxy.eclipse.project;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import rmproxy.eclipse.protocol.ProxyException;

/** A project's files on this machine: where they are, and what they hold. */
public final class LocalFiles {
    static final boolean IS_UNIX = FileSystems.getDefault().supportedFileAttributeViews().contains("unix");
    /** How often a transfer is tried while files change under it. */
    static final int ATTEMPTS = 4;
    static final int PART_BYTES = 256 << 10;
    static final String DRAFT_PREFIX = ".rmproxy-part-";

    /** Never sent or fetched. In any case, as on a Mac; Windows also drops dots and spaces at the end. */
    private static final Pattern OWN_NAME =
            Pattern.compile("(?is)(\\.git|\\.rmproxy|\\.rmproxy\\.yaml|\\.rmproxy-part-.*)[. ]*");
    private static final String BASICS = "isRegularFile,isDirectory,isSymbolicLink,size,lastModifiedTime,fileKey";

    /** What is at a path. It changes when the file does. Times are in microseconds since 1970. */
    record Stat(boolean isFile, boolean isFolder, boolean isLink, long size, long modified, long changed, Integer mode,
            Object inode) {
    }

    /** A path's content as the protocol's {@code hashes} have it, and what was there before it was read. */
    record Snapshot(String hash, Optional<Stat> stat) {
        static final Snapshot ABSENT = new Snapshot(null, Optional.empty());
    }

    private LocalFiles() {
    }

    /** Whether a path names something in a project that may be sent or fetched. */
    public static boolean isProjectPath(String path) {
        return path.indexOf('\0') < 0 && Stream.of(path.split("/", -1))
                .noneMatch(name -> name.matches("\\.{0,2}") || OWN_NAME.matcher(name).matches());
    }

    /** Where a path that the daemon named is, if that is in the project and reached through no link. */
    public static Path inside(Path root, String path) throws ProxyException {
        if (!isProjectPath(path) || !IS_UNIX && path.matches("(?s).*([\\\\:].*|[. ](/.*)?)")) {
            throw new ProxyException("\"" + path + "\" is not a path inside the project", null);
        }
        return below(root, path);
    }

    /** The same for a path of the plug-in's own. */
    static Path below(Path root, String path) throws ProxyException {
        Path place = root;
        for (String name : path.split("/")) {
            if (place != root) {
                refuseLink(place);
            }
            try {
                place = place.resolve(name);
            } catch (InvalidPathException error) {
                throw new ProxyException("no file here can be named " + path + ": " + error.getReason(), null);
            }
        }
        return place;
    }

    static void refuseLink(Path path) throws ProxyException {
        if (Files.isSymbolicLink(path)) {
            throw new ProxyException(path + " is a symbolic link, and nothing is written through one",
                    "remove the link");
        }
    }

    /** Does not follow a link. */
    static Optional<Stat> look(Path path) throws IOException {
        Map<String, Object> found;
        try {
            found = Files.readAttributes(path, IS_UNIX ? "unix:ctime,mode," + BASICS : BASICS,
                    LinkOption.NOFOLLOW_LINKS);
        } catch (NoSuchFileException absent) {
            return Optional.empty();
        } catch (FileSystemException error) {
            // Java has no exception for a file on the way.
            if (path.getParent() != null && look(path.getParent()).filter(above -> !above.isFile()).isEmpty()) {
                return Optional.empty();
            }
            throw error;
        }
        var modified = (FileTime) found.get("lastModifiedTime");
        var changed = (FileTime) found.getOrDefault("ctime", modified);
        return Optional.of(new Stat((Boolean) found.get("isRegularFile"), (Boolean) found.get("isDirectory"),
                (Boolean) found.get("isSymbolicLink"), (Long) found.get("size"), modified.to(TimeUnit.MICROSECONDS),
                changed.to(TimeUnit.MICROSECONDS), IS_UNIX ? (Integer) found.get("mode") & 0777 : null,
                found.get("fileKey")));
    }

    /** A file that grows is hashed up to the size that it has now. */
    static Snapshot snapshot(Path path) throws ProxyException, InterruptedException {
        try {
            Optional<Stat> found = look(path);
            if (found.filter(Stat::isLink).isPresent()) {
                return new Snapshot("link:" + Files.readSymbolicLink(path), found);
            }
            return new Snapshot(found.filter(Stat::isFile).isEmpty() ? null : hash(path, found.get().size()), found);
        } catch (NoSuchFileException gone) {
            return Snapshot.ABSENT;
        } catch (IOException error) {
            throw cannot("read", path, error);
        }
    }

    /** Of a path that the daemon named. One that {@link #inside} refuses gets {@code unreachable}. */
    static Snapshot snapshot(Path root, String path, Snapshot unreachable) throws ProxyException, InterruptedException {
        Path file;
        try {
            file = inside(root, path);
        } catch (ProxyException refused) {
            return unreachable;
        }
        return snapshot(file);
    }

    /** The SHA-256 of a file, following links. */
    public static String hash(Path file) throws ProxyException, InterruptedException {
        try {
            return hash(file, Files.size(file));
        } catch (IOException error) {
            throw cannot("read", file, error);
        }
    }

    /** Of the first {@code size} bytes. */
    static String hash(Path file, long size) throws IOException, InterruptedException {
        MessageDigest digest = sha256();
        try (InputStream contents = Files.newInputStream(file)) {
            for (long left = size; left > 0; left -= PART_BYTES) {
                checkCancelled();
                digest.update(contents.readNBytes((int) Math.min(left, PART_BYTES)));
            }
        }
        return hex(digest);
    }

    static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    static String hex(MessageDigest digest) {
        return HexFormat.of().formatHex(digest.digest());
    }

    static void checkCancelled() throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
    }

    static ProxyException cannot(String action, Path path, IOException error) {
        String cause = error instanceof FileSystemException named ? named.getReason() : error.getMessage();
        if (error instanceof AccessDeniedException) {
            cause = "permission denied";
        } else if (error instanceof NoSuchFileException) {
            cause = "there is no such file";
        }
        cause = Objects.toString(cause, "another file or folder is in the way");
        boolean isFull = cause.matches("(?i).*(quota|space).*");
        return new ProxyException("cannot " + action + " " + path + ": " + cause,
                isFull ? "the disk or your quota is full: free some space, then try again" : null);
    }
}

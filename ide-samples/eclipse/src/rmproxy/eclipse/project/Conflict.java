package rmproxy.eclipse.project;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.Map;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Plan.Disputed;
import rmproxy.eclipse.project.Plan.RemoteFile;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/**
 * A file that differs here and on the cluster, and the two ways to settle it. {@code job} is null if a sync found it.
 * A file that changed only on the cluster is one too, though it does not block a sync.
 */
record Conflict(Conflicts.Scope scope, Project project, ClusterJob job, Plan plan, Disputed file, boolean isBlocking) {
    /** Of a larger file, the compare editor gets only a description. */
    private static final int LARGEST_COMPARED_BYTES = 8 << 20;

    /** One side, for the compare editor. */
    record Content(byte[] bytes, boolean isReal) {
        Content(String description) {
            this(("(" + description + ")\n").getBytes(StandardCharsets.UTF_8), false);
        }
    }

    String path() {
        return file.path;
    }

    /** The other side, for a person. */
    String place() {
        return (job == null ? "" : "job " + job.label() + " on ") + scope.connection().endpoint().place();
    }

    Content mine() throws ProxyException {
        Path local = LocalFiles.inside(project.root(), file.path);
        if (!Files.isRegularFile(local, LinkOption.NOFOLLOW_LINKS)) {
            return new Content(Files.exists(local, LinkOption.NOFOLLOW_LINKS) ? "a folder or a link" : "deleted");
        }
        try (InputStream contents = Files.newInputStream(local)) {
            long size = Files.size(local);
            return size > LARGEST_COMPARED_BYTES ? tooLarge(size) : new Content(contents.readAllBytes(), true);
        } catch (IOException error) {
            throw LocalFiles.cannot("read", local, error);
        }
    }

    Content theirs() throws ProxyException, InterruptedException {
        if (!isRemoteFile()) {
            return new Content(file.remote == null ? "deleted" : "a " + file.remote.kind);
        }
        long size = stat(false).size;
        if (size > LARGEST_COMPARED_BYTES) {
            return tooLarge(size);
        }
        var bytes = new ByteArrayOutputStream();
        try {
            new Download(scope.connection().session(), plan.source(file.remote)).copy(0, size, bytes);
        } catch (IOException impossible) {
            throw new IllegalStateException(impossible);
        }
        return new Content(bytes.toByteArray(), true);
    }

    /** The cluster's version goes with the next sync that has no conflict, unless it has changed again by then. */
    void keepMine() throws ProxyException, InterruptedException {
        Connection connection = scope.connection();
        connection.session().require("overrule", "settling a conflict");
        if (job == null) {
            Conflicts.overrule(this);
        } else {
            // The job's version counts as fetched, and the local one as a later edit.
            connection.insist("fetch.record", Json.object("project", project.identity(), "hashes",
                    Map.of(file.path, stat(true).sha256), "job", plan.folder == null ? null : job.reference()));
        }
    }

    /** The local version is kept as a copy. */
    void takeTheirs(Report report) throws ProxyException, InterruptedException {
        Connection connection = scope.connection();
        connection.session().require("overrule", "settling a conflict");
        if (job != null) {
            Transfers.fetch(connection, project, job, Map.of(file.path, file.version), report);
            return;
        }
        Path local = LocalFiles.inside(project.root(), file.path);
        if (!isRemoteFile() || Files.isDirectory(local, LinkOption.NOFOLLOW_LINKS)) {
            throw new ProxyException(file.path + " is a folder or a link on one side, and only a file can be taken",
                    "rename yours or the cluster's, and sync again");
        }
        var copies = new Copies(project.root());
        String hash = new Download(connection.session(), plan.source(file.remote)).to(local, file.remote, sha256 -> {
            if (Files.exists(local, LinkOption.NOFOLLOW_LINKS)) {
                copies.keep(file.path);
            }
            return true;
        });
        report.say("took " + file.path + " from " + place());
        copies.mention(report);
        Transfers.refresh(project);
        connection.insist("fetch.record",
                Json.object("project", project.identity(), "hashes", Map.of(file.path, hash), "copied", "get"));
    }

    private boolean isRemoteFile() {
        return file.remote != null && file.remote.kind.equals("file");
    }

    private RemoteFile stat(boolean withHash) throws ProxyException, InterruptedException {
        String source = file.remote == null ? plan.root + "/" + file.path : plan.source(file.remote);
        return Json.read(scope.connection().insist("fs.stat", Json.object("path", source, "sha256", withHash)),
                RemoteFile.class);
    }

    private static Content tooLarge(long size) {
        return new Content(size + " bytes, too many to compare");
    }
}

package rmproxy.eclipse.project;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.project.Listing.LocalFile;
import rmproxy.eclipse.project.LocalFiles.Snapshot;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** One sync, from the list of files to its end, across broken links. The daemon decides what moves. */
final class Sync {
    /** A file behind a link has moved with its folder, and must not pass for deleted. */
    private static final Snapshot BEHIND_LINK = new Snapshot("link:", Optional.empty());
    /** Syncs take turns, since the daemon keeps one draft of a path for a link. */
    private static final Map<Session, Lock> TURNS = Collections.synchronizedMap(new WeakHashMap<>());
    /** How long a sync that has failed waits to hear which copies were kept. */
    private static final int LAST_WORDS_SECONDS = 2;

    /** What each attempt did, also one that failed: it may have replaced files before that. */
    final List<Outcome> outcomes = new ArrayList<>();
    Listing listing;

    private final Connection connection;
    private final Project project;
    private final List<String> needed;
    private final Map<String, String> overruled;

    static final class Outcome {
        int sent;
        int deleted;
        List<String> replaced = List.of();
        String copies;
    }

    /** {@code overruled} has the versions on the cluster that the user gives up, by path. */
    Sync(Connection connection, Project project, List<String> needed, Map<String, String> overruled) {
        this.connection = connection;
        this.project = project;
        this.needed = needed;
        this.overruled = overruled;
    }

    /** Nothing is changed if {@code onlyLooks}, or if the plan has conflicts. */
    Plan run(boolean onlyLooks) throws ProxyException, InterruptedException {
        for (int attempts = 0;;) {
            Session session = connection.session();
            Lock turn = TURNS.computeIfAbsent(session, unseen -> new ReentrantLock());
            turn.lockInterruptibly();
            try {
                return attempt(session, onlyLooks);
            } catch (ProxyException error) {
                // If another sync or a job got in between, a new plan knows what that means.
                if (!error.isLinkLost() && !(error.is("file_changed") && ++attempts < LocalFiles.ATTEMPTS)) {
                    throw error;
                }
            } finally {
                turn.unlock();
            }
        }
    }

    private Plan attempt(Session session, boolean onlyLooks) throws ProxyException, InterruptedException {
        Plan plan = begin(session);
        boolean isAbandoned;
        try {
            refuseOverlap(plan.root);
            while (!plan.hash.isEmpty()) {
                plan = compare(session, plan);
            }
            isAbandoned = onlyLooks || !plan.conflicts.isEmpty();
            if (!isAbandoned) {
                new Upload(session, plan).send(project.root(), listing.files);
            }
            // Finishing deletes files.
            LocalFiles.checkCancelled();
        } catch (ProxyException | InterruptedException error) {
            abandon(session, plan.sync);
            throw error;
        }
        var params = Json.object("sync", plan.sync, "abandon", isAbandoned);
        outcomes.add(Json.read(session.call("sync.finish", params), Outcome.class));
        return plan;
    }

    private Plan begin(Session session) throws ProxyException, InterruptedException {
        long now = TimeUnit.MILLISECONDS.toMicros(System.currentTimeMillis());
        JsonObject identity = project.identity();
        listing = new Listing(project, needed);
        if (!session.has("file_times")) {
            listing.files.forEach(file -> file.modified = null);
        }
        List<List<LocalFile>> pages = session.has("bulk_transfer")
                ? Pages.of(listing.files, file -> file.path + Objects.toString(file.link, ""))
                : List.of(listing.files);
        // `sync.begin` fails if one of these did.
        pages.stream().skip(1).forEach(page -> session.start("sync.list", Json.object("files", page)));
        List<LocalFile> files = pages.isEmpty() ? List.of() : pages.get(0);
        Integer listed = pages.size() > 1 ? Integer.valueOf(listing.files.size() - files.size()) : null;
        var begun = session.start("sync.begin", Json.object("project", identity, "now", now, "files", files, "listed",
                listed, "empty_folders", listing.emptyFolders, "overrule", Plan.overrule(overruled)));
        try {
            return Json.read(Session.result(begun), Plan.class);
        } catch (InterruptedException cancelled) {
            // The daemon opens it all the same, and a link may have only a few.
            begun.thenAcceptAsync(late -> abandon(session, Json.read(late, Plan.class).sync));
            throw cancelled;
        } catch (ProxyException error) {
            throw error.is("limit_exceeded")
                    ? new ProxyException("the project has too many files to sync: " + listing.files.size(),
                            "leave out data and build folders with `exclude` or a .gitignore")
                    : error;
        }
    }

    private Plan compare(Session session, Plan plan) throws ProxyException, InterruptedException {
        var hashes = new JsonObject();
        for (String path : Pages.of(plan.hash, path -> path).get(0)) {
            hashes.addProperty(path, LocalFiles.snapshot(project.root(), path, BEHIND_LINK).hash());
        }
        return Json.read(session.call("sync.compare", Json.object("sync", plan.sync, "hashes", hashes)), Plan.class);
    }

    private void abandon(Session session, long sync) {
        // An unfinished file may be what fills the disk.
        if (session.has("bulk_transfer")) {
            session.start("fs.write_parts", Json.object("parts", List.of(), "discard", true));
        }
        CompletableFuture<Outcome> end = session.start("sync.finish", Json.object("sync", sync, "abandon", true))
                .thenApply(result -> Json.read(result, Outcome.class)).exceptionally(failure -> new Outcome());
        outcomes.add(end.completeOnTimeout(new Outcome(), LAST_WORDS_SECONDS, TimeUnit.SECONDS).join());
    }

    /** On one machine, each sync would copy the last one's copy. */
    private void refuseOverlap(String root) throws ProxyException {
        if (!connection.endpoint().isLocal()) {
            return;
        }
        Path remote = Path.of(root);
        Path existing = remote;
        while (!Files.exists(existing)) {
            existing = existing.getParent();
        }
        try {
            Path there = existing.toRealPath().resolve(existing.relativize(remote));
            Path here = project.root().toRealPath();
            if (there.startsWith(here) || here.startsWith(there)) {
                throw new ProxyException("`remote`: " + root + " overlaps the project's own folder",
                        "name another folder in " + ProjectFile.NAME);
            }
        } catch (IOException error) {
            throw LocalFiles.cannot("read", remote, error);
        }
    }
}

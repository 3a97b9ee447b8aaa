package rmproxy.eclipse.project;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.project.LocalFiles.Snapshot;
import rmproxy.eclipse.project.Plan.RemoteFile;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** One fetch of a job's outputs, across broken links. The daemon decides what moves. */
final class Fetch {
    /** The hash of each file that is in place, by its path. */
    final Map<String, String> arrived = new LinkedHashMap<>();
    /** Why files of the plan did not arrive. One that fails does not stop the others. */
    final List<ProxyException> failures = new ArrayList<>();
    final Copies copies;

    private final Connection connection;
    private final Project project;
    private final ClusterJob job;
    private final Map<String, String> overruled;
    /** The local files as the plan knows them. */
    private final Map<String, Snapshot> planned = new HashMap<>();
    private final TimeOrder times = new TimeOrder();

    /** {@code overruled} has the local versions that the user gives up, by path. */
    Fetch(Connection connection, Project project, ClusterJob job, Map<String, String> overruled) {
        this.connection = connection;
        this.project = project;
        this.job = job;
        this.overruled = overruled;
        copies = new Copies(project.root());
    }

    Plan run() throws ProxyException, InterruptedException {
        Plan plan = plan();
        var given = new HashSet<>(plan.overruled);
        try {
            for (RemoteFile file : plan.get.stream().sorted(Comparator.comparing(RemoteFile::modified)).toList()) {
                persist(plan.source(file), file, given.contains(file.path));
            }
        } finally {
            for (List<String> page : Pages.of(arrived.keySet(), path -> path)) {
                var hashes = new JsonObject();
                page.forEach(path -> hashes.addProperty(path, arrived.get(path)));
                connection.insist("fetch.record", Json.object("project", project.identity(), "hashes", hashes, "job",
                        plan.folder == null ? null : job.reference()));
            }
        }
        return plan;
    }

    private Plan plan() throws ProxyException, InterruptedException {
        var hashes = new JsonObject();
        while (true) {
            // A running job can make outputs faster than they are asked about.
            Boolean hashedOnly = hashes.size() > 0 && connection.session().has("overrule") ? Boolean.TRUE : null;
            Plan plan = Json.read(connection.insist("fetch.plan", job.params("project", project.identity(), "hashes",
                    hashes, "hashed_only", hashedOnly, "overrule", Plan.overrule(overruled))), Plan.class);
            if (plan.hash.isEmpty()) {
                return plan;
            }
            for (String path : plan.hash) {
                planned.put(path, LocalFiles.snapshot(project.root(), path, Snapshot.ABSENT));
                hashes.addProperty(path, planned.get(path).hash());
            }
        }
    }

    private void persist(String source, RemoteFile file, boolean needsCopy)
            throws ProxyException, InterruptedException {
        while (true) {
            Session session = connection.session();
            try {
                Path target = LocalFiles.inside(project.root(), file.path);
                arrived.put(file.path, new Download(session, source).to(target, file, sha256 -> {
                    boolean isReplaced = needsReplacing(file.path, sha256);
                    if (isReplaced && needsCopy) {
                        copies.keep(file.path);
                    }
                    return isReplaced;
                }));
                times.stamp(target, file.modified());
                return;
            } catch (ProxyException error) {
                if (!error.isLinkLost()) {
                    failures.add(error);
                    return;
                }
            }
        }
    }

    /** Fails unless the local file is the one of the plan. False if another client has just brought the very same. */
    private boolean needsReplacing(String path, String sha256) throws ProxyException, InterruptedException {
        Path file = LocalFiles.inside(project.root(), path);
        LocalFiles.refuseLink(file);
        try {
            if (LocalFiles.look(file).equals(planned.getOrDefault(path, Snapshot.ABSENT).stat())) {
                return true;
            }
        } catch (IOException error) {
            throw LocalFiles.cannot("read", file, error);
        }
        if (sha256.equals(LocalFiles.snapshot(file).hash())) {
            return false;
        }
        throw new ProxyException(path + " changed here while it was fetched", null);
    }
}

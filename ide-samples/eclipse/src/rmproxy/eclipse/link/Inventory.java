package rmproxy.eclipse.link;

import com.google.gson.JsonElement;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import rmproxy.eclipse.protocol.Cluster;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;

/** The clusters and jobs of one connection, kept up to date from its events. */
final class Inventory {
    private static final int FINISHED_JOBS_FETCHED = 200;

    final JobTable jobs = new JobTable();
    /** The names in jobs that have caused the clusters to be listed again. */
    private final Set<String> lookedFor = ConcurrentHashMap.newKeySet();
    private volatile List<Cluster> clusters = List.of();

    /** The subscription to events, with the names of the clusters that the daemon polls for it. */
    private record Feed(Session session, long subscription, List<String> clusters) {
    }

    private volatile Feed feed;

    List<Cluster> clusters() {
        return clusters;
    }

    Optional<Cluster> cluster(String name) {
        return clusters.stream().filter(it -> name.isEmpty() ? it.isDefault : it.name.equals(name)).findFirst();
    }

    void clear() {
        clusters = List.of();
        jobs.clear();
    }

    void catchUp(Session link) throws ProxyException, InterruptedException {
        lookedFor.clear();
        listClusters(link);
        // The snapshot leaves out what ended long ago, as during a night with Eclipse closed.
        JsonElement finished = link.call("job.list", Json.object("final", true, "limit", FINISHED_JOBS_FETCHED));
        Json.list(finished, "jobs", ClusterJob[].class).forEach(jobs::put);
    }

    /** A subscription covers the clusters that there were at its start, so a new one needs another. */
    synchronized void listClusters(Session link) throws ProxyException, InterruptedException {
        clusters = Json.list(link.call("cluster.list", Json.object()), "clusters", Cluster[].class);
        List<String> names = clusters.stream().map(cluster -> cluster.name).toList();
        Feed old = feed;
        if (old == null || old.session != link || !old.clusters.containsAll(names)) {
            feed = new Feed(link, link.subscribe("events", Json.object(), event -> take(link, event)), names);
            if (old != null && old.session == link) {
                link.unsubscribe("events", old.subscription);
            }
        }
        Connections.changed();
    }

    private void take(Session link, Item event) {
        switch (event.type) {
            case "snapshot" -> {
                jobs.replaceUnfinished(event.jobs);
                event.health.entrySet().forEach(entry -> takeHealth(entry.getKey(), entry.getValue()));
            }
            case "job" -> {
                jobs.put(event.job);
                if (cluster(event.job.cluster).isEmpty() && lookedFor.add(event.job.cluster)) {
                    // If it fails, the next link lists them.
                    Background.quiet("Listing clusters", () -> listClusters(link), failure -> {
                    }).schedule();
                }
            }
            case "withdrawn" -> jobs.remove(event.key);
            case "health" -> takeHealth(event.cluster, event.health);
            default -> {
                return;
            }
        }
        Connections.changed();
    }

    private void takeHealth(String name, JsonElement health) {
        cluster(name).ifPresent(cluster -> cluster.health = Json.read(health, Cluster.Health.class));
    }
}

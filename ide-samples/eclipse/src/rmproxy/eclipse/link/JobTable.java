package rmproxy.eclipse.link;

import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import rmproxy.eclipse.protocol.ClusterJob;

/** The jobs of one connection, as last pushed. */
public final class JobTable {
    private static final int FINISHED_KEPT = 1000;

    private final Map<String, ClusterJob> jobs = new HashMap<>();
    /** The identities of finished jobs, in the order in which they became known. */
    private final Set<String> finished = new LinkedHashSet<>();

    JobTable() {
    }

    public synchronized List<ClusterJob> all() {
        return List.copyOf(jobs.values());
    }

    /**
     * As {@link #all}, with each job once. Every profile of a scheduler lists the jobs that were submitted without
     * proxyctl, and the copy of {@code preferredCluster} is kept.
     */
    public List<ClusterJob> distinct(String preferredCluster) {
        var kept = new HashMap<Object, ClusterJob>();
        for (ClusterJob job : all()) {
            kept.merge(job.key != null ? job.key : Arrays.asList(job.id, job.name, job.submittedAt), job,
                    (one, other) -> other.cluster.equals(preferredCluster) ? other : one);
        }
        return List.copyOf(kept.values());
    }

    synchronized void put(ClusterJob job) {
        jobs.put(job.identity(), job);
        if (!job.isFinal) {
            finished.remove(job.identity());
        } else if (finished.add(job.identity()) && finished.size() > FINISHED_KEPT) {
            remove(finished.iterator().next());
        }
    }

    synchronized void remove(String identity) {
        jobs.remove(identity);
        finished.remove(identity);
    }

    synchronized void replaceUnfinished(List<ClusterJob> snapshot) {
        jobs.values().removeIf(job -> !job.isFinal);
        snapshot.forEach(this::put);
    }

    synchronized void clear() {
        jobs.clear();
        finished.clear();
    }
}

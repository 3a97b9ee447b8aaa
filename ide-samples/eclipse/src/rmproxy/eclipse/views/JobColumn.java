package rmproxy.eclipse.views;

import java.time.Duration;
import java.util.Comparator;
import java.util.Objects;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.eclipse.core.runtime.jobs.Job;
import rmproxy.eclipse.protocol.Cluster;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.ui.Ui;

/** The columns of the Jobs view: what each shows, and how it sorts. */
enum JobColumn {
    JOB("Job", 8, ClusterJob::label, Comparator.comparing(job -> padded(job.label()))),
    NAME("Name", 10, job -> job.name, null),
    STATE("State", 10, ClusterJob::shownState, null),
    DETAIL("Detail", 22, ClusterJob::detail, null),
    CLUSTER("Cluster", 7, job -> job.cluster, null),
    QUEUE("Queue", 7, job -> job.queue, null),
    NODES("Nodes", 8, job -> job.nodeList != null ? job.nodeList : job.nodes,
            Comparator.comparing(job -> Objects.requireNonNullElse(job.nodes, 0))),
    SUBMITTED("Submitted", 10, job -> Ui.time(job.submittedAt),
            // A scheduler gives whole seconds for the jobs that were submitted without proxyctl.
            Comparator.comparing(job -> job.submitted().getEpochSecond())),
    ELAPSED("Elapsed", 7, job -> job.elapsed().map(Ui::clock).orElse(null),
            Comparator.comparing(job -> job.elapsed().orElse(Duration.ZERO)));

    private static final Pattern NUMBER = Pattern.compile("\\d+");
    private static final int NUMBER_WIDTH = 20;

    final String title;
    final int weight;
    private final Function<ClusterJob, Object> value;
    /** Null for the order of the texts. */
    private final Comparator<ClusterJob> order;

    JobColumn(String title, int weight, Function<ClusterJob, Object> value, Comparator<ClusterJob> order) {
        this.title = title;
        this.weight = weight;
        this.value = value;
        this.order = order;
    }

    String text(ClusterJob job) {
        return Objects.toString(value.apply(job), "");
    }

    Comparator<ClusterJob> order() {
        return order != null ? order : Comparator.comparing(this::text, String.CASE_INSENSITIVE_ORDER);
    }

    /** So that 9 sorts before 10, and 7[2] before 7[10]. */
    private static String padded(String id) {
        return NUMBER.matcher(id)
                .replaceAll(digits -> "0".repeat(Math.max(NUMBER_WIDTH - digits.group().length(), 0)) + digits.group());
    }
}

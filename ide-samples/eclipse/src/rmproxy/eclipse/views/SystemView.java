package rmproxy.eclipse.views;

import com.google.gson.JsonObject;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.SashForm;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Composite;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.dialog.ProfileDialog;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.Node;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.protocol.Queue;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Columns;
import rmproxy.eclipse.ui.Ui;

/** A cluster's nodes and queues. They are not pushed, so it asks, and only while it can be seen. */
public final class SystemView extends ConnectionView {
    static final String ID = "rmproxy.eclipse.system";

    private static final int TICK_MILLIS = 1000;
    /** Each refresh runs scheduler commands. */
    private static final Duration AFTER_OWN_JOBS_CHANGED = Duration.ofSeconds(5);
    private static final Duration OTHERWISE = Duration.ofSeconds(60);

    private Combo clusters;
    private NodeMap map;
    private Columns<Queue> queues;

    private Connection connection;
    private String cluster = "";
    private Job fetching;
    private Instant fetched = Instant.EPOCH;
    private Set<String> running = Set.of();
    private int earlyFetches;
    private boolean wanted;
    private String error;

    @Override
    void createChoosers(Composite line) {
        clusters = Ui.combo(line, SWT.READ_ONLY);
        clusters.setToolTipText("Cluster");
        clusters.addListener(SWT.Selection, event -> update());
    }

    @Override
    void createBody(Composite parent) {
        var halves = new SashForm(parent, SWT.VERTICAL);
        GridDataFactory.fillDefaults().grab(true, true).applyTo(halves);
        map = new NodeMap(halves);
        queues = new Columns<>(halves, SWT.NONE, Queue.class);
        queues.add("Queue", 13, queue -> queue.name + (queue.isDefault ? " (default)" : ""));
        queues.add("State", 7, queue -> queue.available ? "open" : "closed");
        queues.add("Idle nodes", 10, queue -> share(queue.nodesIdle, queue.nodes));
        queues.add("Idle CPUs", 10, queue -> share(queue.cpusIdle, queue.cpus));
        queues.add("Time limit", 10,
                queue -> queue.maxTimeSeconds == null ? null : Ui.clock(Duration.ofSeconds(queue.maxTimeSeconds)));
        halves.setWeights(3, 2);
        getViewSite().getActionBars().getToolBarManager().add(action("Refresh Nodes", Plugin.icon("refresh"), () -> {
            Connections.current().ifPresent(Connection::connect);
            wanted = true;
        }));
        getViewSite().getActionBars().getToolBarManager().add(action("Edit Profile…", Plugin.icon("script"),
                () -> Connections.current().ifPresent(current -> ProfileDialog.edit(current, cluster))));
        Ui.every(parent, TICK_MILLIS, this::fetchIfDue);
    }

    private static String share(Integer part, Integer whole) {
        return whole == null ? null : Objects.toString(part, "?") + " of " + whole;
    }

    @Override
    void refresh() {
        Optional<Connection> current = Connections.current();
        Ui.offer(clusters, current.stream().flatMap(it -> it.clusters().stream()).map(it -> it.name).toList());
        if (clusters.getText().isEmpty()) {
            current.flatMap(it -> it.cluster("")).ifPresent(usual -> clusters.setText(usual.name));
        }
        if (current.orElse(null) != connection || !clusters.getText().equals(cluster)) {
            connection = current.orElse(null);
            cluster = clusters.getText();
            Optional.ofNullable(fetching).ifPresent(Job::cancel);
            fetching = null;
            wanted = true;
            error = null;
            map.show(List.of(), Map.of());
            queues.viewer().setInput(List.of());
        }
    }

    private void fetchIfDue() {
        if (fetching != null || cluster.isEmpty() || !clusters.isVisible()
                || connection.state() != Connection.State.CONNECTED) {
            return;
        }
        Map<String, String> names = connection.jobs().all().stream()
                .filter(job -> job.cluster.equals(cluster) && job.startedAt != null && !job.isFinal)
                .collect(Collectors.toMap(ClusterJob::reference, job -> job.label() + " " + job.name));
        if (!names.keySet().equals(running)) {
            running = names.keySet();
            // A job reports its end before the scheduler frees its nodes.
            earlyFetches = 2;
        }
        if (wanted || Instant.now().isAfter(fetched.plus(earlyFetches > 0 ? AFTER_OWN_JOBS_CHANGED : OTHERWISE))) {
            wanted = false;
            earlyFetches = Math.max(earlyFetches - 1, 0);
            fetch(connection, names);
        }
    }

    private void fetch(Connection from, Map<String, String> jobNames) {
        JsonObject params = Json.object("cluster", cluster);
        fetching = Background.quiet("Listing nodes and queues", () -> {
            // A cluster may list one and not the other.
            var failures = new ArrayList<String>();
            List<Node> nodes = list(from, "nodes", params, Node[].class, failures);
            List<Queue> listed = list(from, "queues", params, Queue[].class, failures);
            Job self = Job.getJobManager().currentJob();
            Ui.later(clusters, () -> {
                if (fetching == self) {
                    fetching = null;
                    fetched = Instant.now();
                    error = failures.isEmpty() ? null : failures.get(0);
                    map.show(nodes, jobNames);
                    queues.viewer().setInput(listed);
                    update();
                }
            });
        }, Plugin::log);
        fetching.schedule();
    }

    private static <T> List<T> list(Connection from, String what, JsonObject params, Class<T[]> type,
            List<String> failures) throws InterruptedException {
        try {
            return Json.list(from.insist("cluster." + what, params), what, type);
        } catch (ProxyException failure) {
            failures.add(failure.advice());
            return List.of();
        }
    }

    @Override
    Optional<String> trouble(Connection current) {
        return Optional.ofNullable(error);
    }

    @Override
    public void setFocus() {
        queues.viewer().getControl().setFocus();
    }
}

package rmproxy.eclipse.dialog;

import com.google.gson.JsonElement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchConfigurationWorkingCopy;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.jface.resource.JFaceResources;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Label;
import org.eclipse.swt.widgets.Text;
import rmproxy.eclipse.launch.Setting;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.preferences.ConnectionsPage;
import rmproxy.eclipse.protocol.Cluster;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.Queue;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.RemedyButton;
import rmproxy.eclipse.ui.Ui;

/** Where the job runs and what it needs. Every choice on offer comes from the cluster. */
final class ResourcesTab extends FormTab {
    private static final List<Setting> BLUEGENE =
            List.of(Setting.MODE, Setting.MAPPING, Setting.CONN_TYPE, Setting.GEOMETRY);

    private String connectionName = "";
    /** The one of that name, which may be renamed while the dialog is open. */
    private Connection chosen;
    private Combo connections;
    private Label status;
    private RemedyButton remedy;
    private Label queueFacts;
    private Composite blueGene;
    private Text launchLine;

    /** The connection's state and the cluster that the queues are of. */
    private List<Object> queuesOf = List.of();
    private List<Queue> queues = List.of();
    private String queuesError = "";

    ResourcesTab(Draft draft) {
        super(draft, "Resources", "system");
    }

    @Override
    void createFields(Composite page) {
        createTarget(group(page, "Target", 4));

        // Before the resources, where a small dialog shows it without scrolling.
        blueGene = group(page, "BlueGene", 4);
        combo(blueGene, "Mode:", Setting.MODE);
        combo(blueGene, "Connection type:", Setting.CONN_TYPE);
        combo(blueGene, "Mapping:", Setting.MAPPING);
        text(blueGene, "Geometry:", Setting.GEOMETRY, "midplanes, such as 1x2x2");

        Composite resources = group(page, "Resources", 4);
        combo(resources, "Queue:", Setting.QUEUE);
        queueFacts = Ui.wide(Ui.label(resources, ""), 2);
        text(resources, "Nodes:", Setting.NODES, "");
        text(resources, "Time limit:", Setting.TIME, "such as 1h30m");
        text(resources, "Tasks:", Setting.TASKS, "");
        text(resources, "Memory per node:", Setting.MEMORY, "such as 4G");
        text(resources, "Tasks per node:", Setting.TASKS_PER_NODE, "");
        text(resources, "GPUs per node:", Setting.GPUS_PER_NODE, "");
        text(resources, "CPUs per task:", Setting.CPUS_PER_TASK, "");
        text(resources, "Account:", Setting.ACCOUNT, "");
        combo(resources, "Launcher:", Setting.LAUNCHER);
        combo(resources, "Interconnect:", Setting.INTERCONNECT);
        text(resources, "Scheduler options:", Setting.SCHEDULER_ARGS, "");
        combo(resources, "Allocation:", Setting.IN).setToolTipText("Run on nodes that you keep, without queueing");

        launchLine = new Text(group(page, "Launch command", 1), SWT.READ_ONLY | SWT.WRAP | SWT.V_SCROLL);
        launchLine.setFont(JFaceResources.getTextFont());
        GridDataFactory.fillDefaults().grab(true, false).hint(100, 2 * launchLine.getLineHeight()).applyTo(launchLine);

        draft.addListener(() -> {
            if (!page.isDisposed()) {
                updateLaunchConfigurationDialog();
            }
        });
        Ui.onChange(page, this::edited);
    }

    private void createTarget(Composite target) {
        label(target, "Connection:");
        connections = Ui.wide(Ui.combo(target, SWT.READ_ONLY), 1);
        connections.addListener(SWT.Selection, event -> {
            choose(connections.getText());
            setValue(Setting.CLUSTER, "");
            edited();
        });
        combo(target, "Cluster:", Setting.CLUSTER).addListener(SWT.Selection, event -> {
            if (cluster().filter(it -> it.can().bluegeneChoices == null).isPresent()) {
                BLUEGENE.forEach(setting -> setValue(setting, ""));
            }
        });
        var row = new Composite(target, SWT.NONE);
        GridLayoutFactory.fillDefaults().numColumns(3).applyTo(Ui.wide(row, 4));
        status = Ui.wide(new Label(row, SWT.WRAP), 1);
        remedy = new RemedyButton(row);
        Ui.button(row, SWT.PUSH, "Connections…", () -> ConnectionsPage.open(getShell()));
    }

    @Override
    boolean answersFor(Setting setting) {
        return setting == Setting.CONNECTION || super.answersFor(setting);
    }

    private void choose(String name) {
        connectionName = name;
        chosen = connection().orElse(null);
    }

    Optional<Connection> connection() {
        return Connections.named(connectionName);
    }

    private Optional<Cluster> cluster() {
        return connection().flatMap(connection -> connection.cluster(value(Setting.CLUSTER).strip()));
    }

    @Override
    void refresh() {
        if (chosen != null && Connections.all().contains(chosen)) {
            connectionName = chosen.endpoint().name();
        } else {
            choose(connectionName.isEmpty()
                    ? Connections.current().map(current -> current.endpoint().name()).orElse("")
                    : connectionName);
        }
        connection().ifPresent(Connection::connectIfUnused);
        showTarget();
        fetchQueues();
        showChoices(cluster().map(Cluster::can).orElseGet(Cluster.Capabilities::new));
        String line = Ui.commandLine(draft.preview().launchCommand);
        if (!line.equals(launchLine.getText())) {
            launchLine.setText(line);
        }
        arrange();
    }

    private void showTarget() {
        Ui.offer(connections, Connections.all().stream().map(each -> each.endpoint().name()).toList());
        if (connection().isEmpty()) {
            connections.deselectAll();
        } else if (!connections.getText().equals(connectionName)) {
            connections.setText(connectionName);
        }
        offer(Setting.CLUSTER, connection().stream().flatMap(it -> it.clusters().stream()).map(it -> it.name).toList());
        Connection.State state = connection().map(Connection::state).orElse(Connection.State.UNUSED);
        String text = connection().map(Connection::status).orElse("Add a connection to a cluster, and choose it.");
        if (state == Connection.State.CONNECTED) {
            text += cluster().map(it -> ": " + it.trouble().orElse(it.name + " (" + it.description() + ")")).orElse("");
        }
        status.setText(Ui.literal(text));
        remedy.show(connection());
    }

    private void showChoices(Cluster.Capabilities can) {
        offer(Setting.QUEUE, queues.stream().map(it -> it.name).toList());
        String queue = value(Setting.QUEUE).strip();
        queueFacts.setText(
                Ui.literal(queues.stream().filter(it -> queue.isEmpty() ? it.isDefault : it.name.equals(queue))
                        .findFirst().map(ResourcesTab::facts).orElse(queuesError)));
        offer(Setting.IN, connection().stream().flatMap(it -> it.jobs().all().stream())
                .filter(job -> job.holds != null && !job.isFinal).map(ClusterJob::label).sorted().toList());
        offer(Setting.LAUNCHER, can.launchers);
        offer(Setting.INTERCONNECT, can.interconnects.isEmpty()
                ? List.of()
                : Stream.concat(Stream.of("any"), can.interconnects.stream()).toList());

        var choices = Objects.requireNonNullElseGet(can.bluegeneChoices, Cluster.BlueGeneChoices::new);
        offer(Setting.MODE, choices.modes);
        offer(Setting.MAPPING, choices.mappings);
        offer(Setting.CONN_TYPE, choices.connTypes);
        // What has a value stays within reach, so that it can be cleared.
        Ui.show(blueGene, can.bluegeneChoices != null || BLUEGENE.stream().anyMatch(it -> !value(it).isEmpty()));
        fields().forEach((setting, control) -> control
                .setEnabled(!can.unsupportedFields.contains(setting.field()) || !value(setting).isEmpty()));
    }

    private void offer(Setting setting, List<String> choices) {
        Ui.offer((Combo) fields().get(setting), choices);
    }

    private static String facts(Queue queue) {
        var facts = new ArrayList<String>();
        if (!queue.available) {
            facts.add("closed");
        }
        if (queue.nodes != null && queue.nodesIdle != null) {
            facts.add(queue.nodesIdle + " of " + queue.nodes + " nodes idle");
        }
        if (queue.maxTimeSeconds != null) {
            facts.add("up to " + Ui.clock(Duration.ofSeconds(queue.maxTimeSeconds)));
        }
        return queue.name + (facts.isEmpty() ? "" : ": " + String.join(", ", facts));
    }

    private void fetchQueues() {
        Connection connection = connection().filter(it -> it.state() == Connection.State.CONNECTED).orElse(null);
        String cluster = cluster().map(it -> it.name).orElse(null);
        List<Object> source = Arrays.asList(connection, cluster);
        if (source.equals(queuesOf)) {
            return;
        }
        queuesOf = source;
        queues = List.of();
        queuesError = "";
        if (connection != null && cluster != null) {
            Background.quiet("Listing queues", () -> {
                connection.refreshClusters();
                JsonElement listed = connection.insist("cluster.queues", Json.object("cluster", cluster));
                takeQueues(source, Json.list(listed, "queues", Queue[].class), "");
            }, error -> takeQueues(source, List.of(), error.getMessage().lines().findFirst().orElse(""))).schedule();
        }
    }

    private void takeQueues(List<Object> source, List<Queue> listed, String error) {
        Ui.later(getControl(), () -> {
            if (source == queuesOf) {
                queues = listed;
                queuesError = error;
                quietly(this::refresh);
            }
        });
    }

    @Override
    void fill(ILaunchConfiguration configuration) {
        choose(Setting.CONNECTION.of(configuration));
    }

    @Override
    public void setDefaults(ILaunchConfigurationWorkingCopy configuration) {
        Connections.current().ifPresent(current -> Setting.CONNECTION.set(configuration, current.endpoint().name()));
    }

    @Override
    public void performApply(ILaunchConfigurationWorkingCopy configuration) {
        super.performApply(configuration);
        Setting.CONNECTION.set(configuration, connectionName);
    }
}

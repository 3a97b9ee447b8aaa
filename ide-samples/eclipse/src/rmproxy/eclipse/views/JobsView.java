package rmproxy.eclipse.views;

import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.jface.action.Action;
import org.eclipse.jface.action.IToolBarManager;
import org.eclipse.jface.action.MenuManager;
import org.eclipse.jface.action.Separator;
import org.eclipse.jface.resource.JFaceResources;
import org.eclipse.jface.resource.LocalResourceManager;
import org.eclipse.jface.resource.ResourceManager;
import org.eclipse.jface.viewers.IElementComparer;
import org.eclipse.jface.viewers.StructuredSelection;
import org.eclipse.jface.viewers.TableViewer;
import org.eclipse.swt.SWT;
import org.eclipse.swt.graphics.Image;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.console.JobProcess;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.ui.Columns;
import rmproxy.eclipse.ui.Ui;

/** The user's jobs, as the daemon pushes them. */
public final class JobsView extends ConnectionView {
    private static final DateTimeFormatter TIME =
            DateTimeFormatter.ofPattern("MMM d HH:mm").withZone(ZoneId.systemDefault());

    private final List<Runnable> enablers = new ArrayList<>();
    private Columns<ClusterJob> table;
    private ResourceManager images;
    /** The connection that the rows are of, which an action must use even if the current one has just changed. */
    private Connection shown;
    private List<ClusterJob> jobs = List.of();

    @Override
    void createBody(Composite parent) {
        images = new LocalResourceManager(JFaceResources.getResources(), parent);
        table = new Columns<>(parent, SWT.MULTI, ClusterJob.class);
        table.add("Job", 5, ClusterJob::label);
        table.add("Name", 10, job -> job.name);
        table.add("State", 10, ClusterJob::shownState, job -> (Image) images.get(Plugin.icon(icon(job))));
        table.add("Detail", 25, ClusterJob::detail);
        table.add("Cluster", 7, job -> job.cluster);
        table.add("Queue", 7, job -> job.queue);
        table.add("Nodes", 8, job -> job.nodeList != null ? job.nodeList : job.nodes);
        table.add("Submitted", 10, job -> job.submittedAt == null ? null : TIME.format(job.submitted()));
        table.add("Elapsed", 7, job -> job.elapsed().map(Ui::clock).orElse(null));
        TableViewer viewer = table.viewer();
        viewer.setComparer(new SameJob());
        viewer.addSelectionChangedListener(event -> enablers.forEach(Runnable::run));
        viewer.addDoubleClickListener(event -> table.selection().forEach(this::showOutput));
        createActions();
        Ui.every(parent, 1000, () -> {
            if (viewer.getControl().isVisible()) {
                viewer.update(jobs.stream().filter(job -> job.state.equals("running")).toArray(), null);
            }
        });
    }

    private static String icon(ClusterJob job) {
        return switch (job.state) {
            case "running", "completed" -> job.state;
            case "cancelled" -> "stopped";
            default -> job.isFinal ? "failed" : "waiting";
        };
    }

    private void createActions() {
        var menu = new MenuManager();
        IToolBarManager bar = getViewSite().getActionBars().getToolBarManager();
        for (List<JobCommand> group : JobCommands.groups()) {
            for (JobCommand command : group) {
                Action action = action(command.label(), command.icon() == null ? null : Plugin.icon(command.icon()),
                        () -> {
                            shown.connect();
                            command.work().accept(shown, table.selection());
                        });
                enablers.add(() -> action
                        .setEnabled(!table.selection().isEmpty() && command.suits().test(shown, table.selection())));
                menu.add(action);
                if (command.icon() != null) {
                    bar.add(action);
                }
            }
            menu.add(new Separator());
        }
        Control control = table.viewer().getControl();
        control.setMenu(menu.createContextMenu(control));
    }

    private void showOutput(ClusterJob job) {
        shown.connect();
        JobProcess.attach(shown, job);
    }

    @Override
    void refresh() {
        Connection current = Connections.current().orElse(null);
        if (current != shown) {
            table.viewer().setSelection(StructuredSelection.EMPTY);
            shown = current;
        }
        jobs = Stream.ofNullable(shown).flatMap(connection -> connection.jobs().all().stream())
                .map(job -> Map.entry(job.submitted(), job))
                .sorted(Map.Entry.<Instant, ClusterJob>comparingByKey().reversed()).map(Map.Entry::getValue)
                .sorted(Comparator.comparing(job -> job.isFinal)).toList();
        table.viewer().setInput(jobs);
        enablers.forEach(Runnable::run);
    }

    @Override
    Optional<String> trouble(Connection connection) {
        return connection.clusters().stream().flatMap(cluster -> cluster.trouble().stream()).findFirst();
    }

    @Override
    public void setFocus() {
        table.viewer().getControl().setFocus();
    }

    /** Keeps a job selected while its state changes. */
    private static final class SameJob implements IElementComparer {
        @Override
        public boolean equals(Object one, Object other) {
            return identity(one).equals(identity(other));
        }

        @Override
        public int hashCode(Object element) {
            return identity(element).hashCode();
        }

        private static Object identity(Object element) {
            return element instanceof ClusterJob job ? job.identity() : element;
        }
    }
}

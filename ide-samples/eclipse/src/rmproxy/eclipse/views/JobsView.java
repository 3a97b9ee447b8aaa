package rmproxy.eclipse.views;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.jface.action.Action;
import org.eclipse.jface.action.IToolBarManager;
import org.eclipse.jface.action.MenuManager;
import org.eclipse.jface.action.Separator;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.TreeColumnLayout;
import org.eclipse.jface.resource.JFaceResources;
import org.eclipse.jface.resource.LocalResourceManager;
import org.eclipse.jface.resource.ResourceManager;
import org.eclipse.jface.viewers.ColumnLabelProvider;
import org.eclipse.jface.viewers.ColumnWeightData;
import org.eclipse.jface.viewers.StructuredSelection;
import org.eclipse.jface.viewers.TreeViewer;
import org.eclipse.jface.viewers.TreeViewerColumn;
import org.eclipse.swt.SWT;
import org.eclipse.swt.graphics.Image;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Text;
import org.eclipse.swt.widgets.Tree;
import org.eclipse.swt.widgets.TreeColumn;
import org.eclipse.swt.widgets.TreeItem;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.console.JobProcess;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** The user's jobs, as the daemon pushes them. */
public final class JobsView extends ConnectionView {
    private final List<Runnable> enablers = new ArrayList<>();
    private Text filter;
    private TreeViewer viewer;
    private JobRows rows;
    private ResourceManager images;
    /** The connection that the rows are of, which an action must use even if the current one has just changed. */
    private Connection shown;

    @Override
    void createChoosers(Composite line) {
        filter = new Text(line, SWT.SEARCH | SWT.ICON_SEARCH | SWT.ICON_CANCEL);
        filter.setMessage("Filter jobs");
        GridDataFactory.swtDefaults().hint(180, SWT.DEFAULT).applyTo(filter);
        filter.addModifyListener(event -> {
            rows.filter(filter.getText());
            refresh();
        });
    }

    @Override
    void createBody(Composite parent) {
        // A launch gets a console only once Eclipse's debug UI has been started, which any use of it does.
        DebugUITools.getPreferenceStore();
        images = new LocalResourceManager(JFaceResources.getResources(), parent);
        var holder = new Composite(parent, SWT.NONE);
        var layout = new TreeColumnLayout();
        holder.setLayout(layout);
        GridDataFactory.fillDefaults().grab(true, true).hint(300, 120).applyTo(holder);
        viewer = new TreeViewer(holder, SWT.MULTI | SWT.FULL_SELECTION);
        viewer.getTree().setHeaderVisible(true);
        for (JobColumn column : JobColumn.values()) {
            layout.setColumnData(createColumn(column), new ColumnWeightData(column.weight, 40));
        }
        rows = new JobRows(holder, this::refresh);
        viewer.setUseHashlookup(true);
        viewer.setComparer(rows);
        viewer.setContentProvider(rows);
        viewer.setInput(this);
        viewer.addSelectionChangedListener(event -> noticeSelection());
        viewer.addDoubleClickListener(event -> selection().forEach(job -> {
            shown.connect();
            JobProcess.attach(shown, job);
        }));
        createActions();
        Ui.every(parent, 1000, () -> {
            if (viewer.getControl().isVisible()) {
                viewer.update(running(viewer.getTree().getItems()).toArray(), null);
            }
        });
    }

    private static Stream<Object> running(TreeItem[] items) {
        return Stream.of(items).filter(item -> item.getData() instanceof ClusterJob job && job.state.equals("running"))
                .flatMap(item -> Stream.concat(Stream.of(item.getData()), running(item.getItems())));
    }

    private TreeColumn createColumn(JobColumn kind) {
        var column = new TreeViewerColumn(viewer, SWT.NONE);
        column.setLabelProvider(ColumnLabelProvider.createTextImageProvider(
                row -> row instanceof ClusterJob job
                        ? kind.text(job)
                        : kind == JobColumn.DETAIL ? ((JobRows.Note) row).text() : "",
                row -> kind == JobColumn.STATE && row instanceof ClusterJob job
                        ? (Image) images.get(Plugin.icon(icon(job)))
                        : null));
        column.getColumn().setText(kind.title);
        column.getColumn().addListener(SWT.Selection, event -> sortBy(kind, column.getColumn()));
        return column.getColumn();
    }

    /** The first click sorts upwards, the second downwards, and the third goes back to the newest first. */
    private void sortBy(JobColumn kind, TreeColumn column) {
        Tree tree = viewer.getTree();
        int direction =
                tree.getSortColumn() != column ? SWT.UP : tree.getSortDirection() == SWT.UP ? SWT.DOWN : SWT.NONE;
        tree.setSortColumn(direction == SWT.NONE ? null : column);
        tree.setSortDirection(direction);
        rows.sort(direction == SWT.NONE ? null : direction == SWT.UP ? kind.order() : kind.order().reversed());
        refresh();
    }

    private static String icon(ClusterJob job) {
        return switch (job.state) {
            case "running", "completed" -> job.state;
            case "cancelled" -> "stopped";
            default -> job.isFinal ? "failed" : "waiting";
        };
    }

    private List<ClusterJob> selection() {
        return Stream.of(viewer.getStructuredSelection().toArray()).filter(ClusterJob.class::isInstance)
                .map(ClusterJob.class::cast).toList();
    }

    private void createActions() {
        var menu = new MenuManager();
        IToolBarManager bar = getViewSite().getActionBars().getToolBarManager();
        for (List<JobCommand> group : JobCommands.groups()) {
            for (JobCommand command : group) {
                Action action = action(command.label(), command.icon() == null ? null : Plugin.icon(command.icon()),
                        () -> {
                            shown.connect();
                            command.work().accept(shown, selection());
                        });
                enablers.add(
                        () -> action.setEnabled(!selection().isEmpty() && command.suits().test(shown, selection())));
                menu.add(action);
                if (command.icon() != null) {
                    bar.add(action);
                }
            }
            menu.add(new Separator());
        }
        Control control = viewer.getControl();
        control.setMenu(menu.createContextMenu(control));
        bar.add(new Separator());
        bar.add(action("Refresh Jobs", Plugin.icon("refresh"), () -> Connections.current().ifPresent(JobsView::poll)));
    }

    /** What the poll finds arrives as events. */
    private static void poll(Connection connection) {
        connection.connect();
        Background.start("Refresh Jobs", () -> {
            connection.refreshClusters();
            connection.insist("job.list", Json.object("refresh", true, "limit", 1));
        });
    }

    private void noticeSelection() {
        enablers.forEach(Runnable::run);
        List<ClusterJob> jobs = selection();
        if (jobs.size() == 1 && getSite().getPage().findView(DetailsView.ID) instanceof DetailsView details) {
            details.show(shown, jobs.get(0));
        }
    }

    @Override
    void refresh() {
        Connection current = Connections.current().orElse(null);
        if (current != shown) {
            viewer.setSelection(StructuredSelection.EMPTY);
            shown = current;
            rows.show(current);
        }
        viewer.refresh();
        noticeSelection();
    }

    @Override
    Optional<String> trouble(Connection connection) {
        return connection.clusters().stream().flatMap(cluster -> cluster.trouble().stream()).findFirst();
    }

    @Override
    public void setFocus() {
        viewer.getControl().setFocus();
    }
}

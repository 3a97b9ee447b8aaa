package rmproxy.eclipse.debug;

import com.google.gson.JsonElement;
import java.time.LocalTime;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.eclipse.jface.action.Action;
import org.eclipse.jface.layout.TreeColumnLayout;
import org.eclipse.jface.text.BadLocationException;
import org.eclipse.jface.text.IDocument;
import org.eclipse.jface.viewers.ColumnLabelProvider;
import org.eclipse.jface.viewers.ColumnWeightData;
import org.eclipse.jface.viewers.ITreeContentProvider;
import org.eclipse.jface.viewers.TreeViewer;
import org.eclipse.jface.viewers.TreeViewerColumn;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.ui.IEditorInput;
import org.eclipse.ui.PartInitException;
import org.eclipse.ui.part.ViewPart;
import org.eclipse.ui.texteditor.ITextEditor;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.Stacks;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** The merged stacks of one job, as they were when it was last asked. A frame opens its file. */
public final class StacksView extends ViewPart {
    private static final String ID = "rmproxy.eclipse.stacks";
    private static final String TITLE = "Where Is It Stuck?";
    /** More stacks than these start folded. */
    private static final int MOST_UNFOLDED = 8;

    private final Action refresh = new Action("Look Again", Plugin.icon("refresh")) {
        @Override
        public void run() {
            look(connection, job);
        }
    };
    private TreeViewer viewer;
    private Connection connection;
    private ClusterJob job;
    /** Counts the looks, so that a late answer to an earlier one is dropped. */
    private int looks;

    public static void show(Connection connection, ClusterJob job) {
        Ui.showView(ID, StacksView.class).ifPresent(view -> view.look(connection, job));
    }

    @Override
    public void createPartControl(Composite parent) {
        var holder = new Composite(parent, SWT.NONE);
        holder.setLayout(new TreeColumnLayout());
        viewer = new TreeViewer(holder, SWT.FULL_SELECTION);
        viewer.getTree().setHeaderVisible(true);
        viewer.setContentProvider(new Rows());
        column("Ranks and calls", row -> row.name);
        column("Place", row -> row.place);
        column("Activity", row -> row.remark);
        viewer.addOpenListener(event -> {
            if (viewer.getStructuredSelection().getFirstElement() instanceof StackRow row && row.frame != null) {
                open(row.frame);
            }
        });
        refresh.setEnabled(false);
        getViewSite().getActionBars().getToolBarManager().add(refresh);
        setContentDescription("Choose " + TITLE + " on a running job in the Jobs view.");
    }

    private void column(String title, Function<StackRow, String> text) {
        var column = new TreeViewerColumn(viewer, SWT.NONE);
        column.getColumn().setText(title);
        column.setLabelProvider(ColumnLabelProvider.createTextProvider(row -> text.apply((StackRow) row)));
        ((TreeColumnLayout) viewer.getTree().getParent().getLayout()).setColumnData(column.getColumn(),
                new ColumnWeightData(1));
    }

    private void look(Connection through, ClusterJob wanted) {
        connection = through;
        job = wanted;
        int look = ++looks;
        String name = "Job " + wanted.label() + " (" + wanted.name + ")";
        display(look, name + ": reading the stacks…", List.of());
        refresh.setEnabled(true);
        through.connect();
        new Background(TITLE, () -> {
            through.session().require("stacks", "reading stacks");
            // A process can have only one tracer, so ranks under the debugger are asked through it.
            Optional<JobTarget> debugged = JobTarget.of(through, wanted).filter(JobTarget::hasThreads);
            JsonElement found = debugged.isPresent()
                    ? through.insist("debug.stacks", Json.object("session", debugged.get().adapter.name))
                    : through.insist("job.stacks", wanted.params());
            List<StackRow> rows = StackRow.of(Json.read(found, Stacks.class));
            String time = LocalTime.now().truncatedTo(ChronoUnit.SECONDS).toString();
            Ui.later(viewer.getTree(), () -> display(look, name + ", as of " + time, rows));
        }, failure -> {
            Ui.later(viewer.getTree(), () -> display(look, name + ": the stacks could not be read", List.of()));
            Ui.showError(TITLE, failure);
        }).schedule();
    }

    private void display(int look, String description, List<StackRow> rows) {
        if (look == looks) {
            setContentDescription(description);
            viewer.setAutoExpandLevel(rows.size() <= MOST_UNFOLDED ? 2 : 0);
            viewer.setInput(rows);
        }
    }

    private void open(Stacks.Frame frame) {
        Connection through = connection;
        Background.start("Open Source", () -> {
            IEditorInput input = SourceFiles.find(through, frame.file);
            Ui.later(viewer.getTree(), () -> reveal(input, frame.line));
        });
    }

    private void reveal(IEditorInput input, int line) {
        try {
            var editor =
                    getSite().getPage().openEditor(input, SourceFiles.editorId(input)).getAdapter(ITextEditor.class);
            if (editor != null) {
                IDocument text = editor.getDocumentProvider().getDocument(editor.getEditorInput());
                editor.selectAndReveal(text.getLineOffset(line - 1), 0);
            }
        } catch (PartInitException error) {
            Ui.showError("Open Source", error.getStatus());
        } catch (BadLocationException shortened) {
            // The file has changed since the build, and opens at its top.
        }
    }

    @Override
    public void setFocus() {
        viewer.getTree().setFocus();
    }

    private static final class Rows implements ITreeContentProvider {
        @Override
        public Object[] getElements(Object input) {
            return ((List<?>) input).toArray();
        }

        @Override
        public Object[] getChildren(Object row) {
            return ((StackRow) row).children.toArray();
        }

        @Override
        public boolean hasChildren(Object row) {
            return !((StackRow) row).children.isEmpty();
        }

        @Override
        public Object getParent(Object row) {
            return null;
        }
    }
}

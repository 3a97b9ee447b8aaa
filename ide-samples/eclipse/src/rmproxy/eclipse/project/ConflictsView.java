package rmproxy.eclipse.project;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.ui.IWorkbenchPage;
import org.eclipse.ui.IWorkbenchWindow;
import org.eclipse.ui.PartInitException;
import org.eclipse.ui.PlatformUI;
import org.eclipse.ui.part.ViewPart;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.project.Conflicts.Stopped;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Columns;
import rmproxy.eclipse.ui.Ui;

/** Lists the files that differ here and on the cluster, and settles those that are selected. */
public final class ConflictsView extends ViewPart {
    static final String KEEP_MINE = "Keep Mine";
    static final String TAKE_THEIRS = "Take the Cluster's";

    private static final String ID = "rmproxy.eclipse.conflicts";

    private Columns<Conflict> table;
    private List<Button> buttons;
    private Button again;

    /** Shows the conflicts as they are now. A view that it opens does not get the focus. */
    static void update(boolean opens) {
        IWorkbenchWindow[] windows = PlatformUI.getWorkbench().getWorkbenchWindows();
        for (IWorkbenchPage page : Stream.of(windows).flatMap(window -> Stream.of(window.getPages())).toList()) {
            if (page.findView(ID) instanceof ConflictsView view) {
                view.fill();
            }
            ConflictEditor.closeSettled(page);
        }
        IWorkbenchWindow active = PlatformUI.getWorkbench().getActiveWorkbenchWindow();
        try {
            if (opens) {
                (active == null ? windows[0] : active).getActivePage().showView(ID, null, IWorkbenchPage.VIEW_VISIBLE);
            }
        } catch (PartInitException error) {
            Plugin.log(error.getStatus());
        }
    }

    /** Unsaved edits are saved first: they are part of what is kept, or of the copy of what is replaced. */
    static void settle(List<Conflict> chosen, boolean keepsMine) {
        chosen.forEach(ConflictEditor::save);
        Background.start(keepsMine ? KEEP_MINE : TAKE_THEIRS, () -> {
            for (Project project : chosen.stream().map(Conflict::project).distinct().toList()) {
                Editors.save(project.containers());
            }
            Conflicts.settle(chosen, keepsMine);
        });
    }

    @Override
    public void createPartControl(Composite parent) {
        GridLayoutFactory.fillDefaults().spacing(0, 0).applyTo(parent);
        var bar = new Composite(parent, SWT.NONE);
        GridLayoutFactory.swtDefaults().numColumns(4).applyTo(bar);
        buttons = List.of(Ui.button(bar, SWT.PUSH, "Compare", this::compare),
                Ui.button(bar, SWT.PUSH, KEEP_MINE, () -> settle(table.selection(), true)),
                Ui.button(bar, SWT.PUSH, TAKE_THEIRS, () -> settle(table.selection(), false)));
        again = Ui.button(bar, SWT.CHECK, "", () -> Conflicts.want(again.getSelection()));
        table = new Columns<>(parent, SWT.MULTI, Conflict.class);
        table.add("File", 3, conflict -> conflict.project().name() + "/" + conflict.path());
        table.add("Reason", 4, conflict -> conflict.file().reason);
        table.add("Other side", 2, Conflict::place);
        table.viewer().addSelectionChangedListener(event -> enable());
        table.viewer().addDoubleClickListener(event -> compare());
        fill();
    }

    private void fill() {
        List<Conflict> open = Conflicts.open();
        table.viewer().setInput(open);
        setContentDescription(open.isEmpty() ? "No conflicts." : "");
        Optional<Stopped> stopped = Conflicts.stopped();
        Optional<String> name =
                stopped.map(it -> it.launch().getLaunchConfiguration()).map(ILaunchConfiguration::getName);
        again.setVisible(name.isPresent());
        again.setText(Ui.literal("Then launch " + name.orElse("")));
        again.setSelection(stopped.filter(Stopped::isWanted).isPresent());
        again.requestLayout();
        enable();
    }

    private void enable() {
        buttons.forEach(button -> button.setEnabled(!table.selection().isEmpty()));
    }

    private void compare() {
        table.selection().stream().findFirst().ifPresent(ConflictEditor::open);
    }

    @Override
    public void setFocus() {
        table.viewer().getControl().setFocus();
    }
}

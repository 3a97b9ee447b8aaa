package rmproxy.eclipse.preferences;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.jface.preference.PreferencePage;
import org.eclipse.jface.viewers.StructuredSelection;
import org.eclipse.jface.window.Window;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.ui.IWorkbench;
import org.eclipse.ui.IWorkbenchPreferencePage;
import org.eclipse.ui.dialogs.PreferencesUtil;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.link.Connections.Change;
import rmproxy.eclipse.link.Endpoint;
import rmproxy.eclipse.ui.Columns;
import rmproxy.eclipse.ui.Ui;

public final class ConnectionsPage extends PreferencePage implements IWorkbenchPreferencePage {
    private static final String ID = "rmproxy.eclipse.connections";

    private final List<Change> rows = new ArrayList<>();
    private Columns<Change> table;

    public static void open(Shell parent) {
        PreferencesUtil.createPreferenceDialogOn(parent, ID, new String[]{ID}, null).open();
    }

    /** Asks for a new connection's settings, starting from an SSH destination that may be empty, and stores it. */
    public static Optional<Connection> add(Shell parent, String destination) {
        var rows = new ArrayList<>(stored());
        var dialog = new EndpointDialog(parent, new Endpoint(destination, destination, "ssh", ""), false,
                rows.stream().map(row -> row.endpoint().name()).toList());
        if (dialog.open() != Window.OK) {
            return Optional.empty();
        }
        rows.add(new Change(null, dialog.endpoint()));
        Connections.replace(rows);
        return Connections.named(dialog.endpoint().name());
    }

    private static List<Change> stored() {
        return Connections.all().stream().map(connection -> new Change(connection, connection.endpoint())).toList();
    }

    @Override
    public void init(IWorkbench workbench) {
        noDefaultButton();
        setDescription("The machines on which parallel jobs are submitted.");
        rows.addAll(stored());
    }

    @Override
    protected Control createContents(Composite parent) {
        var page = new Composite(parent, SWT.NONE);
        GridLayoutFactory.fillDefaults().numColumns(2).applyTo(page);
        table = new Columns<>(page, SWT.BORDER, Change.class);
        table.add("Name", 1, row -> row.endpoint().name());
        table.add("Host", 2, row -> row.endpoint().place());
        table.viewer().setInput(rows);
        table.viewer().addDoubleClickListener(event -> table.selection().forEach(this::edit));

        var buttons = new Composite(page, SWT.NONE);
        GridLayoutFactory.fillDefaults().applyTo(buttons);
        GridDataFactory.fillDefaults().applyTo(buttons);
        setButtonLayoutData(Ui.button(buttons, SWT.PUSH, "A&dd…", () -> edit(null)));
        addSelectionButton(buttons, "&Edit…", this::edit);
        addSelectionButton(buttons, "&Remove", row -> {
            rows.remove(row);
            table.viewer().refresh();
        });
        return page;
    }

    private void addSelectionButton(Composite parent, String text, Consumer<Change> action) {
        Button button = Ui.button(parent, SWT.PUSH, text, () -> table.selection().forEach(action));
        setButtonLayoutData(button);
        button.setEnabled(false);
        table.viewer().addSelectionChangedListener(event -> button.setEnabled(!event.getSelection().isEmpty()));
    }

    /** Null stands for a new one. */
    private void edit(Change old) {
        List<String> taken = rows.stream().filter(other -> other != old).map(row -> row.endpoint().name()).toList();
        var dialog = old == null
                ? new EndpointDialog(getShell(), new Endpoint("", "", "ssh", ""), false, taken)
                : new EndpointDialog(getShell(), old.endpoint(), old.endpoint().isLocal(), taken);
        if (dialog.open() != Window.OK) {
            return;
        }
        var row = new Change(old == null ? null : old.connection(), dialog.endpoint());
        if (old == null) {
            rows.add(row);
        } else {
            rows.set(rows.indexOf(old), row);
        }
        table.viewer().refresh();
        table.viewer().setSelection(new StructuredSelection(row));
    }

    /** Apply calls it too, and the page then stays open. */
    @Override
    public boolean performOk() {
        Connections.replace(rows);
        rows.clear();
        rows.addAll(stored());
        if (table != null) {
            table.viewer().refresh();
        }
        return true;
    }
}

package rmproxy.eclipse.preferences;

import java.util.ArrayList;
import java.util.List;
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
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.link.Endpoint;
import rmproxy.eclipse.ui.Columns;
import rmproxy.eclipse.ui.Ui;

public final class ConnectionsPage extends PreferencePage implements IWorkbenchPreferencePage {
    private static final String ID = "rmproxy.eclipse.connections";

    private final List<Endpoint> endpoints = new ArrayList<>();
    private Columns<Endpoint> table;

    public static void open(Shell parent) {
        PreferencesUtil.createPreferenceDialogOn(parent, ID, new String[]{ID}, null).open();
    }

    @Override
    public void init(IWorkbench workbench) {
        noDefaultButton();
        setDescription("The machines on which parallel jobs are submitted.");
        Connections.all().forEach(connection -> endpoints.add(connection.endpoint()));
    }

    @Override
    protected Control createContents(Composite parent) {
        var page = new Composite(parent, SWT.NONE);
        GridLayoutFactory.fillDefaults().numColumns(2).applyTo(page);
        table = new Columns<>(page, SWT.BORDER, Endpoint.class);
        table.add("Name", 1, Endpoint::name);
        table.add("Host", 2, Endpoint::place);
        table.viewer().setInput(endpoints);
        table.viewer().addDoubleClickListener(event -> table.selection().forEach(this::edit));

        var buttons = new Composite(page, SWT.NONE);
        GridLayoutFactory.fillDefaults().applyTo(buttons);
        GridDataFactory.fillDefaults().applyTo(buttons);
        setButtonLayoutData(Ui.button(buttons, SWT.PUSH, "A&dd…", () -> edit(null)));
        addSelectionButton(buttons, "&Edit…", this::edit);
        addSelectionButton(buttons, "&Remove", endpoint -> {
            endpoints.remove(endpoint);
            table.viewer().refresh();
        });
        return page;
    }

    private void addSelectionButton(Composite parent, String text, Consumer<Endpoint> action) {
        Button button = Ui.button(parent, SWT.PUSH, text, () -> table.selection().forEach(action));
        setButtonLayoutData(button);
        button.setEnabled(false);
        table.viewer().addSelectionChangedListener(event -> button.setEnabled(!event.getSelection().isEmpty()));
    }

    /** Null stands for a new one. */
    private void edit(Endpoint old) {
        List<String> taken = endpoints.stream().filter(other -> other != old).map(Endpoint::name).toList();
        var dialog = new EndpointDialog(getShell(), old, taken);
        if (dialog.open() != Window.OK) {
            return;
        }
        if (old == null) {
            endpoints.add(dialog.endpoint());
        } else {
            endpoints.set(endpoints.indexOf(old), dialog.endpoint());
        }
        table.viewer().refresh();
        table.viewer().setSelection(new StructuredSelection(dialog.endpoint()));
    }

    @Override
    public boolean performOk() {
        Connections.replace(endpoints);
        return true;
    }
}

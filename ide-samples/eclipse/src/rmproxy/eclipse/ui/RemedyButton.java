package rmproxy.eclipse.ui;

import java.util.Optional;
import org.eclipse.jface.dialogs.MessageDialog;
import org.eclipse.swt.SWT;
import org.eclipse.swt.layout.GridData;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Shell;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connection.Remedy;
import rmproxy.eclipse.link.Endpoint;
import rmproxy.eclipse.link.Installer;

/** The button beside a connection's status. It offers what the connection needs, and is hidden otherwise. */
public final class RemedyButton {
    private final Button button;
    private Connection connection;
    private Remedy remedy;

    /** The parent has a grid layout. */
    public RemedyButton(Composite parent) {
        button = Ui.button(parent, SWT.PUSH, "", this::apply);
        button.setLayoutData(new GridData());
    }

    public void show(Optional<Connection> shown) {
        connection = shown.orElse(null);
        remedy = shown.flatMap(Connection::remedy).orElse(null);
        Ui.show(button, remedy != null);
        if (remedy != null) {
            button.setText(switch (remedy) {
                case CONNECT -> "Connect";
                case LOG_IN -> "Log In";
                case INSTALL -> "Install proxyctl";
                case UPGRADE -> "Upgrade";
            });
        }
    }

    private void apply() {
        Connection chosen = connection;
        if (remedy == Remedy.CONNECT || remedy == Remedy.LOG_IN) {
            chosen.connect();
        } else if (remedy != null && confirmInstallation(button.getShell(), chosen.endpoint())) {
            chosen.install();
        }
    }

    public static boolean confirmInstallation(Shell parent, Endpoint endpoint) {
        String question = "Copy proxyctl " + Installer.version() + " to " + endpoint.installPath() + " on "
                + endpoint.place() + "?\n\nIt replaces a file that is there. Jobs go on, but open terminals and "
                + "debug sessions end.";
        return MessageDialog.open(MessageDialog.QUESTION, parent, "Install proxyctl", Ui.literal(question), SWT.NONE,
                "Install", "Cancel") == 0;
    }
}

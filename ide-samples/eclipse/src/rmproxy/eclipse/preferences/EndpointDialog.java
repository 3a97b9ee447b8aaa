package rmproxy.eclipse.preferences;

import java.util.List;
import java.util.function.Consumer;
import org.eclipse.jface.dialogs.IDialogConstants;
import org.eclipse.jface.dialogs.TitleAreaDialog;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Text;
import rmproxy.eclipse.link.Endpoint;
import rmproxy.eclipse.link.Installer;
import rmproxy.eclipse.link.Login;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.protocol.Cluster;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.RemedyButton;
import rmproxy.eclipse.ui.Ui;

/** Edits one connection, tests it, and installs proxyctl. */
final class EndpointDialog extends TitleAreaDialog {
    private final List<String> takenNames;
    private final boolean startsLocal;
    private Endpoint endpoint;
    private Login trial;
    /** Counts the trials, so that only the latest one reports. */
    private int trials;

    private Text name;
    private Button local;
    private Text destination;
    private Text ssh;
    private Text proxyctl;
    private Button test;
    private Button install;
    private Text outcome;

    EndpointDialog(Shell parent, Endpoint start, boolean startsLocal, List<String> takenNames) {
        super(parent);
        this.takenNames = takenNames;
        this.startsLocal = startsLocal;
        endpoint = start;
        setHelpAvailable(false);
    }

    Endpoint endpoint() {
        return endpoint;
    }

    @Override
    protected boolean isResizable() {
        return true;
    }

    @Override
    public void create() {
        super.create();
        getShell().setText("Connection");
        setTitle("Connection to a cluster");
        List.of(name, destination, ssh, proxyctl).forEach(text -> text.addModifyListener(event -> validate()));
        getShell().addDisposeListener(event -> endTrial());
        validate();
    }

    @Override
    protected Control createDialogArea(Composite parent) {
        var area = (Composite) super.createDialogArea(parent);
        var form = new Composite(area, SWT.NONE);
        GridLayoutFactory.swtDefaults().numColumns(2).margins(10, 10).applyTo(form);
        GridDataFactory.fillDefaults().grab(true, true).applyTo(form);
        name = field(form, "&Name:", endpoint.name(), "");
        local = Ui.wide(Ui.button(form, SWT.CHECK, "Eclipse runs on the &login node itself", this::validate), 2);
        local.setSelection(startsLocal);
        destination = field(form, "SSH &destination:", endpoint.destination(), "user@host, or a name in ~/.ssh/config");
        ssh = field(form, "SSH &command:", endpoint.ssh(), "");
        proxyctl = field(form, "&Path of proxyctl:", endpoint.proxyctl(), "the installed one, or on the PATH");
        var buttons = new Composite(form, SWT.NONE);
        GridLayoutFactory.fillDefaults().applyTo(buttons);
        GridDataFactory.fillDefaults().applyTo(buttons);
        test = Ui.wide(Ui.button(buttons, SWT.PUSH, "&Test", () -> test(Login.Mode.CONNECT)), 1);
        install = Ui.button(buttons, SWT.PUSH, "&Install proxyctl", () -> {
            if (RemedyButton.confirmInstallation(getShell(), endpoint)) {
                test(Login.Mode.INSTALL);
            }
        });
        outcome = new Text(form, SWT.READ_ONLY | SWT.WRAP | SWT.V_SCROLL | SWT.BORDER);
        GridDataFactory.fillDefaults().grab(true, true).hint(400, convertHeightInCharsToPixels(7)).applyTo(outcome);
        return area;
    }

    private static Text field(Composite form, String label, String value, String hint) {
        Ui.label(form, label);
        Text text = Ui.wide(new Text(form, SWT.BORDER), 1);
        text.setText(value);
        text.setMessage(hint);
        return text;
    }

    private void validate() {
        boolean remote = !local.getSelection();
        destination.setEnabled(remote);
        ssh.setEnabled(remote);
        endpoint = new Endpoint(name.getText().strip(), remote ? destination.getText().strip() : "",
                ssh.getText().strip(), proxyctl.getText().strip());
        boolean complete = !endpoint.name().isEmpty() && remote != endpoint.isLocal();
        String mistake = takenNames.contains(endpoint.name())
                ? "Another connection has that name."
                : endpoint.mistake().orElse(null);
        setMessage(remote
                ? "Your own ssh logs in, with your configuration, keys and agent."
                : "Jobs are submitted on this machine.");
        setErrorMessage(mistake);
        getButton(IDialogConstants.OK_ID).setEnabled(complete && mistake == null);
        test.setEnabled(complete && mistake == null);
        install.setEnabled(complete && mistake == null);
    }

    private void test(Login.Mode mode) {
        endTrial();
        int number = ++trials;
        String place = endpoint.place();
        outcome.setText("Connecting to " + place + "…");
        Consumer<String> report = text -> Ui.later(outcome, () -> {
            if (trials == number) {
                outcome.setText(text);
            }
        });
        var login = new Login(endpoint, mode, report);
        trial = login;
        Background.quiet("Testing a connection", () -> report.accept(describe(login, place)),
                error -> report.accept(error.getMessage())).schedule();
    }

    private static String describe(Login login, String place) throws ProxyException, InterruptedException {
        try (Session session = login.open()) {
            var text = new StringBuilder("Connected to rmproxy " + session.version() + " on " + place + ". Clusters:");
            for (Cluster cluster : Json.list(session.call("cluster.list", Json.object()), "clusters",
                    Cluster[].class)) {
                text.append("\n" + cluster.trouble().orElse(cluster.name + " (" + cluster.description() + ")"));
            }
            if (Installer.isOutdated(session)) {
                text.append("\nIt is older than the plug-in: press Install proxyctl to upgrade it.");
            }
            return text.toString();
        }
    }

    private void endTrial() {
        if (trial != null) {
            trial.cancel();
        }
    }
}

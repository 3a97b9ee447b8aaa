package rmproxy.eclipse.dialog;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.util.Optional;
import java.util.stream.Collectors;
import org.eclipse.jface.dialogs.Dialog;
import org.eclipse.jface.dialogs.IDialogConstants;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.resource.JFaceResources;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Text;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.Diagnostic;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** Edits the user's profile, a file on the cluster. Without one, it starts from what the daemon detects. */
public final class ProfileDialog extends Dialog {
    private final Connection connection;
    private final String path;
    private final Contents start;
    private Text editor;
    private Text findings;

    /** An empty version stands for a file that does not exist. */
    private record Contents(String text, String version) {
    }

    private ProfileDialog(Connection connection, String path, Contents start) {
        super(Ui.shell());
        this.connection = connection;
        this.path = path;
        this.start = start;
    }

    /** An empty name means the default cluster. */
    public static void edit(Connection connection, String cluster) {
        connection.connect();
        Background.start("Edit Profile", () -> {
            JsonObject draft = draft(connection, cluster);
            String path = draft.get("path").getAsString();
            Contents contents = read(connection, path).orElse(new Contents(draft.get("text").getAsString(), ""));
            Ui.later(() -> new ProfileDialog(connection, path, contents).open());
        });
    }

    private static JsonObject draft(Connection connection, String cluster) throws ProxyException, InterruptedException {
        String name = cluster.isEmpty() ? null : cluster;
        try {
            return connection.insist("cluster.init", Json.object("cluster", name, "dry_run", true)).getAsJsonObject();
        } catch (ProxyException unusable) {
            if (name == null) {
                throw unusable;
            }
            // A profile that keeps its cluster from answering is the one that most needs editing.
            return connection.insist("cluster.init", Json.object("cluster", "local", "name", name, "dry_run", true))
                    .getAsJsonObject();
        }
    }

    private static Optional<Contents> read(Connection connection, String path)
            throws ProxyException, InterruptedException {
        try {
            JsonObject file = connection.insist("fs.read", Json.object("path", path)).getAsJsonObject();
            if (!(file.get("text") instanceof JsonPrimitive text)
                    || file.get("next_offset").getAsLong() < file.get("size").getAsLong()) {
                throw new ProxyException(path + " is not UTF-8 text of at most 1 MiB", "edit it on the cluster");
            }
            return Optional.of(new Contents(text.getAsString(), file.get("version").getAsString()));
        } catch (ProxyException error) {
            if (error.is("not_found")) {
                return Optional.empty();
            }
            throw error;
        }
    }

    @Override
    protected boolean isResizable() {
        return true;
    }

    @Override
    public void create() {
        super.create();
        getShell().setText("Edit Profile");
        getButton(IDialogConstants.OK_ID).setText("Save");
    }

    @Override
    protected Control createDialogArea(Composite parent) {
        var area = (Composite) super.createDialogArea(parent);
        Ui.wide(Ui.label(area, Ui.literal(connection.endpoint().place() + ":" + path)), 1);
        editor = new Text(area, SWT.BORDER | SWT.MULTI | SWT.H_SCROLL | SWT.V_SCROLL);
        editor.setFont(JFaceResources.getTextFont());
        editor.setText(start.text);
        GridDataFactory.fillDefaults().grab(true, true)
                .hint(convertWidthInCharsToPixels(110), convertHeightInCharsToPixels(24)).applyTo(editor);
        findings = new Text(area, SWT.READ_ONLY | SWT.WRAP | SWT.V_SCROLL);
        GridDataFactory.fillDefaults().hint(100, convertHeightInCharsToPixels(3)).applyTo(findings);
        return area;
    }

    /** It stays open until the file is written, so that no edit is lost. */
    @Override
    protected void okPressed() {
        String text = editor.getText().replace("\r\n", "\n");
        connection.connect();
        report("Saving…", false);
        Background.quiet("Saving a profile", () -> {
            save(text);
            Ui.later(editor, this::close);
        }, error -> Ui.later(editor, () -> report(error.getMessage(), true))).schedule();
    }

    private void report(String words, boolean canSave) {
        findings.setText(words);
        getButton(IDialogConstants.OK_ID).setEnabled(canSave);
    }

    private void save(String text) throws ProxyException, InterruptedException {
        JsonElement report = connection.insist("script.lint",
                Json.object("cluster", "local", "kind", "profile", "text", text, "name", path));
        String errors = Json.list(report, "diagnostics", Diagnostic[].class).stream().filter(Diagnostic::isError)
                .map(Diagnostic::placedAdvice).collect(Collectors.joining("\n"));
        if (!errors.isEmpty()) {
            throw new ProxyException(errors, null);
        }
        connection.session().call("fs.write", Json.object("path", path, "text", text, "version", start.version));
        connection.refreshClusters();
    }
}

package rmproxy.eclipse.views;

import org.eclipse.jface.dialogs.MessageDialog;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Text;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Explanation;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** Why a job waits or ended as it did, in text that can be copied. */
final class ExplanationDialog extends MessageDialog {
    private final String body;

    ExplanationDialog(Shell parent, String title, Explanation explanation) {
        super(parent, title, null, Ui.literal(explanation.summary), INFORMATION, 0, "Close");
        body = explanation.body();
        setShellStyle(SWT.DIALOG_TRIM | SWT.RESIZE);
        setBlockOnOpen(false);
    }

    static void show(Connection connection, ClusterJob job) {
        String title = "Explain Job " + job.label();
        Background.start(title, () -> {
            var explanation = Json.read(connection.insist("job.explain", job.params()), Explanation.class);
            Ui.later(() -> new ExplanationDialog(Ui.shell(), title, explanation).open());
        });
    }

    @Override
    protected Control createCustomArea(Composite parent) {
        if (body.isEmpty()) {
            return null;
        }
        var text = new Text(parent, SWT.READ_ONLY | SWT.BORDER | SWT.WRAP | SWT.V_SCROLL);
        text.setText(body);
        GridDataFactory.fillDefaults().grab(true, true)
                .hint(convertWidthInCharsToPixels(90), convertHeightInCharsToPixels(12)).applyTo(text);
        return text;
    }
}

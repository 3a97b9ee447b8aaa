package rmproxy.eclipse.views;

import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.jface.dialogs.MessageDialog;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.layout.GridLayoutFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Label;
import org.eclipse.swt.widgets.Text;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Explanation;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** Why a job waits or ended as it did, in text that can be copied, and a button for each thing to do about it. */
final class ExplanationDialog extends MessageDialog {
    private static final int WIDTH_CHARACTERS = 90;

    private final Connection connection;
    private final ClusterJob job;
    private final Explanation explanation;

    private ExplanationDialog(Connection connection, ClusterJob job, Explanation explanation) {
        super(Ui.shell(), "Explain Job " + job.label(), null, Ui.literal(explanation.summary), INFORMATION, 0, "Close");
        this.connection = connection;
        this.job = job;
        this.explanation = explanation;
        setShellStyle(SWT.DIALOG_TRIM | SWT.RESIZE);
        setBlockOnOpen(false);
    }

    static void show(Connection connection, ClusterJob job) {
        Background.start("Explain Job " + job.label(), () -> {
            var explanation = Json.read(connection.insist("job.explain", job.params()), Explanation.class);
            Ui.later(() -> {
                var dialog = new ExplanationDialog(connection, job, explanation);
                dialog.open();
                // It opens late, and a space that was meant for an editor must not press a step.
                dialog.getButton(0).setFocus();
            });
        });
    }

    @Override
    protected Control createCustomArea(Composite parent) {
        var area = new Composite(parent, SWT.NONE);
        GridLayoutFactory.fillDefaults().numColumns(2).spacing(12, 8).applyTo(area);
        GridDataFactory.fillDefaults().grab(true, true).applyTo(area);
        String body = explanation.body();
        if (!body.isEmpty()) {
            var text = new Text(area, SWT.READ_ONLY | SWT.BORDER | SWT.WRAP | SWT.V_SCROLL);
            text.setText(body);
            int lines = (int) Math.min(body.lines().count() + 1, 14);
            GridDataFactory.fillDefaults().grab(true, true).span(2, 1)
                    .hint(convertWidthInCharsToPixels(WIDTH_CHARACTERS), convertHeightInCharsToPixels(lines))
                    .applyTo(text);
        }
        explanation.steps().forEach(step -> createStep(area, step));
        return area;
    }

    private void createStep(Composite area, Explanation.Step step) {
        var words = new Label(area, SWT.WRAP);
        words.setText(Ui.literal("Next: " + step.text));
        GridDataFactory.fillDefaults().align(SWT.FILL, SWT.CENTER).grab(true, false)
                .hint(convertWidthInCharsToPixels(WIDTH_CHARACTERS * 2 / 3), SWT.DEFAULT).applyTo(words);
        var buttons = new Composite(area, SWT.NONE);
        GridLayoutFactory.fillDefaults().applyTo(buttons);
        GridDataFactory.fillDefaults().align(SWT.FILL, SWT.CENTER)
                .hint(SWT.DEFAULT, step.actions.isEmpty() ? 0 : SWT.DEFAULT)
                .applyTo(buttons);
        for (Explanation.Action action : step.actions) {
            NextStep.of(connection, job, action).ifPresent(work -> GridDataFactory.fillDefaults().grab(true, false)
                    .applyTo(Ui.button(buttons, SWT.PUSH, Ui.literal(action.title), () -> {
                        close();
                        work.run();
                    })));
        }
    }
}

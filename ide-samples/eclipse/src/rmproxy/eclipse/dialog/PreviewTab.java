package rmproxy.eclipse.dialog;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchConfigurationWorkingCopy;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.jface.resource.JFaceResources;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Text;
import rmproxy.eclipse.launch.Setting;
import rmproxy.eclipse.protocol.Preview;
import rmproxy.eclipse.ui.Ui;

/** The script that would be submitted, and all that the daemon says about it. */
final class PreviewTab extends FormTab {
    private Text script;
    private Text submitLine;
    private Text findings;
    private Button whole;
    private Button noLint;

    PreviewTab(Draft draft) {
        super(draft, "Preview", "script");
    }

    @Override
    void createFields(Composite page) {
        whole = Ui.button(page, SWT.CHECK, "Show the whole script", this::refresh);
        script = new Text(page, SWT.READ_ONLY | SWT.BORDER | SWT.MULTI | SWT.H_SCROLL | SWT.V_SCROLL);
        script.setFont(JFaceResources.getTextFont());
        GridDataFactory.fillDefaults().grab(true, true).hint(100, 100).applyTo(script);
        submitLine = paragraph(page, "Submitted with:", 2);
        submitLine.setFont(JFaceResources.getTextFont());
        findings = paragraph(page, "Diagnostics:", 3);
        noLint = Ui.button(page, SWT.CHECK, "Submit without linting", this::edited);
    }

    private static Text paragraph(Composite page, String label, int lines) {
        Ui.label(page, label);
        var text = new Text(page, SWT.READ_ONLY | SWT.BORDER | SWT.WRAP | SWT.V_SCROLL);
        GridDataFactory.fillDefaults().grab(true, false).hint(100, lines * text.getLineHeight()).applyTo(text);
        return text;
    }

    @Override
    void refresh() {
        Preview preview = draft.preview();
        String shown = whole.getSelection() || preview.launchCommand.isEmpty() ? preview.script : essence(preview);
        if (!shown.equals(script.getText())) {
            script.setText(shown);
        }
        whole.setEnabled(!preview.launchCommand.isEmpty());
        submitLine.setText(Ui.commandLine(preview.submitCommand));
        findings.setText(Stream.concat(draft.refusal().stream().map(refusal -> "error: " + refusal),
                preview.diagnostics.stream().map(found -> found.severity + ": " + found.placedAdvice()))
                .collect(Collectors.joining("\n")));
    }

    /** The directives, which end at the first empty line, and the command. What lies between is the daemon's own. */
    private static String essence(Preview preview) {
        List<String> directives = preview.script.lines().takeWhile(line -> !line.isEmpty()).toList();
        return String.join("\n", directives)
                + "\n\n# … modules, variables and reports of the job's state …\n"
                + Ui.commandLine(preview.launchCommand) + "\n";
    }

    @Override
    void fill(ILaunchConfiguration configuration) {
        noLint.setSelection(!Setting.NO_LINT.of(configuration).isEmpty());
    }

    @Override
    public void performApply(ILaunchConfigurationWorkingCopy configuration) {
        Setting.NO_LINT.set(configuration, noLint.getSelection() ? "true" : "");
    }
}

package rmproxy.eclipse.ui;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.eclipse.jface.dialogs.Dialog;
import org.eclipse.jface.dialogs.IDialogConstants;
import org.eclipse.jface.layout.GridDataFactory;
import org.eclipse.swt.SWT;
import org.eclipse.swt.layout.GridLayout;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Label;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Text;

/** Asks for a few lines of text. */
public final class FieldsDialog extends Dialog {
    /** One line. OK is enabled while every text matches its {@code pattern}; {@code hint} shows in an empty field. */
    public record Field(String label, String text, String pattern, String hint) {
    }

    private static final int WIDTH_IN_CHARACTERS = 60;

    private final String title;
    private final String message;
    private final List<Field> fields;
    private final Map<Field, Text> texts = new LinkedHashMap<>();
    private final Map<String, String> answers = new HashMap<>();
    private Label complaint;

    private FieldsDialog(String title, String message, List<Field> fields) {
        super(Ui.shell());
        this.title = title;
        this.message = message;
        this.fields = fields;
    }

    /** The trimmed answers by their labels, or nothing after Cancel. */
    public static Optional<Map<String, String>> ask(String title, String message, List<Field> fields) {
        var dialog = new FieldsDialog(title, message, fields);
        return dialog.open() == OK ? Optional.of(dialog.answers) : Optional.empty();
    }

    @Override
    protected void configureShell(Shell shell) {
        super.configureShell(shell);
        shell.setText(title);
    }

    @Override
    protected Control createDialogArea(Composite parent) {
        var area = (Composite) super.createDialogArea(parent);
        ((GridLayout) area.getLayout()).numColumns = 2;
        var line = GridDataFactory.fillDefaults().span(2, 1).hint(convertWidthInCharsToPixels(WIDTH_IN_CHARACTERS),
                SWT.DEFAULT);
        var explanation = new Label(area, SWT.WRAP);
        explanation.setText(Ui.literal(message));
        line.applyTo(explanation);
        for (Field field : fields) {
            Ui.label(area, field.label + ":");
            Text text = Ui.wide(new Text(area, SWT.BORDER), 1);
            text.setText(field.text);
            text.setMessage(field.hint);
            text.addListener(SWT.Modify, event -> check());
            texts.put(field, text);
        }
        complaint = Ui.label(area, "");
        line.applyTo(complaint);
        return area;
    }

    @Override
    public void create() {
        super.create();
        check();
    }

    private void check() {
        texts.forEach((field, text) -> answers.put(field.label, text.getText().strip()));
        Optional<Field> wrong = fields.stream().filter(it -> !answers.get(it.label).matches(it.pattern)).findFirst();
        complaint.setText(wrong.map(field -> field.label + ": " + field.hint).orElse(""));
        getButton(IDialogConstants.OK_ID).setEnabled(wrong.isEmpty());
    }
}

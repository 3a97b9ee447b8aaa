package rmproxy.eclipse.link;

import org.eclipse.jface.dialogs.MessageDialog;
import org.eclipse.swt.SWT;
import org.eclipse.swt.layout.GridData;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Text;
import rmproxy.eclipse.ui.Ui;

/** One question of ssh: a secret, a yes or no, or a notice such as "touch your key". */
final class PromptDialog extends MessageDialog {
    /** Values of OpenSSH's SSH_ASKPASS_PROMPT. */
    static final String NOTICE = "none";
    private static final String CONFIRM = "confirm";

    private final boolean wantsSecret;
    private String answer = "yes";

    PromptDialog(Shell parent, String connection, String kind, String prompt) {
        super(parent, "Log in to " + connection, null, Ui.literal(prompt.strip()), QUESTION, 0, buttons(kind, prompt));
        wantsSecret = !kind.equals(NOTICE) && !isYesOrNo(kind, prompt);
    }

    /** ssh does not mark its question about a new host key. */
    private static boolean isYesOrNo(String kind, String prompt) {
        return kind.equals(CONFIRM) || prompt.contains("(yes/no");
    }

    private static String[] buttons(String kind, String prompt) {
        if (kind.equals(NOTICE)) {
            return new String[]{"Close"};
        }
        return isYesOrNo(kind, prompt) ? new String[]{"Yes", "No"} : new String[]{"OK", "Cancel"};
    }

    @Override
    protected Control createCustomArea(Composite parent) {
        if (!wantsSecret) {
            return null;
        }
        answer = "";
        var secret = new Text(parent, SWT.BORDER | SWT.PASSWORD);
        secret.setLayoutData(new GridData(SWT.FILL, SWT.CENTER, true, false));
        secret.addModifyListener(event -> answer = secret.getText());
        return secret;
    }

    String answer() {
        return answer;
    }
}

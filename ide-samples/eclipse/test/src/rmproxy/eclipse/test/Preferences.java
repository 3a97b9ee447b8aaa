package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.button;
import static rmproxy.eclipse.test.Screen.click;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.find;
import static rmproxy.eclipse.test.Screen.main;
import static rmproxy.eclipse.test.Screen.post;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.select;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.util.stream.Stream;
import org.eclipse.jface.action.ActionContributionItem;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.ui.dialogs.PreferencesUtil;

/** The page of connections, and the views' choice among them. */
final class Preferences {
    private Preferences() {
    }

    static Shell open() throws Exception {
        post(() -> PreferencesUtil
                .createPreferenceDialogOn(window().getShell(), "rmproxy.eclipse.connections", null, null)
                .open());
        return shell("Preferences");
    }

    static void rename(String old, String name) throws Exception {
        Shell preferences = open();
        select(preferences, old + "|");
        click(preferences, "Edit…");
        Shell dialog = shell("Connection");
        type(dialog, "Name:", name);
        close(dialog, "OK");
        close(preferences, "Apply and Close");
    }

    static Combo chooser() throws Exception {
        return find("the choice of connections", () -> all(window().getShell(), Combo.class)
                .filter(combo -> "Connection".equals(combo.getToolTipText())).findFirst());
    }

    static void switchTo(String name) throws Exception {
        Combo chooser = chooser();
        until("the connection " + name, () -> chooser.indexOf(name) >= 0);
        run(() -> {
            chooser.select(chooser.indexOf(name));
            chooser.notifyListeners(SWT.Selection, new Event());
        });
    }

    /** By the Jobs view's own menu. */
    static void disconnect() throws Exception {
        run(() -> Stream.of(window().getActivePage().showView("rmproxy.eclipse.jobs").getViewSite().getActionBars()
                .getMenuManager().getItems()).filter(ActionContributionItem.class::isInstance)
                .map(item -> ((ActionContributionItem) item).getAction())
                .filter(action -> action.getText().equals("Disconnect")).findFirst().orElseThrow().run());
        button(main(), "Connect", true);
    }
}

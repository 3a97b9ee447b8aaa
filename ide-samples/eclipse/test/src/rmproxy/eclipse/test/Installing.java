package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Launching.console;
import static rmproxy.eclipse.test.Launching.prints;
import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.await;
import static rmproxy.eclipse.test.Screen.click;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.get;
import static rmproxy.eclipse.test.Screen.main;
import static rmproxy.eclipse.test.Screen.onJob;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.select;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.text;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;
import static rmproxy.eclipse.test.Screen.xdotool;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicBoolean;
import org.eclipse.swt.SWT;
import org.eclipse.swt.graphics.Point;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.ui.console.TextConsole;

/** A second connection, to a place that has no proxyctl. */
final class Installing implements Scenario {
    private static final Path PROGRAM = Site.HOME.resolve("my $tools/proxyctl");

    @Override
    public void play(Tests tests) {
        tests.test("proxyctl is installed in one login, but not on a host that it was not built for", this::install);
        tests.test("an old proxyctl is named, and upgraded", this::upgrade);
        tests.test("the mouse wheel does not change the connection", this::wheel);
        tests.test("removing a connection ends its consoles, and no job", this::remove);
    }

    private static void press(String button) throws Exception {
        click(main(), button);
        Shell question = shell("Install proxyctl");
        sees(question, "~/my $tools/proxyctl on login.tambo");
        close(question, "Install");
    }

    private static boolean isInstalled() throws Exception {
        return Files.exists(PROGRAM) && Files.mismatch(PROGRAM, Site.RUN.resolve("laptop/proxyctl")) == -1;
    }

    private void install() throws Exception {
        Shell preferences = Preferences.open();
        click(preferences, "Add…");
        Shell dialog = shell("Connection");
        type(dialog, "Name:", "Fresh");
        type(dialog, "SSH destination:", "login.tambo");
        type(dialog, "Path of proxyctl:", "~/my $tools/proxyctl");
        Path bashrc = Site.HOME.resolve(".bashrc");
        String before = Files.readString(bashrc);
        try {
            Files.writeString(bashrc, before + "PATH=$HOME/power:$PATH\n");
            Site.asUser(
                    "mkdir power && printf '#!/bin/sh\\necho Linux ppc64le\\n' >power/uname && chmod +x power/uname");
            click(dialog, "Install proxyctl");
            close(shell("Install proxyctl"), "Install");
            sees(dialog, "no proxyctl for login.tambo, which is Linux ppc64le");
        } finally {
            Files.writeString(bashrc, before);
        }
        same(false, Files.exists(PROGRAM.getParent()));
        close(dialog, "OK");
        close(preferences, "Apply and Close");

        Preferences.switchTo("Fresh");
        sees(main(), "proxyctl was not found on login.tambo");
        shoot("not-installed");
        int logins = Site.logins().size();
        press("Install proxyctl");
        sees(main(), "Connected to login.tambo");
        same(true, isInstalled());
        same(logins + 1, Site.logins().size());
        same("proxyctl", Site.asUser("ls -A my*tools"));
    }

    private void upgrade() throws Exception {
        Preferences.disconnect();
        Files.delete(PROGRAM);
        // It greets as release 0.1.0 does, without features.
        Files.writeString(PROGRAM, """
                #!/bin/sh
                ~/.local/share/rmproxy/bin/proxyctl "$@" | sed -u '/"method":"hello"/s/"features":[^]]*]/"old":1/'
                """);
        PROGRAM.toFile().setExecutable(true, false);
        click(main(), "Connect");
        sees(main(), "its proxyctl is out of date");
        press("Upgrade");
        await("the new proxyctl", Installing::isInstalled);
        until("the offer to go", () -> all(window().getShell(), Control.class)
                .anyMatch(it -> text(it).equals("Connected to login.tambo")));
    }

    private void wheel() throws Exception {
        Combo chooser = Preferences.chooser();
        var hasTurned = new AtomicBoolean();
        run(() -> chooser.addListener(SWT.MouseVerticalWheel, event -> hasTurned.set(true)));
        Point middle = get(() -> chooser.toDisplay(20, chooser.getSize().y / 2));
        await("the wheel to turn", () -> {
            xdotool("mousemove", "" + middle.x, "" + middle.y, "click", "4");
            return hasTurned.get();
        });
        same("Fresh", get(chooser::getText));
        xdotool("mousemove", "0", "0");
    }

    private void remove() throws Exception {
        Site.asUser("proxyctl submit --name orphan -- ./solver never");
        onJob("|orphan|running|", "Show Output");
        TextConsole console = console("orphan", "running");
        prints(console, "solving");
        Shell preferences = Preferences.open();
        select(preferences, "Fresh|");
        click(preferences, "Remove");
        close(preferences, "Apply and Close");
        prints(console, "the connection Fresh was removed");
        console("orphan", "detached");
        same("RUNNING", Site.slurm("orphan", "%T"));
    }
}

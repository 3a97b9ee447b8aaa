package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.button;
import static rmproxy.eclipse.test.Screen.choose;
import static rmproxy.eclipse.test.Screen.click;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.main;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.tab;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Text;
import org.eclipse.ui.PlatformUI;
import org.eclipse.ui.console.TextConsole;

final class Connecting {
    private Connecting() {
    }

    static void answerPassphrase(String answer) throws Exception {
        answer("Campus", "Enter passphrase", answer);
    }

    private static void answer(String connection, String question, String answer) throws Exception {
        Shell prompt = shell("Log in to " + connection);
        sees(prompt, question);
        run(() -> all(prompt, Text.class).filter(text -> (text.getStyle() & SWT.PASSWORD) != 0).findFirst()
                .orElseThrow().setText(answer));
        close(prompt, "OK");
    }

    /** After a broken link, the prompt has to be asked for. */
    static void logIn() throws Exception {
        until("a prompt, or the button for one", () -> Screen.isOpen("Log in to Campus")
                || all(window().getShell(), Button.class).anyMatch(button -> Screen.text(button).equals("Log In")));
        if (!Screen.get(() -> Screen.isOpen("Log in to Campus"))) {
            click(main(), "Log In");
        }
        answerPassphrase("pass phrase");
    }

    static void addAndTest() throws Exception {
        run(() -> PlatformUI.getWorkbench().showPerspective("rmproxy.eclipse.perspective", window()));
        sees(main(), "There is no connection");
        click(main(), "Connections…");
        Shell preferences = shell("Preferences");
        click(preferences, "Add…");
        Shell dialog = shell("Connection");
        type(dialog, "Name:", "Campus");
        type(dialog, "SSH destination:", "-oProxyCommand=x");
        sees(dialog, "put options in the SSH command");
        button(dialog, "Test", false);
        type(dialog, "SSH destination:", "login.tambo");
        type(dialog, "Path of proxyctl:", "~/no such/$(proxyctl)");
        click(dialog, "Test");
        Shell hostKey = shell("Log in to Campus");
        sees(hostKey, "fingerprint");
        shoot("host-key");
        close(hostKey, "Yes");
        logIn();
        sees(dialog, "press Install proxyctl");

        type(dialog, "Path of proxyctl:", "");
        click(dialog, "Test");
        logIn();
        sees(dialog, "tambo (slurm ");
        shoot("connection");
        close(dialog, "OK");
        close(preferences, "Apply and Close");
        logIn();
        sees(main(), "Connected to login.tambo");
        // As the master, our ssh would take the user's sessions with it.
        same(false, Files.exists(Site.RUN.resolve("laptop/master")));
        same(false, Files.exists(Site.RUN.resolve("laptop/local-command")));
    }

    static void secondFactor() throws Exception {
        Shell job = Launching.newJob("guarded", "true", "");
        tab(job, "Resources");
        click(job, "Connections…");
        Shell preferences = shell("Preferences");
        click(preferences, "Add…");
        Shell dialog = shell("Connection");
        type(dialog, "Name:", "Guarded");
        type(dialog, "SSH destination:", "two-factor");
        click(dialog, "Test");
        answer("Guarded", "Password:", "open sesame");
        Shell prompt = shell("Log in to Guarded");
        sees(prompt, "One-time password");
        close(prompt, "Cancel");
        sees(dialog, "was cancelled");

        click(dialog, "Test");
        giveCodes("000000", "755224");
        sees(dialog, "tambo (slurm ");
        List<String> log = Files.readAllLines(Site.RUN.resolve("bed/log/two-factor.log"));
        same(1L, log.stream().filter(line -> line.startsWith("Failed keyboard-interactive")).count());

        Path bashrc = Site.HOME.resolve(".bashrc");
        String before = Files.readString(bashrc);
        Files.writeString(bashrc, before + "exec zsh -l\n");
        click(dialog, "Test");
        giveCodes("287082");
        sees(dialog, "starts another shell");
        Files.writeString(bashrc, before + "cat >/dev/null\n");
        click(dialog, "Test");
        giveCodes("359152");
        sees(dialog, "may be waiting for input");
        shoot("silence");
        Files.writeString(bashrc, before);
        close(dialog, "Cancel");
        close(preferences, "Cancel");
        click(job, "Apply");
        close(job, "Close");
    }

    private static void giveCodes(String... codes) throws Exception {
        for (String code : codes) {
            answer("Guarded", "Password:", "open sesame");
            answer("Guarded", "One-time password", code);
        }
    }

    static void surviveBreaks() throws Exception {
        Shell dialog = Launching.newJob("cavity", "./solver", "one two never");
        tab(dialog, "Resources");
        type(dialog, "Nodes:", "2");
        type(dialog, "Tasks:", "6");
        type(dialog, "Scheduler options:", "--nodelist=n1,n2");
        Site.touch("slow");
        close(dialog, "Run");
        until("sbatch to have run", () -> Files.exists(Site.HOME.resolve("submitted")));
        Site.cutLink();
        sees(main(), "needs your login");
        same(false, Screen.get(() -> Screen.isOpen("Log in to")));
        Files.delete(Site.HOME.resolve("slow"));
        logIn();
        Site.touch("one");
        TextConsole console = Launching.console("cavity", "running");
        Launching.prints(console, "step 1");
        Launching.prints(console, "coarse");
        same("RUNNING", Site.slurm("cavity", "%T"));

        Site.cutLink();
        Launching.console("cavity", "as last known");
        Site.touch("two");
        Path output = Site.HOME.resolve("cavity-" + Site.slurm("cavity", "%i") + ".out");
        until("the job to go on", () -> Files.readString(output).contains("step 2"));
        logIn();
        Launching.prints(console, "step 2");
        same(List.of("solving cube", "step 1: residual 1e-2", "step 2: residual 1e-4", "warning: the mesh is coarse"),
                Launching.sortedLines(console));
    }

    static void stayOut() throws Exception {
        Path authorized = Site.RUN.resolve("bed/ssh/user_key.pub");
        String key = Files.readString(authorized);
        int before = Site.logins().size();
        Files.writeString(authorized, "");
        Site.cutLink();
        click(main(), "Log In");
        sees(main(), "Not connected: cannot log in to login.tambo");
        sees(main(), "Permission denied");
        shoot("refused");
        // Merely showing the connection is no reason to try again.
        Shell dialog = Launching.newJob("unsent", "./solver", "");
        tab(dialog, "Resources");
        sees(dialog, "Permission denied");
        same(before + 2, Site.logins().size());

        Files.writeString(authorized, key);
        click(dialog, "Connect");
        close(shell("Log in to Campus"), "Cancel");
        sees(dialog, "was cancelled");
        click(dialog, "Apply");
        close(dialog, "Close");
        same(before + 3, Site.logins().size());

        click(main(), "Connect");
        answerPassphrase("wrong");
        logIn();
        sees(main(), "Connected to login.tambo");
        same(before + 4, Site.logins().size());
    }

    static void local() throws Exception {
        Shell dialog = Launching.newJob("here", "printf", "'%s|' \"two words\" é");
        tab(dialog, "Resources");
        click(dialog, "Connections…");
        Shell preferences = shell("Preferences");
        click(preferences, "Add…");
        Shell connection = shell("Connection");
        type(connection, "Name:", "Laptop");
        click(connection, "Eclipse runs on the login node itself");
        close(connection, "OK");
        close(preferences, "Apply and Close");
        choose(dialog, "Connection:", "Laptop");
        choose(dialog, "Cluster:", "local");
        close(dialog, "Run");
        Launching.prints(Launching.console("here", "completed (exit code 0)"), "two words|é|");
    }
}

package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Launching.console;
import static rmproxy.eclipse.test.Launching.newJob;
import static rmproxy.eclipse.test.Launching.prints;
import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.await;
import static rmproxy.eclipse.test.Screen.button;
import static rmproxy.eclipse.test.Screen.click;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.find;
import static rmproxy.eclipse.test.Screen.get;
import static rmproxy.eclipse.test.Screen.main;
import static rmproxy.eclipse.test.Screen.onJob;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.io.ByteArrayInputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.resources.IProject;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.swt.SWT;
import org.eclipse.swt.widgets.Combo;
import org.eclipse.swt.widgets.Display;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Table;
import org.eclipse.ui.console.TextConsole;
import org.eclipse.ui.ide.IDE;
import org.eclipse.ui.texteditor.ITextEditor;
import org.eclipse.ui.texteditor.ITextEditorActionConstants;

/** Jobs, consoles and markers outlast what the user does around them. */
final class Persisting implements Scenario {
    private static final String SCRIPT = "#!/bin/sh\n#SBATCH --partition=debgu\necho hello\n";

    private final IProject project = ResourcesPlugin.getWorkspace().getRoot().getProject("notes");
    private IFile file = project.getFile("hello.sbatch");

    @Override
    public void play(Tests tests) throws Exception {
        project.create(null);
        project.open(null);
        project.setDefaultCharset("UTF-8", null);
        tests.test("a renamed connection keeps its link and its consoles", this::rename);
        tests.test("Terminate asks before it cancels, and never cancels what is only looked at", this::terminate);
        tests.test("a script that is saved offline keeps its markers, and is checked on connecting", this::saveOffline);
        tests.test("Ctrl+1 mends a batch script", this::quickFix);
        tests.test("a renamed script is still linted", this::renameScript);
        tests.test("a reconnect that turns out to need a prompt waits for the user", this::lockedKey);
        tests.test("a profile that is written meanwhile is noticed", this::newProfile);
        run(() -> window().getActivePage().closeAllEditors(false));
        project.delete(true, null);
    }

    private void rename() throws Exception {
        close(newJob("steady", "./solver", "renamed never"), "Run");
        TextConsole console = console("steady", "running");
        int logins = Site.logins().size();
        Preferences.rename("Campus", "Tambo");
        Site.touch("renamed");
        prints(console, "step 1");
        same(logins, Site.logins().size());
        await("the run configuration to follow", () -> DebugPlugin.getDefault().getLaunchManager().getLaunches()[0]
                .getLaunchConfiguration().getAttributes().containsValue("Tambo"));
        Preferences.rename("Tambo", "Campus");
    }

    /** As Terminate/Disconnect All does. */
    private static void terminateAll() throws Exception {
        for (ILaunch launch : DebugPlugin.getDefault().getLaunchManager().getLaunches()) {
            launch.terminate();
        }
    }

    private void terminate() throws Exception {
        terminateAll();
        Shell question = shell("Terminate");
        shoot("terminate");
        close(question, "Stop Watching");
        console("steady", "detached");
        onJob("|steady|running|", "Show Output");
        prints(console("steady", " running"), "step 1");
        terminateAll();
        until("every launch to end", () -> Stream.of(DebugPlugin.getDefault().getLaunchManager().getLaunches())
                .allMatch(ILaunch::isTerminated));
        same(false, get(() -> Screen.isOpen("Terminate")));

        close(newJob("doomed", "./solver", "never"), "Run");
        console("doomed", "running");
        terminateAll();
        close(shell("Terminate"), "Cancel Job");
        console("doomed", "cancelled");
        same("RUNNING", Site.slurm("steady", "%T"));
    }

    private boolean isMarked(String word) throws Exception {
        return Stream.of(file.findMarkers(IMarker.PROBLEM, true, IResource.DEPTH_ZERO))
                .anyMatch(marker -> marker.getAttribute(IMarker.MESSAGE, "").contains(word));
    }

    private static ByteArrayInputStream bytes(String text) {
        return new ByteArrayInputStream(text.getBytes(StandardCharsets.UTF_8));
    }

    private void saveOffline() throws Exception {
        file.create(bytes(SCRIPT), true, null);
        await("a marker", () -> isMarked("debgu"));
        Preferences.disconnect();
        file.setContents(bytes(SCRIPT.replace("debgu", "btach")), true, false, null);
        await("the linter to rest", () -> Stream.of(Job.getJobManager().find(null))
                .noneMatch(job -> job.getName().equals("Linting jobs")));
        same(true, isMarked("debgu"));
        click(main(), "Connect");
        await("a marker for the new text", () -> isMarked("btach") && !isMarked("debgu"));
    }

    private void renameScript() throws Exception {
        IFile renamed = project.getFile("greet.sbatch");
        file.move(renamed.getFullPath(), true, null);
        file = renamed;
        file.setContents(bytes(SCRIPT), true, false, null);
        await("a marker", () -> isMarked("debgu"));
    }

    private void lockedKey() throws Exception {
        String key = Site.RUN.resolve("laptop/key").toString();
        Site.command("ssh-keygen", "-q", "-p", "-P", "", "-N", "pass phrase", "-f", key);
        try {
            Site.cutLink();
            button(main(), "Log In", true);
            same(false, get(() -> Screen.isOpen("Log in to")));
            Connecting.logIn();
            sees(main(), "Connected to login.tambo");
        } finally {
            Site.command("ssh-keygen", "-q", "-p", "-P", "pass phrase", "-N", "", "-f", key);
        }
    }

    private void newProfile() throws Exception {
        Site.asUser("echo 'scheduler: local' >.config/rmproxy/clusters/bench.yaml"
                + " && proxyctl submit --cluster bench --name benched -- true");
        sees(main(), "|benched|completed|");
        run(() -> window().getActivePage().showView("rmproxy.eclipse.system"));
        until("the System view to offer it",
                () -> all(window().getShell(), Combo.class).anyMatch(combo -> combo.indexOf("bench") >= 0));
    }

    private void quickFix() throws Exception {
        var editor = (ITextEditor) get(() -> IDE.openEditor(window().getActivePage(), file));
        find("the proposal", () -> {
            Optional<Table> shown = Stream.of(Display.getCurrent().getShells()).filter(Shell::isVisible)
                    .filter(shell -> shell != window().getShell()).flatMap(shell -> all(shell, Table.class))
                    .filter(table -> table.getItemCount() > 0 && table.getItem(0).getText().contains("batch"))
                    .findFirst();
            if (shown.isEmpty()) {
                editor.selectAndReveal(SCRIPT.indexOf("debgu") + 1, 0);
                editor.getAction(ITextEditorActionConstants.QUICK_ASSIST).run();
            }
            // In the same turn, since the list closes when it loses the focus.
            shown.ifPresent(table -> table.notifyListeners(SWT.DefaultSelection, new Event()));
            return shown;
        });
        await("the fix", () -> Files.readString(file.getLocation().toFile().toPath()).contains("=batch"));
    }
}

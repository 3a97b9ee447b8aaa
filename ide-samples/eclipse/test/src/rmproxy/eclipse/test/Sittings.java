package rmproxy.eclipse.test;

import java.nio.file.Files;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.eclipse.core.runtime.Platform;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.swt.widgets.Display;
import org.eclipse.ui.IStartup;
import org.eclipse.ui.PlatformUI;

/**
 * The runs of the workbench, whose tests see the plug-in only as a user does. The first and the second share a
 * workspace, and each of their tests builds on what the one before left behind. The third plays the scenarios.
 */
public final class Sittings implements IStartup {
    /** The classes that implement {@link Scenario}, one on each line. */
    private static final String SCENARIOS = """
            Configuring
            Debugging
            Inside
            Installing
            Listing
            Persisting
            Synchronizing
            """;

    private int passed;
    private int failed;

    private void first() throws Exception {
        test("a connection is added and tested, with ssh's prompts in dialogs", Connecting::addAndTest);
        test("the dialog is filled from the cluster, and shows its diagnostics", Launching::fillDialog);
        test("output is live, stderr is red, and the exit code shows", Launching::runAndRead);
        test("a BlueGene job gives mpirun the line that the dialog showed", Launching::blueGene);
        test("saving a script or a spec marks its problems, and fixes mend them", Editing::lintOnSave);
        test("Run As runs a script, an array and a spec", Editing::runAs);
        test("the dialog's fields override a spec, and its entry for the cluster", Editing::overrideSpec);
        test("a sweep's table travels with its spec", Specs::sweep);
        test("a build runs in the Console, and its job only if it passes", Specs::build);
        test("Terminate ends a build, and a broken link starts it again", Specs::interruptBuild);
        test("a field can prompt for its value", Launching::prompt);
        test("the Jobs view controls and explains jobs", Watching::controlAndExplain);
        test("a submit and its output survive broken links", Connecting::surviveBreaks);
        test("a refused or cancelled login is not repeated", Connecting::stayOut);
        test("the System view shows nodes and queues", Watching::system);
        test("a job with results to fetch is left behind", Restarting::submit);
    }

    private void second() throws Exception {
        test("a job outlives Eclipse, is attached again, and outlives Terminate", Watching::attachAndTerminate);
        test("a fetch that was due at the restart is done", Restarting::fetch);
        test("output that a later job has overwritten is said to be so", Watching::overwrittenOutput);
        test("a password and a code are asked for, and a start-up file's shell is named", Connecting::secondFactor);
        test("a local connection runs a job", Connecting::local);
    }

    @Override
    public void earlyStartup() {
        // A request from the UI thread ends up here too.
        Platform.addLogListener((status, plugin) -> {
            if (hasOurFrames(status.getException())) {
                Screen.abort(new AssertionError("Eclipse logged: " + status, status.getException()));
            }
        });
        new Thread(this::sit, "tests").start();
    }

    private void sit() {
        String sitting = System.getenv("TEST_SITTING");
        try {
            Screen.run(() -> Screen.window().getShell().setBounds(Display.getCurrent().getBounds()));
            switch (sitting) {
                case "first" -> first();
                case "second" -> second();
                default -> scenarios();
            }
            if (failed == 0) {
                Files.writeString(Site.RUN.resolve(sitting + ".verdict"), "passed\n");
                Screen.post(() -> {
                    Screen.window().getActivePage().closeAllEditors(false);
                    PlatformUI.getWorkbench().close();
                });
            }
        } catch (Exception | AssertionError failure) {
            report("the " + sitting + " sitting", failure);
        } finally {
            System.out.println(passed + " passed, " + failed + " failed");
            if (!Files.exists(Site.RUN.resolve(sitting + ".verdict"))) {
                Runtime.getRuntime().halt(1);
            }
        }
    }

    private void scenarios() throws Exception {
        Screen.run(() -> PlatformUI.getWorkbench().showPerspective("rmproxy.eclipse.perspective", Screen.window()));
        String chosen = System.getenv("TEST_SCENARIOS");
        for (String name : (chosen.isBlank() ? SCENARIOS : chosen).strip().split("\\s+")) {
            Screen.sees(Screen.main(), "Connected to login.tambo");
            Class.forName(getClass().getPackageName() + "." + name).asSubclass(Scenario.class).getDeclaredConstructor()
                    .newInstance().play(this::attempt);
            Screen.closeDialogs();
            Screen.run(() -> Screen.window().getActivePage().closeAllEditors(false));
            ILaunchManager launches = DebugPlugin.getDefault().getLaunchManager();
            launches.removeLaunches(launches.getLaunches());
            Site.emptyQueue();
        }
    }

    private void attempt(String name, Screen.Act test) {
        try {
            if (Pattern.compile(System.getenv("TEST_ONLY")).matcher(name).find()) {
                test(name, test);
            }
        } catch (Exception | AssertionError failure) {
            report(name, failure);
            Screen.abort(null);
            Screen.closeDialogs();
        }
    }

    private void report(String name, Throwable failure) {
        System.out.println("FAILED: " + name);
        failure.printStackTrace(System.out);
        System.out.println(Screen.describe());
        Screen.shoot("failure-" + ++failed);
    }

    private void test(String name, Screen.Act test) throws Exception {
        long start = System.nanoTime();
        test.run();
        passed++;
        System.out.printf("ok: %s (%d s)%n", name, TimeUnit.NANOSECONDS.toSeconds(System.nanoTime() - start));
    }

    private static boolean hasOurFrames(Throwable error) {
        return error != null && (hasOurFrames(error.getCause()) || Stream.of(error.getStackTrace())
                .map(StackTraceElement::getClassName).anyMatch(name -> name.matches("rmproxy\\.eclipse\\.(?!test).*")));
    }
}

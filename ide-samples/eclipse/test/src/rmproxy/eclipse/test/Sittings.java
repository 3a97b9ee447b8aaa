package rmproxy.eclipse.test;

import java.nio.file.Files;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.eclipse.core.runtime.Platform;
import org.eclipse.swt.widgets.Display;
import org.eclipse.ui.IStartup;
import org.eclipse.ui.PlatformUI;

/**
 * Two sittings at one workspace, with Eclipse closed in between. The tests see the plug-in only as a user does, and
 * each builds on what the one before left behind.
 */
public final class Sittings implements IStartup {
    private int passed;

    private interface Test {
        void run() throws Exception;
    }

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
    }

    private void second() throws Exception {
        test("a job outlives Eclipse, is attached again, and Terminate cancels it", Watching::attachAndTerminate);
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
            if (sitting.equals("first")) {
                first();
            } else {
                second();
            }
            Files.writeString(Site.RUN.resolve(sitting + ".verdict"), "passed\n");
            System.out.println(passed + " passed, 0 failed");
            Screen.post(PlatformUI.getWorkbench()::close);
        } catch (Exception | AssertionError failure) {
            failure.printStackTrace(System.out);
            System.out.println(Screen.describe() + "\n" + passed + " passed, 1 failed");
            Screen.shoot("failure");
        } finally {
            if (!Files.exists(Site.RUN.resolve(sitting + ".verdict"))) {
                Runtime.getRuntime().halt(1);
            }
        }
    }

    private void test(String name, Test test) throws Exception {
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

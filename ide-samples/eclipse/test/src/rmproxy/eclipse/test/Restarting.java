package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Launching.console;
import static rmproxy.eclipse.test.Launching.prints;
import static rmproxy.eclipse.test.Screen.same;

import org.eclipse.ui.console.ConsolePlugin;
import org.eclipse.ui.console.IConsole;

/** A project's job that is submitted in one sitting, and ends in the next. */
final class Restarting {
    private static final Workspace SLAB = new Workspace("slab");

    private Restarting() {
    }

    static void submit() throws Exception {
        SLAB.create();
        SLAB.write(".rmproxy.yaml", "host: login.tambo\nremote: ~/slab\n");
        SLAB.write("slab.yaml", """
                name: slab
                command: [sh, -c, 'until test -e ~/slab-gate; do sleep 1; done; echo set >slab.txt']
                outputs: [slab.txt]
                """);
        SLAB.menu("slab.yaml", "Run As", "Parallel Job");
        console("slab.yaml", "] job ");
    }

    static void fetch() throws Exception {
        Site.touch("slab-gate");
        prints(SLAB.console(), "slab.txt");
        same("set\n", SLAB.read("slab.txt"));
        ConsolePlugin.getDefault().getConsoleManager().removeConsoles(new IConsole[]{SLAB.console()});
        SLAB.delete();
    }
}

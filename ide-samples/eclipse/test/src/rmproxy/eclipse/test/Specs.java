package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Editing.runFile;
import static rmproxy.eclipse.test.Editing.write;
import static rmproxy.eclipse.test.Launching.console;
import static rmproxy.eclipse.test.Launching.prints;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.tool;
import static rmproxy.eclipse.test.Screen.until;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import org.eclipse.core.resources.IFile;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.ui.console.TextConsole;

/** Specs that need more than a submit. */
final class Specs {
    private Specs() {
    }

    private static void isRefused(String words) throws Exception {
        Shell error = shell("Problem Occurred");
        sees(error, words);
        shoot("refused-spec");
        close(error, "OK");
    }

    static void sweep() throws Exception {
        IFile spec = write("study.yaml", "command: [echo, 'case {case}']\nparameters: cases.csv\n");
        // As a spreadsheet saves it, which the workspace does not notice.
        Path table = spec.getLocation().toFile().toPath().resolveSibling("cases.csv");
        Files.writeString(table, "case\r\nétroit\r\n", StandardCharsets.ISO_8859_1);
        runFile("study.yaml");
        isRefused("cases.csv is not UTF-8");

        Files.writeString(table, "\uFEFFcase\r\nétroit\r\nwide\r\n", StandardCharsets.UTF_16LE);
        runFile("study.yaml");
        TextConsole console = console("study.yaml", "completed (2 completed");
        prints(console, "case étroit");
        prints(console, "case wide");
        Files.delete(table);
        spec.delete(true, null);
    }

    static void build() throws Exception {
        IFile spec = write("heat.yaml", "name: heat\nbuild: cc -o heat heat.c\ncommand: [./heat]\n");
        Path source = Site.HOME.resolve("heat.c");
        Files.writeString(source, "int main(void) { return dt; }\n");
        runFile("heat.yaml");
        isRefused("the build failed (exit code 1)");
        prints(console("heat.yaml", "<terminated> heat.yaml [Parallel Job] build failed (exit code 1)"), "heat.c:1:");
        same("", Site.slurm("heat", "%i"));

        Files.writeString(source, "#include <stdio.h>\nint main(void) { puts(\"warm\"); }\n");
        runFile("heat.yaml");
        prints(console("heat.yaml", "completed (exit code 0)"), "warm");
        console("heat.yaml", "<terminated> heat.yaml [Parallel Job] build passed");
        sees(Screen.main(), "warm");
        spec.delete(true, null);
    }

    static void interruptBuild() throws Exception {
        IFile spec = write("long.yaml", """
                name: long
                command: [echo, done]
                clusters:
                  tambo: {build: 'echo $$ >build.pid; echo compiling; ./solver linked'}
                """);
        runFile("long.yaml");
        prints(console("long.yaml", "building"), "compiling");
        long pid = Long.parseLong(Files.readString(Site.HOME.resolve("build.pid")).strip());
        sees(Screen.main(), "compiling");
        tool("Terminate");
        console("long.yaml", "<terminated> long.yaml [Parallel Job] build stopped");
        until("the build to end", () -> ProcessHandle.of(pid).isEmpty());
        same("", Site.slurm("long", "%i"));

        runFile("long.yaml");
        TextConsole build = console("long.yaml", "building");
        prints(build, "compiling");
        Site.cutLink();
        prints(build, "the build starts again");
        Site.touch("linked");
        Connecting.logIn();
        prints(console("long.yaml", "completed (exit code 0)"), "done");
        same(1L, Site.slurm("long", "%i").lines().count());
        spec.delete(true, null);
    }
}

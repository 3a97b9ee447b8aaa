package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.main;
import static rmproxy.eclipse.test.Screen.menu;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.select;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.tab;
import static rmproxy.eclipse.test.Screen.tool;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.SashForm;
import org.eclipse.swt.widgets.Canvas;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.ui.console.ConsolePlugin;
import org.eclipse.ui.console.TextConsole;

final class Watching {
    private Watching() {
    }

    private static void act(String row, String verb) throws Exception {
        menu(select(main(), row), verb);
    }

    private static void submit(String name, String nodes, String options) throws Exception {
        Shell dialog = Launching.newJob(name, "./solver", "never");
        tab(dialog, "Resources");
        type(dialog, "Nodes:", nodes);
        type(dialog, "Scheduler options:", options);
        close(dialog, "Run");
    }

    static void controlAndExplain() throws Exception {
        submit("anneal", "4", "--exclusive");
        sees(main(), "|anneal|running|");
        submit("relax", "1", "");
        act("|relax|queued|", "Hold");
        act("|relax|held|", "Explain");
        Shell explanation = shell("Explain Job");
        sees(explanation, "held");
        close(explanation, "Close");

        act("|anneal|running|", "Suspend");
        act("|anneal|suspended|", "Resume");
        act("|anneal|running|", "Send Signal…");
        Shell signal = shell("Send Signal");
        type(signal, "Signal for job " + Site.slurm("anneal", "%i") + " (anneal):", "NOPE");
        close(signal, "OK");
        Shell refusal = shell("Send Signal");
        sees(refusal, "NOPE");
        close(refusal, "OK");

        act("|anneal|running|", "Requeue");
        close(shell("Requeue"), "Yes");
        Launching.console("anneal", "attempt 2");
        act("|anneal|queued|", "Cancel Job");
        close(shell("Cancel Job"), "Yes");
        Launching.console("anneal", "<terminated>");
        sees(main(), "|anneal|cancelled|");
        act("|relax|held|", "Release");
        Launching.prints(Launching.console("relax", "running"), "coarse");
        act("|relax|running|", "Send Signal…");
        close(shell("Send Signal"), "OK");
        act("|relax|failed|", "Explain");
        explanation = shell("Explain Job");
        sees(explanation, "the mesh is coarse");
        shoot("explain");
        close(explanation, "Close");
    }

    static void system() throws Exception {
        Site.command("scontrol", "update", "nodename=n4", "state=drain", "reason=new fan");
        submit("refine", "2", "--begin=now+1hour");
        sees(main(), "|refine|queued|");
        Editing.misspell();
        tool("Refresh Nodes");
        sees(main(), "batch (default)|open|1 of 4|");
        sees(main(), "debug|open|1 of 2|");
        nodeTip("n4: drained (new fan)");
        nodeTip("Your jobs: " + Site.slurm("cavity", "%i") + " cavity");
        act("|cavity|running|", "Show Output");
        sees(main(), "step 2");
        shoot("perspective");
    }

    /** Moves the pointer over the node map. */
    private static void nodeTip(String words) throws Exception {
        until("a node whose tip says " + words, () -> all(window().getShell(), Canvas.class)
                .filter(canvas -> canvas.getClass() == Canvas.class && canvas.getParent() instanceof SashForm)
                .anyMatch(map -> IntStream.range(0, map.getSize().x / 20).anyMatch(step -> {
                    var move = new Event();
                    move.x = step * 20;
                    move.y = 50;
                    map.notifyListeners(SWT.MouseMove, move);
                    return Objects.toString(map.getToolTipText()).contains(words);
                })));
    }

    static void attachAndTerminate() throws Exception {
        same("RUNNING", Site.slurm("cavity", "%T"));
        same("PENDING", Site.slurm("refine", "%T"));
        Connecting.logIn();
        sees(main(), "|wing|failed|exit code 3");
        act("|cavity|running|", "Show Output");
        TextConsole console = Launching.console("cavity", "running");
        Launching.prints(console, "step 2");
        tool("Terminate");
        Launching.console("cavity", "detached from job " + Site.slurm("cavity", "%i"));
        same("RUNNING", Site.slurm("cavity", "%T"));
        act("|cavity|running|", "Cancel Job");
        close(shell("Cancel Job"), "Yes");
        until("Slurm to have cancelled it", () -> Site.slurm("cavity", "%T").equals("CANCELLED"));
    }

    static void overwrittenOutput() throws Exception {
        for (String name : List.of("early", "late")) {
            Shell dialog = Launching.newJob(name, "echo", name);
            type(dialog, "Output file:", "result.out");
            close(dialog, "Run");
            Launching.console(name, "completed (exit code 0)");
        }
        ILaunchManager launches = DebugPlugin.getDefault().getLaunchManager();
        launches.removeLaunches(launches.getLaunches());
        until("the consoles to close", () -> Stream.of(ConsolePlugin.getDefault().getConsoleManager().getConsoles())
                .noneMatch(console -> console.getName().contains("early")));
        act("|early|completed|", "Show Output");
        Launching.prints(Launching.console("early", "completed"), "was overwritten by job " + Site.slurm("late", "%i"));
    }
}

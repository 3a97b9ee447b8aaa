package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.button;
import static rmproxy.eclipse.test.Screen.choose;
import static rmproxy.eclipse.test.Screen.click;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.find;
import static rmproxy.eclipse.test.Screen.get;
import static rmproxy.eclipse.test.Screen.main;
import static rmproxy.eclipse.test.Screen.offers;
import static rmproxy.eclipse.test.Screen.post;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.tab;
import static rmproxy.eclipse.test.Screen.text;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.nio.file.Files;
import java.util.List;
import java.util.stream.Stream;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.debug.ui.IDebugUIConstants;
import org.eclipse.jface.viewers.StructuredSelection;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.StyleRange;
import org.eclipse.swt.custom.StyledText;
import org.eclipse.swt.graphics.RGB;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Label;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Text;
import org.eclipse.swt.widgets.ToolBar;
import org.eclipse.swt.widgets.ToolItem;
import org.eclipse.ui.console.ConsolePlugin;
import org.eclipse.ui.console.IConsoleConstants;
import org.eclipse.ui.console.IConsoleDocumentPartitioner;
import org.eclipse.ui.console.IConsoleView;
import org.eclipse.ui.console.TextConsole;

final class Launching {
    private Launching() {
    }

    /** Opens the Run dialog on a new configuration, and fills in its Application tab. */
    static Shell newJob(String name, String program, String arguments) throws Exception {
        Shell dialog = newJobAsItOpens(name, program, arguments);
        run(() -> dialog.setBounds(0, 0, 1060, 890));
        return dialog;
    }

    /** As {@link #newJob}, at the size that Eclipse gives the dialog. */
    static Shell newJobAsItOpens(String name, String program, String arguments) throws Exception {
        post(() -> DebugUITools.openLaunchConfigurationDialogOnGroup(window().getShell(),
                new StructuredSelection(DebugPlugin.getDefault().getLaunchManager()
                        .getLaunchConfigurationType("rmproxy.eclipse.parallelJob")),
                IDebugUIConstants.ID_RUN_LAUNCH_GROUP));
        Shell dialog = shell("Run Configurations");
        ToolItem create = find("the New button",
                () -> all(dialog, ToolBar.class).flatMap(it -> Stream.of(it.getItems()))
                        .filter(it -> it.isEnabled() && "New launch configuration".equals(it.getToolTipText()))
                        .findFirst());
        post(() -> create.notifyListeners(SWT.Selection, new Event()));
        tab(dialog, "Application");
        type(dialog, "Name:", name);
        type(dialog, "Job name:", name);
        type(dialog, "Path:", program);
        type(dialog, "Arguments:", arguments);
        return dialog;
    }

    /** The console whose title has both. */
    static TextConsole console(String name, String words) throws Exception {
        return find("a console of " + name + " that says " + words,
                () -> Stream.of(ConsolePlugin.getDefault().getConsoleManager().getConsoles())
                        .filter(it -> it.getName().contains(name + " [Parallel Job]") && it.getName().contains(words))
                        .map(TextConsole.class::cast).findFirst());
    }

    static void prints(TextConsole console, String words) throws Exception {
        until("the output " + words, () -> console.getDocument().get().contains(words));
    }

    /** The job's own. */
    static List<String> sortedLines(TextConsole console) throws Exception {
        return get(() -> console.getDocument().get().lines().filter(line -> !line.startsWith("rmproxy: ")).sorted()
                .toList());
    }

    private static void setVariable(Shell dialog, String name, String value) throws Exception {
        tab(dialog, "Environment");
        click(dialog, "Add...");
        Shell variable = shell("New Environment Variable");
        run(() -> {
            List<Text> fields = all(variable, Text.class).toList();
            fields.get(0).setText(name);
            fields.get(1).setText(value);
        });
        close(variable, "OK");
    }

    static void fillDialog() throws Exception {
        Shell dialog = newJob("wing", "./solver", "'the gate'");
        setVariable(dialog, "MESH", "wing & $flap");
        setVariable(dialog, "CODE", "3");
        tab(dialog, "Resources");
        offers(dialog, "Launcher:", "auto", "srun");
        offers(dialog, "Interconnect:", "any", "infiniband", "myrinet");
        choose(dialog, "Queue:", "debug");
        sees(dialog, "up to 0:30:00");
        type(dialog, "Time limit:", "2h");
        sees(dialog, "30m");
        button(dialog, "Run", false);
        shoot("diagnostic");
        type(dialog, "Time limit:", "30");
        sees(dialog, "ambiguous");
        button(dialog, "Run", false);
        type(dialog, "Time limit:", "10m");
        type(dialog, "Nodes:", "two");
        sees(dialog, "give a whole number");

        type(dialog, "Nodes:", "2");
        type(dialog, "Tasks:", "4");
        type(dialog, "Memory per node:", "100M");
        choose(dialog, "Queue:", "batch");
        choose(dialog, "Launcher:", "srun");
        choose(dialog, "Interconnect:", "myrinet");
        sees(dialog, "./solver 'the gate'");
        tab(dialog, "Preview");
        sees(dialog, "myri");
        click(dialog, "Show the whole script");
        sees(dialog, "wing & $flap");
        shoot("preview");
        tab(dialog, "Application");
        shoot("application");
    }

    static void runAndRead() throws Exception {
        close(shell("Run Configurations"), "Run");
        TextConsole console = console("wing", "running");
        prints(console, "solving wing & $flap");
        same("batch 2 4 10:00 100M n[3-4]", Site.slurm("wing", "%P %D %C %l %m %N"));
        same(new RGB(255, 0, 0), colorOf("warning: the mesh"));
        same(new RGB(0, 0, 0), colorOf("solving wing"));
        sees(main(), "|wing|running|");

        Site.touch("the gate");
        console("wing", "<terminated> wing [Parallel Job] job " + Site.slurm("wing", "%i") + " failed (exit code 3");
        prints(console, "step 1");
        same(3, DebugPlugin.getDefault().getLaunchManager().getProcesses()[0].getExitValue());
        sees(main(), "|wing|failed|exit code 3");
    }

    private static RGB colorOf(String words) throws Exception {
        return find("the Console to show " + words, () -> all(window().getShell(), StyledText.class)
                .filter(text -> text.getText().contains(words)).findFirst().flatMap(text -> {
                    int offset = text.getText().indexOf(words);
                    return Stream.of(styles(offset))
                            .filter(style -> style.start <= offset && offset < style.start + style.length)
                            .map(style -> style.foreground.getRGB()).findFirst();
                }));
    }

    /** The Console styles each line as it is drawn. */
    private static StyleRange[] styles(int offset) {
        var console = (IConsoleView) window().getActivePage().findView(IConsoleConstants.ID_CONSOLE_VIEW);
        var document = ((TextConsole) console.getConsole()).getDocument();
        return ((IConsoleDocumentPartitioner) document.getDocumentPartitioner()).getStyleRanges(offset, 1);
    }

    private static void setDirectory(Shell dialog, String directory) throws Exception {
        tab(dialog, "Application");
        type(dialog, "Directory:", directory);
        tab(dialog, "Resources");
    }

    static void prompt() throws Exception {
        Shell dialog = newJob("asked", "./solver", "");
        tab(dialog, "Resources");
        type(dialog, "Tasks:", "${string_prompt:tasks}");
        tab(dialog, "Preview");
        sees(dialog, "is checked when it is run");
        click(dialog, "Run");
        Shell question = shell("Variable input");
        run(() -> all(question, Text.class).findFirst().orElseThrow().setText("3"));
        close(question, "OK");
        console("asked", "completed (exit code 0)");
        same("3", Site.slurm("asked", "%C"));
    }

    static void blueGene() throws Exception {
        Site.touch("apoa1.conf");
        Shell dialog = newJob("apoa1", "./solver", "apoa1.conf");
        tab(dialog, "Resources");
        same(false, get(() -> all(dialog, Label.class).anyMatch(label -> text(label).equals("Mode:"))));
        choose(dialog, "Cluster:", "bluegene");
        offers(dialog, "Mode:", "SMP", "DUAL", "VN");
        choose(dialog, "Mode:", "VN");
        choose(dialog, "Mapping:", "TXYZ");
        choose(dialog, "Connection type:", "TORUS");
        type(dialog, "Geometry:", "1x1x2");
        sees(dialog, "mpirun -np 4096 -mode VN");
        // They reach the daemon, which knows that this is an ordinary Slurm.
        sees(dialog, "not given --conn-type, --geometry");

        type(dialog, "Connection type:", "");
        type(dialog, "Geometry:", "");
        type(dialog, "Nodes:", "2");
        type(dialog, "Time limit:", "1h");
        choose(dialog, "Queue:", "batch");
        setDirectory(dialog, "/scratch/apoa1");
        click(dialog, "Apply");
        sees(dialog, "-np 8 -mode VN -cwd /scratch/apoa1");
        shoot("bluegene");

        setDirectory(dialog, "");
        String line = "-np 8 -mode VN -cwd ~ -mapfile TXYZ -exe ~/solver -args apoa1.conf"
                .replace("~", Site.HOME.toString());
        sees(dialog, "mpirun " + line);
        close(dialog, "Run");
        prints(console("apoa1", "completed (exit code 0)"), "step 1");
        same(List.of(line.split(" ")), Files.readAllLines(Site.HOME.resolve("bluegene-mpirun.argv")));
    }
}

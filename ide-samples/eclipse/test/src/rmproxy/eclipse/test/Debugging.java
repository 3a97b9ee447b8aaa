package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.await;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.find;
import static rmproxy.eclipse.test.Screen.get;
import static rmproxy.eclipse.test.Screen.main;
import static rmproxy.eclipse.test.Screen.menu;
import static rmproxy.eclipse.test.Screen.onJob;
import static rmproxy.eclipse.test.Screen.post;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.select;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.tool;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.runtime.preferences.InstanceScope;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.IBreakpointManager;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.core.model.IDebugTarget;
import org.eclipse.debug.core.model.IStackFrame;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.debug.ui.IDebugUIConstants;
import org.eclipse.jface.text.ITextSelection;
import org.eclipse.jface.text.source.IVerticalRulerInfo;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.StyledText;
import org.eclipse.swt.widgets.Composite;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Link;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Tree;
import org.eclipse.swt.widgets.TreeItem;
import org.eclipse.ui.PlatformUI;
import org.eclipse.ui.console.TextConsole;
import org.eclipse.ui.ide.IDE;
import org.eclipse.ui.ide.ResourceUtil;
import org.eclipse.ui.texteditor.ITextEditor;

/** The debugger, merged stacks and kept nodes, on an MPI program of a synchronized project. */
final class Debugging implements Scenario {
    private final Workspace workspace = new Workspace("relaxing");
    private final IFile source = workspace.file("src/heat.c");
    private final IBreakpointManager breakpoints = DebugPlugin.getDefault().getBreakpointManager();
    private List<String> lines;
    private TextConsole console;

    @Override
    public void play(Tests tests) throws Exception {
        createProject();
        InstanceScope.INSTANCE.getNode("org.eclipse.debug.ui").put("org.eclipse.debug.ui.switch_perspective_on_suspend",
                "always");
        tests.test("Debug As stops all ranks at the ruler's breakpoint, and merges their values", this::launch);
        tests.test("all ranks or a set are stepped, also across a broken link", this::step);
        tests.test("CDT's breakpoints stop the ranks, and arrays and watches unfold", this::cdt);
        tests.test("a crash opens its line, and Terminate ends a launched job", this::crash);
        breakpoints.removeBreakpoints(breakpoints.getBreakpoints(), true);
        showJobs();
        Site.emptyQueue();
        tests.test("Run uses kept nodes, and a frame of the merged stacks opens its file", this::keepAndLook);
        tests.test("an attached job runs on after Terminate", this::attach);
        tests.test("Debug uses kept nodes and runs to the end, and Release gives them back", this::release);
        tests.test("a job outside the workspace is suspended, and shows the cluster's file", this::outside);
        tests.test("a breakpoint in Fortran stops only its ranks", this::fortran);
        tests.test("Terminate cancels a debugged job that is still queued", this::queued);
        showJobs();
        workspace.delete();
    }

    private void createProject() throws Exception {
        workspace.create();
        lines = Files.readString(Site.HOME.resolve("relaxing.c")).replaceAll("\\\\033.*begins", "begins").lines()
                .toList();
        workspace.write("src/heat.c", String.join("\n", lines) + "\n");
        workspace.write("src/unused.c", "int unused(void) { return 0; }\n");
        workspace.write(".rmproxy.yaml", "host: login.tambo\nremote: relaxing\n");
        for (String mode : List.of("crash", "wait")) {
            workspace.write(mode + ".yaml", """
                    name: %s
                    build: mpicc.openmpi -g -O0 -o heat src/heat.c
                    command: [./heat, %s]
                    tasks: 3
                    """.formatted(mode, mode));
        }
    }

    private int line(String words) {
        return IntStream.range(0, lines.size()).filter(index -> lines.get(index).contains(words)).findFirst()
                .orElseThrow() + 1;
    }

    private static void showJobs() throws Exception {
        run(() -> PlatformUI.getWorkbench().showPerspective("rmproxy.eclipse.perspective", window()));
    }

    /** Opens the file, and gives the ruler after these mouse events on a line. */
    private static Control onRuler(IFile file, String editorId, int line, int button, int... events) throws Exception {
        return get(() -> {
            window().getActivePage().closeAllEditors(false);
            var editor = (ITextEditor) IDE.openEditor(window().getActivePage(), file, editorId);
            var text = (StyledText) editor.getAdapter(Control.class);
            text.setTopIndex(line - 1);
            var ruler = (Composite) editor.getAdapter(IVerticalRulerInfo.class).getControl();
            for (int type : events) {
                var event = new Event();
                event.button = button;
                event.y = text.getLinePixel(line - 1) + 2;
                ruler.getChildren()[0].notifyListeners(type, event);
            }
            return ruler;
        });
    }

    /** Waits until the Debug view has selected a frame of these ranks, and the editor is at its line. */
    private void stopsAt(String ranks, int line) throws Exception {
        String name = ranks + " at heat.c:" + line;
        until("a frame of " + name + " to be selected",
                () -> DebugUITools.getDebugContext() instanceof IStackFrame frame
                        && frame.isSuspended() && frame.getThread().getName().startsWith(name));
        sees(main(), name);
        showsLine(line);
    }

    private void showsLine(int line) throws Exception {
        until("the editor to show line " + line,
                () -> window().getActivePage().getActiveEditor() instanceof ITextEditor editor
                        && source.equals(ResourceUtil.getFile(editor.getEditorInput()))
                        && ((ITextSelection) editor.getSelectionProvider().getSelection()).getStartLine() == line - 1);
    }

    private static void unfold(String cells) throws Exception {
        TreeItem row = find("a row " + cells + " that unfolds",
                () -> all(window().getShell(), Tree.class).flatMap(tree -> Screen.rows(tree.getItems()))
                        .filter(it -> Screen.text(it).startsWith(cells) && it.getItemCount() > 0).findFirst());
        run(() -> {
            var event = new Event();
            event.item = row;
            row.getParent().notifyListeners(SWT.Expand, event);
            row.setExpanded(true);
        });
    }

    private static void chooseRanks(String ranks) throws Exception {
        run(() -> window().getActivePage().showView(IDebugUIConstants.ID_DEBUG_VIEW));
        menu(select(main(), ", stepping "), "Choose Ranks to Step…");
        Shell dialog = shell("Choose Ranks to Step");
        type(dialog, "Ranks:", ranks);
        close(dialog, "OK");
        sees(main(), ranks.isEmpty() ? "stepping all ranks" : "stepping only " + ranks);
    }

    private void launch() throws Exception {
        String plain = "org.eclipse.ui.DefaultTextEditor";
        int second = line("/* second */");
        for (int count : List.of(1, 0)) {
            onRuler(source, plain, second, 1, SWT.MouseDown, SWT.MouseDoubleClick);
            until(count + " breakpoints", () -> breakpoints.getBreakpoints().length == count);
        }
        onRuler(workspace.file("src/unused.c"), "org.eclipse.ui.genericeditor.GenericEditor", 1, 1, SWT.MouseDown,
                SWT.MouseDoubleClick);
        until("a breakpoint from the generic editor", () -> breakpoints.getBreakpoints().length == 1);
        menu(onRuler(source, plain, second, 3, SWT.MouseDown), "Breakpoint Condition…");
        Shell dialog = shell("Breakpoint Condition");
        type(dialog, "Ranks:", "some");
        Screen.button(dialog, "OK", false);
        type(dialog, "Ranks:", "");
        type(dialog, "Condition:", "step == 1");
        close(dialog, "OK");
        run(() -> window().getActivePage().closeAllEditors(false));

        workspace.menu("crash.yaml", "Debug As", "Parallel Job");
        stopsAt("ranks 0-2", second);
        console = Launching.console("crash.yaml", "running");
        Launching.prints(console, "the breakpoint at unused.c:1 is not set");
        Launching.prints(console, "begins");
        sees(main(), "step|1");
        select(main(), "residual|NaN on rank 2");
        sees(main(), "min 1 (rank 0), max 1.5 (rank 1)");
        unfold("residual|");
        sees(main(), "rank 1|1.5");
        shoot("debugger");
    }

    private void step() throws Exception {
        int second = line("/* second */");
        tool("Step Over");
        stopsAt("ranks 0-2", second + 1);
        chooseRanks("1");
        stopsAt("rank 1", second + 1);
        Site.cutLink();
        tool("Step Over");
        stopsAt("rank 1", second + 2);
        sees(main(), "ranks 0,2 at heat.c:" + (second + 1));
        shoot("debugger-set");
        chooseRanks("");
        run(() -> console.getDocument().replace(console.getDocument().getLength(), 0, "print grid->rank * 111\n"));
        Launching.prints(console, "max 222 (rank 2)");
    }

    private void cdt() throws Exception {
        CdtBreakpoint.onLine(source, line("/* call */"), "step == 2");
        tool("Resume");
        stopsAt("ranks 0-2", line("/* call */"));
        unfold("grid|");
        sees(main(), "rank|0 to 2");
        unfold("cells|");
        unfold("[200...249]");
        sees(main(), "[201]|NaN on rank 2");

        var expressions = DebugPlugin.getDefault().getExpressionManager();
        expressions.addExpression(expressions.newWatchExpression("grid.rank + 10"));
        run(() -> window().getActivePage().showView(IDebugUIConstants.ID_EXPRESSION_VIEW));
        sees(main(), "10 to 12");
        expressions.removeExpressions(expressions.getExpressions());

        CdtBreakpoint.onFunction(source, "relax");
        tool("Resume");
        stopsAt("ranks 0-2", line("/* first */"));
        run(() -> window().getActivePage().showView(IDebugUIConstants.ID_BREAKPOINT_VIEW));
        sees(main(), "heat.c [line: " + line("/* second */") + "] if step == 1");
    }

    private void crash() throws Exception {
        run(() -> window().getActivePage().showView(IDebugUIConstants.ID_VARIABLE_VIEW));
        tool("Resume");
        stopsAt("rank 1", line("/* crash */"));
        sees(main(), "(SIGSEGV)");
        sees(main(), "ranks 0,2, waiting in MPI_Barrier");
        shoot("debugger-crash");
        tool("Terminate");
        await("Slurm to have cancelled it", () -> Site.slurm("crash", "%T").equals("CANCELLED"));
        allEnd();
    }

    private static Link keptNodes(String words) throws Exception {
        return find("the status bar to say " + words,
                () -> all(window().getShell(), Link.class).filter(it -> it.getText().contains(words)).findFirst());
    }

    private void keepAndLook() throws Exception {
        Inside.onCluster("Keep Nodes…");
        Shell dialog = shell("Keep Nodes");
        type(dialog, "Tasks:", "3");
        type(dialog, "Time limit:", "25m");
        shoot("keep-nodes");
        close(dialog, "OK");
        keptNodes("1 node kept · 2");
        workspace.menu("wait.yaml", "Run As", "Parallel Job");
        console = Launching.console("wait.yaml", "job " + Site.slurm("kept", "%i") + "-1 running");
        until("all ranks to begin", () -> console.getDocument().get().split("begins", -1).length == 4);
        same("", Site.slurm("wait", "%i"));

        run(() -> window().getActivePage().closeAllEditors(false));
        onJob("|wait|running|", "Where Is It Stuck?");
        var stacks = (Tree) select(main(), "main|heat.c:" + line("idle(grid.rank)"));
        post(() -> {
            var event = new Event();
            event.item = stacks.getSelection()[0];
            stacks.notifyListeners(SWT.DefaultSelection, event);
        });
        showsLine(line("idle(grid.rank)"));
        shoot("stacks");
    }

    private void attach() throws Exception {
        onJob("|wait|running|", "Attach Debugger");
        stopsInIdle();
        int after = line("goes on");
        onRuler(source, "org.eclipse.ui.DefaultTextEditor", after, 1, SWT.MouseDown, SWT.MouseDoubleClick);
        until("the breakpoint", () -> breakpoints.getBreakpoints().length == 1);
        Site.asUser("touch relaxing/go");
        tool("Resume");
        stopsAt("ranks 0-2", after);
        tool("Terminate");
        Launching.console("wait.yaml", "completed (exit code 0)");
        breakpoints.removeBreakpoints(breakpoints.getBreakpoints(), true);
    }

    private static void allEnd() throws Exception {
        until("the launches to end", () -> Stream.of(DebugPlugin.getDefault().getLaunchManager().getLaunches())
                .allMatch(ILaunch::isTerminated));
    }

    private void outside() throws Exception {
        Site.asUser("mpicc.openmpi -g -o outside relaxing.c && mkdir elsewhere && cd elsewhere"
                + " && proxyctl submit --name outside -n 2 -- ../outside wait");
        String id = Site.slurm("outside", "%i");
        await("both ranks to begin", () -> Site.asUser("proxyctl logs " + id).split("begins", -1).length == 3);
        showJobs();
        onJob("|outside|running|", "Attach Debugger");
        until("the cluster's file to open",
                () -> window().getActivePage().getActiveEditor() instanceof ITextEditor editor
                        && editor.getTitle().equals("relaxing.c (on Campus)") && !editor.isEditable());
        sees(main(), "static void idle(int rank)");
        until("the instruction pointer", Debugging::hasInstructionPointer);
        shoot("debugger-outside");
        tool("Resume");
        sees(main(), "stepping all ranks\nranks 0-1\n");
        select(main(), "Job " + id + ", stepping");
        tool("Suspend");
        stopsInIdle();
        onJob("|outside|running|", "Where Is It Stuck?");
        sees(main(), "idle|relaxing.c:");
        tool("Disconnect");
        allEnd();
        run(() -> window().getActivePage().showView(IDebugUIConstants.ID_DEBUG_VIEW));
        sees(main(), "<terminated> outside [Parallel Job] detached from job " + id);
        Site.asUser("touch elsewhere/go");
        await("the job to run to its end", () -> Site.slurm("outside", "%T").equals("COMPLETED"));
    }

    private static boolean hasInstructionPointer() {
        var editor = (ITextEditor) window().getActivePage().getActiveEditor();
        var types = new ArrayList<String>();
        editor.getDocumentProvider().getAnnotationModel(editor.getEditorInput()).getAnnotationIterator()
                .forEachRemaining(annotation -> types.add(annotation.getType()));
        return types.contains(IDebugUIConstants.ANNOTATION_TYPE_INSTRUCTION_POINTER_CURRENT);
    }

    private void fortran() throws Exception {
        workspace.write("wave.f90", """
                program wave
                  use mpi
                  integer :: me, failure
                  real :: u(-1:1)
                  call MPI_Init(failure)
                  call MPI_Comm_rank(MPI_COMM_WORLD, me, failure)
                  u = [0.5, 7.25, real(me)]
                  call MPI_Barrier(MPI_COMM_WORLD, failure)
                  call MPI_Finalize(failure)
                end program
                """);
        workspace.write("wave.yaml", "build: mpifort.openmpi -g -O0 -o wave wave.f90\ncommand: [./wave]\ntasks: 3\n");
        menu(onRuler(workspace.file("wave.f90"), "org.eclipse.ui.DefaultTextEditor", 8, 3, SWT.MouseDown),
                "Breakpoint Condition…");
        Shell dialog = shell("Breakpoint Condition");
        type(dialog, "Ranks:", "1-2");
        close(dialog, "OK");
        workspace.menu("wave.yaml", "Debug As", "Parallel Job");
        run(() -> window().getActivePage().showView(IDebugUIConstants.ID_DEBUG_VIEW));
        sees(main(), "ranks 1-2 at wave.f90:8");
        sees(main(), "rank 0, waiting in");
        run(() -> window().getActivePage().showView(IDebugUIConstants.ID_VARIABLE_VIEW));
        sees(main(), "me|1 to 2");
        unfold("u|");
        sees(main(), "|7.25");
        shoot("debugger-fortran");
        tool("Resume");
        Launching.console("wave.yaml", "completed (exit code 0)");
        allEnd();
        breakpoints.removeBreakpoints(breakpoints.getBreakpoints(), true);
    }

    private void queued() throws Exception {
        workspace.write("later.yaml", "name: later\ncommand: [./heat]\nscheduler_args: [--begin=now+1hour]\n");
        workspace.menu("later.yaml", "Debug As", "Parallel Job");
        run(() -> window().getActivePage().showView(IDebugUIConstants.ID_DEBUG_VIEW));
        select(main(), "waiting for its ranks");
        until("the job to be selected",
                () -> DebugUITools.getDebugContext() instanceof IDebugTarget job && job.canTerminate());
        tool("Terminate");
        await("Slurm to have cancelled it", () -> Site.slurm("later", "%T").equals("CANCELLED"));
        allEnd();
    }

    private static void stopsInIdle() throws Exception {
        until("a frame in idle to be selected", () -> DebugUITools.getDebugContext() instanceof IStackFrame frame
                && frame.isSuspended() && frame.getName().equals("idle"));
    }

    private void release() throws Exception {
        workspace.menu("wait.yaml", "Debug As", "Parallel Job");
        Launching.console("wait.yaml", "job " + Site.slurm("kept", "%i") + "-2 completed");
        allEnd();

        Link release = keptNodes("Release");
        post(() -> release.notifyListeners(SWT.Selection, new Event()));
        close(shell("Release Nodes"), "Release");
        until("the status bar to be empty", () -> release.getText().isEmpty());
        await("Slurm to have the node back", () -> Site.command("squeue", "--noheader").isEmpty());
    }
}

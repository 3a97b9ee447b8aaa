package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Screen.all;
import static rmproxy.eclipse.test.Screen.choose;
import static rmproxy.eclipse.test.Screen.click;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.find;
import static rmproxy.eclipse.test.Screen.get;
import static rmproxy.eclipse.test.Screen.menu;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.tab;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.io.ByteArrayInputStream;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.resources.IProject;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.NullProgressMonitor;
import org.eclipse.jface.text.IDocument;
import org.eclipse.jface.viewers.StructuredSelection;
import org.eclipse.jface.viewers.Viewer;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Text;
import org.eclipse.swt.widgets.Tree;
import org.eclipse.ui.IPageLayout;
import org.eclipse.ui.IViewPart;
import org.eclipse.ui.console.TextConsole;
import org.eclipse.ui.ide.IDE;
import org.eclipse.ui.part.ISetSelectionTarget;
import org.eclipse.ui.texteditor.ITextEditor;

final class Editing {
    private static final IProject PROJECT = ResourcesPlugin.getWorkspace().getRoot().getProject("airfoil");
    private static final String SCRIPT = """
            #!/bin/sh
            #SBATCH --job-name=mesh
            #SBATCH --partition=debgu
            #SBATCH --nodes=2
            #SBATCH --time=00:10:00

            echo "meshing on $SLURM_JOB_NUM_NODES nodes"
            """;

    private Editing() {
    }

    static IFile write(String name, String text) throws CoreException {
        IFile file = PROJECT.getFile(name);
        file.create(new ByteArrayInputStream(text.getBytes(StandardCharsets.UTF_8)), true, null);
        return file;
    }

    static ITextEditor open(String name) throws Exception {
        return get(() -> (ITextEditor) IDE.openEditor(window().getActivePage(), PROJECT.getFile(name),
                "org.eclipse.ui.DefaultTextEditor"));
    }

    private static IDocument document(ITextEditor editor) {
        return editor.getDocumentProvider().getDocument(editor.getEditorInput());
    }

    static void save(ITextEditor editor, String text) throws Exception {
        run(() -> {
            document(editor).set(text);
            editor.doSave(new NullProgressMonitor());
        });
    }

    private static IMarker[] problems(IFile file) throws CoreException {
        return file.findMarkers(IMarker.PROBLEM, true, IResource.DEPTH_ZERO);
    }

    static IMarker problem(String name, String words) throws Exception {
        return find("a marker that says " + words, () -> Stream.of(problems(PROJECT.getFile(name)))
                .filter(marker -> marker.getAttribute(IMarker.MESSAGE, "").contains(words)).findFirst());
    }

    private static void marks(String name, String message, int line, String word) throws Exception {
        IMarker marker = problem(name, message);
        same(IMarker.SEVERITY_ERROR, marker.getAttribute(IMarker.SEVERITY));
        same(line, marker.getAttribute(IMarker.LINE_NUMBER));
        ITextEditor editor = open(name);
        same(word, get(() -> document(editor).get().substring(marker.getAttribute(IMarker.CHAR_START, 0),
                marker.getAttribute(IMarker.CHAR_END, 0))));
        run(() -> {
            IDE.getMarkerHelpRegistry().getResolutions(marker)[0].run(marker);
        });
        until("the fix to clear the markers", () -> problems(PROJECT.getFile(name)).length == 0);
    }

    static void lintOnSave() throws Exception {
        PROJECT.create(null);
        PROJECT.open(null);
        PROJECT.setDefaultCharset("UTF-8", null);
        IFile other = write("compose.yaml", "services:\n  web:\n    command: [serve]\n");
        write("mesh.sh", "");
        save(open("mesh.sh"), SCRIPT);
        marks("mesh.sh", "did you mean `debug`", 3, "debgu");
        // As Windows saves it, and with a character that Java counts twice.
        write("hello.yaml", "\uFEFF# \uD83D\uDE80\r\ncommand: [./hello_mpi]\r\nnodes: 2\r\ntaks: 4\r\n");
        marks("hello.yaml", "taks", 4, "taks");
        write("marked.job", "\uFEFF" + SCRIPT);
        IMarker queue = problem("marked.job", "debgu");
        ITextEditor editor = open("marked.job");
        same(get(() -> document(editor).get().indexOf("debgu")), queue.getAttribute(IMarker.CHAR_START));
        run(() -> window().getActivePage().closeEditor(editor, false));
        PROJECT.getFile("marked.job").delete(true, null);
        same(0, problems(other).length);
        other.delete(true, null);
    }

    static void runFile(String name) throws Exception {
        Tree explorer = get(() -> {
            IViewPart view = window().getActivePage().showView(IPageLayout.ID_PROJECT_EXPLORER);
            ((ISetSelectionTarget) view).selectReveal(new StructuredSelection(PROJECT.getFile(name)));
            return (Tree) ((Viewer) view.getSite().getSelectionProvider()).getControl();
        });
        until(name + " to be selected", () -> {
            IViewPart view = window().getActivePage().findView(IPageLayout.ID_PROJECT_EXPLORER);
            ((ISetSelectionTarget) view).selectReveal(new StructuredSelection(PROJECT.getFile(name)));
            return Stream.of(explorer.getSelection()).anyMatch(item -> item.getText().equals(name));
        });
        menu(explorer, "Run As", "Parallel Job");
    }

    static void runAs() throws Exception {
        runFile("mesh.sh");
        Launching.prints(Launching.console("mesh.sh", "completed (exit code 0)"), "meshing on 2 nodes");
        same("debug", Site.slurm("mesh", "%P"));

        runFile("hello.yaml");
        Launching.prints(Launching.console("hello.yaml", "completed (exit code 0)"), "rank 3 of 4");

        write("sweep.sbatch", "#!/bin/sh\n#SBATCH -J sweep\n#SBATCH --array=1-2\necho angle $SLURM_ARRAY_TASK_ID\n");
        runFile("sweep.sbatch");
        TextConsole sweep = Launching.console("sweep.sbatch", "completed (2 completed");
        Launching.prints(sweep, "angle 1");
        Launching.prints(sweep, "angle 2");

        IFile refused = write("refused.sh", SCRIPT);
        runFile("refused.sh");
        Shell error = shell("Problem Occurred");
        sees(error, "did you mean `debug`");
        shoot("refused-submit");
        close(error, "OK");
        refused.delete(true, null);

        refused = write("ampersand.sh", SCRIPT.replace("debgu", "r&d"));
        runFile("ampersand.sh");
        error = shell("Problem Occurred");
        sees(error, "r&d");
        close(error, "OK");
        refused.delete(true, null);
    }

    static void overrideSpec() throws Exception {
        IFile spec = write("tuned.yaml", """
                command: [./solver]
                time: 1:30:00
                account: elsewhere
                env: {MESH: sphere}
                clusters: {tambo: {tasks: 2, memory_per_cpu: 1G, queue: batch, account: null}}
                """);
        Shell dialog = Launching.newJob("tuned", "/airfoil/absent.yaml", "");
        choose(dialog, "Kind:", "Batch script or spec in the workspace");
        sees(dialog, "the workspace has no file");
        type(dialog, "Path:", "/airfoil/tuned.yaml");
        type(dialog, "Modules:", "gcc/12 fftw");
        tab(dialog, "Resources");
        type(dialog, "Tasks:", "3");
        type(dialog, "Memory per node:", "50M");
        tab(dialog, "Preview");
        click(dialog, "Show the whole script");
        for (String words : List.of("--mem=50M", "--ntasks=3", "--time=01:30:00", "--partition=batch", "sphere",
                "fftw")) {
            sees(dialog, words);
        }
        same(false, get(() -> all(dialog, Text.class).anyMatch(text -> text.getText().contains("elsewhere"))));
        click(dialog, "Apply");
        close(dialog, "Close");
        spec.delete(true, null);
    }

    /** Leaves a mistake in view. */
    static void misspell() throws Exception {
        save(open("mesh.sh"), SCRIPT);
        problem("mesh.sh", "debgu");
    }
}

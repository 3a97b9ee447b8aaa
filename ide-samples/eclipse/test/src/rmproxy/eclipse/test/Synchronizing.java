package rmproxy.eclipse.test;

import static rmproxy.eclipse.test.Launching.console;
import static rmproxy.eclipse.test.Launching.prints;
import static rmproxy.eclipse.test.Screen.await;
import static rmproxy.eclipse.test.Screen.click;
import static rmproxy.eclipse.test.Screen.close;
import static rmproxy.eclipse.test.Screen.find;
import static rmproxy.eclipse.test.Screen.get;
import static rmproxy.eclipse.test.Screen.main;
import static rmproxy.eclipse.test.Screen.onJob;
import static rmproxy.eclipse.test.Screen.post;
import static rmproxy.eclipse.test.Screen.run;
import static rmproxy.eclipse.test.Screen.same;
import static rmproxy.eclipse.test.Screen.sees;
import static rmproxy.eclipse.test.Screen.select;
import static rmproxy.eclipse.test.Screen.shell;
import static rmproxy.eclipse.test.Screen.shoot;
import static rmproxy.eclipse.test.Screen.type;
import static rmproxy.eclipse.test.Screen.until;
import static rmproxy.eclipse.test.Screen.window;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.Stream;
import org.eclipse.core.resources.IMarker;
import org.eclipse.core.resources.IResource;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.ui.DebugUITools;
import org.eclipse.jface.text.ITextSelection;
import org.eclipse.swt.SWT;
import org.eclipse.swt.custom.StyledText;
import org.eclipse.swt.widgets.Button;
import org.eclipse.swt.widgets.Control;
import org.eclipse.swt.widgets.Event;
import org.eclipse.swt.widgets.Shell;
import org.eclipse.swt.widgets.Table;
import org.eclipse.ui.console.ConsolePlugin;
import org.eclipse.ui.console.IHyperlink;
import org.eclipse.ui.console.TextConsole;
import org.eclipse.ui.ide.ResourceUtil;
import org.eclipse.ui.texteditor.ITextEditor;

/** A synchronized project, from its wizard to its results. Each test builds on the one before. */
final class Synchronizing implements Scenario {
    private static final String SPEC = """
            name: plate
            build: cd src && cc -o ../plate main.c
            command: [sh, -c, 'while test -e ~/plate-gate; do sleep 0.1; done; ./plate | tee results/out.txt']
            outputs: [results/*]
            """;

    private final Workspace plate = new Workspace("plate");
    private final Path remote = Site.HOME.resolve("plate");

    @Override
    public void play(Tests tests) {
        tests.test("the wizard ties a project to a folder, and syncs it", this::wizard);
        tests.test("a compiler's error is a marker and a link", this::compilerError);
        tests.test("Run saves, syncs, builds, submits and fetches a frozen run", this::frozenRun);
        tests.test("Resubmit offers today's code", this::resubmit);
        tests.test("a sync's conflicts are compared, and settled file by file", this::syncConflicts);
        tests.test("a conflict is settled without the launch that it stopped", this::settleWithoutLaunch);
        tests.test("a fetch keeps a local edit until the user gives it up", this::fetchConflict);
        tests.test("a run configuration follows the new names of its file and its project", this::rename);
        tests.test("a program runs in the project that its configuration names", this::program);
        tests.test("Run As goes to the connection in view, and says what it did not send", this::outsideProject);
    }

    private static String source(String words) {
        return "#include <stdio.h>\nint main(void) {\n    puts(" + words + ");\n}\n";
    }

    private void wizard() throws Exception {
        plate.create();
        plate.write("job.yaml", SPEC);
        plate.write("src/main.c", source("dt"));
        plate.write("main.c", "/* Not the one that is compiled. */\n\n\n");
        plate.write("notes.txt", "first\n");
        plate.write(".gitignore", "results/\n*.key\n");
        plate.write("secret.key", "private");
        plate.write("tool.sh", "#!/bin/sh\n");
        plate.path("tool.sh").toFile().setExecutable(true);
        Files.createSymbolicLink(plate.path("latest"), Path.of("notes.txt"));
        byte[] mesh = new byte[1_300_000];
        new Random(1).nextBytes(mesh);
        Files.write(plate.path("mesh é.bin"), mesh);

        plate.menu("", "Synchronize with a Cluster…");
        Shell wizard = shell("Synchronized Project");
        type(wizard, "Project:", "a/b");
        Screen.button(wizard, "Finish", false);
        type(wizard, "Project:", "plate");
        shoot("project-wizard");
        close(wizard, "Finish");
        prints(plate.console(), "sent 8 files");
        same(true, plate.read(".rmproxy.yaml").startsWith("host: login.tambo\nremote: ~/plate\n"));
        same(true, Arrays.equals(mesh, Files.readAllBytes(remote.resolve("mesh é.bin"))));
        same(true, Files.isExecutable(remote.resolve("tool.sh")));
        same(Path.of("notes.txt"), Files.readSymbolicLink(remote.resolve("latest")));
        same(false, Stream.of("secret.key", ".project").map(remote::resolve).anyMatch(Files::exists));

        Files.delete(plate.path("tool.sh"));
        plate.menu("src/main.c", "Sync Project");
        prints(plate.console(), "deleted 1");
        same(false, Files.exists(remote.resolve("tool.sh")));
    }

    private void compilerError() throws Exception {
        plate.menu("src/main.c", "Run As", "Parallel Job");
        close(shell("Problem Occurred"), "OK");
        IMarker marker = Stream.of(problems()).filter(it -> it.getAttribute(IMarker.MESSAGE, "").contains("dt"))
                .findFirst().orElseThrow();
        same(List.of(plate.file("src/main.c"), 3, IMarker.SEVERITY_ERROR), List.of(marker.getResource(),
                marker.getAttribute(IMarker.LINE_NUMBER), marker.getAttribute(IMarker.SEVERITY)));
        TextConsole build = console("job.yaml", "build failed");
        IHyperlink link = find("a link", () -> Optional.of(build.getDocument().get().indexOf("main.c:3:"))
                .filter(offset -> offset >= 0).map(build::getHyperlink));
        run(link::linkActivated);
        until("the error's line to be shown",
                () -> window().getActivePage().getActiveEditor() instanceof ITextEditor editor
                        && plate.file("src/main.c").equals(ResourceUtil.getFile(editor.getEditorInput()))
                        && ((ITextSelection) editor.getSelectionProvider().getSelection()).getStartLine() == 2);
        shoot("project-build-error");
        same("", Site.slurm("plate", "%i"));
    }

    private void frozenRun() throws Exception {
        Site.touch("plate-gate");
        try {
            plate.edit("src/main.c", source("\"warm\""));
            String id = start();
            same(0, problems().length);
            plate.edit("src/main.c", source("\"hot\""));
            String later = start();
            Site.cutLink();
            Files.delete(Site.HOME.resolve("plate-gate"));
            prints(console("job.yaml", "job " + id + " completed"), "runs/" + id + "-plate/results/out.txt");
            prints(console("job.yaml", "job " + later + " completed"), "fetched");
            same("warm\n", plate.read("runs/" + id + "-plate/results/out.txt"));
            same("hot\n", plate.read("runs/" + later + "-plate/results/out.txt"));
            await("the workspace to have the result", plate.file("runs/" + id + "-plate/results/out.txt")::exists);
            shoot("project-run");
        } finally {
            Files.deleteIfExists(Site.HOME.resolve("plate-gate"));
        }
    }

    private void resubmit() throws Exception {
        String first = latestJob();
        plate.edit("src/main.c", source("\"boiling\""));
        for (boolean isLatest : List.of(false, true)) {
            String before = latestJob();
            onJob(first + "|plate|completed|", "Resubmit");
            Shell question = shell("Resubmit Job " + first);
            sees(question, "src/main.c");
            shoot("project-resubmit");
            close(question, isLatest ? "Resubmit with Today's Code" : "Resubmit Without the Changes");
            String id = jobAfter(before);
            TextConsole console = console("plate", "job " + id + " completed");
            prints(console, "fetched");
            same(!isLatest, get(() -> console.getDocument().get().contains("without your changes")));
            same(isLatest ? "boiling\n" : "hot\n", plate.read("runs/" + id + "-plate/results/out.txt"));
        }
    }

    private void syncConflicts() throws Exception {
        String before = latestJob();
        plate.write(".rmproxy.yaml", plate.read(".rmproxy.yaml").replace("runs: frozen", "runs: shared"));
        Site.asUser("cd plate; sed -i s/puts/printf/ src/main.c; echo theirs >notes.txt; echo >>main.c");
        plate.write("src/main.c", source("\"mine\""));
        plate.write("notes.txt", "mine\n");
        plate.menu("job.yaml", "Run As", "Parallel Job");
        console("job.yaml", "not submitted, because of conflicts");
        sees(main(), "notes.txt: changed here and on the cluster");
        onConflict("src/main.c", "Compare");
        sees(main(), "printf(");
        StyledText mine = find("the local side", () -> Screen.all(window().getShell(), StyledText.class)
                .filter(it -> it.getEditable() && it.getText().contains("\"mine\"")).findFirst());
        run(() -> mine.replaceTextRange(mine.getText().indexOf("mine"), "mine".length(), "merged"));
        until("the compare editor to be dirty", () -> window().getActivePage().getActiveEditor().isDirty());
        shoot("project-conflict");
        click(get(() -> around(mine, "Keep Mine")), "Keep Mine");
        isSettled("src/main.c");
        same(source("\"merged\""), plate.read("src/main.c"));

        same(before, latestJob());
        onConflict("notes.txt", "Take the Cluster's");
        TextConsole job = console("job.yaml", "job " + jobAfter(before) + " completed");
        same(source("\"merged\""), Files.readString(remote.resolve("src/main.c")));
        same("theirs\n", plate.read("notes.txt"));
        same(List.of("mine\n"), copies(plate.path(""), "notes.txt"));
        same(true, copies(remote, "src/main.c").get(0).contains("printf"));
        prints(job, "keeps its own version of 1 file:\n  main.c");
        prints(job, "fetched");
        same("merged\n", plate.read("results/out.txt"));
    }

    private void settleWithoutLaunch() throws Exception {
        String before = latestJob();
        Site.asUser("echo later >plate/notes.txt");
        plate.write("notes.txt", "mine again\n");
        plate.menu("job.yaml", "Run As", "Parallel Job");
        Button again = find("the offer to launch", () -> conflicts().flatMap(view -> Screen.all(view, Button.class)
                .filter(it -> Screen.text(it).equals("Then launch job.yaml")).findFirst()));
        run(() -> {
            again.setSelection(false);
            again.notifyListeners(SWT.Selection, new Event());
        });
        onConflict("notes.txt", "Keep Mine");
        prints(plate.console(), "keeps its own version of 1 file:\n  main.c");
        same("mine again\n", Files.readString(remote.resolve("notes.txt")));
        same(before, latestJob());
    }

    private void fetchConflict() throws Exception {
        plate.write("results/out.txt", "annotated\n");
        plate.write("src/main.c", source("\"cold\""));
        String id = start();
        prints(console("job.yaml", "job " + id + " completed"), "not fetched, because of conflicts");
        same("annotated\n", plate.read("results/out.txt"));
        onConflict("results/out.txt", "Keep Mine");
        isSettled("results/out.txt");
        onJob(id + "|plate|completed|", "Fetch Outputs");
        prints(plate.console(), "you keep your own version of 1 file:\n  results/out.txt");

        Site.asUser("echo rewritten >plate/results/out.txt");
        onJob(id + "|plate|completed|", "Fetch Outputs");
        prints(plate.console(), "not fetched, because of conflicts");
        onConflict("results/out.txt", "Take the Cluster's");
        await("the job's version", () -> plate.read("results/out.txt").equals("rewritten\n"));
        same(List.of("annotated\n"), copies(plate.path(""), "results/out.txt"));
        isSettled("results/out.txt");

        Path elsewhere = Files.move(plate.path("results"), Site.RUN.resolve("elsewhere"));
        Files.createSymbolicLink(plate.path("results"), elsewhere);
        Site.asUser("echo again >plate/results/out.txt");
        onJob(id + "|plate|completed|", "Fetch Outputs");
        Shell refusal = shell("Fetch Outputs");
        sees(refusal, "is a symbolic link");
        close(refusal, "OK");
        same("rewritten\n", Files.readString(elsewhere.resolve("out.txt")));
        Files.delete(plate.path("results"));
    }

    private void rename() throws Exception {
        var configuration = Stream.of(DebugPlugin.getDefault().getLaunchManager().getLaunchConfigurations())
                .filter(it -> it.getName().equals("job.yaml")).findFirst().orElseThrow();
        plate.file("job.yaml").move(plate.file("heat.yaml").getFullPath(), true, null);
        await("the new name", () -> configuration.getAttributes().containsValue("/plate/heat.yaml"));
        // After the project's rename, a file that differs would be a conflict.
        plate.write("main.c", Files.readString(remote.resolve("main.c")));
        runAgain(configuration);
        same(false, Files.exists(remote.resolve("job.yaml")));

        var renamed = new Workspace("hot plate");
        plate.project.move(renamed.project.getFullPath(), true, null);
        try {
            await("the project's new name", () -> configuration.getAttributes().containsValue("/hot plate/heat.yaml"));
            runAgain(configuration);
            same("cold\n", renamed.read("results/out.txt"));
        } finally {
            configuration.delete();
            renamed.project.move(plate.project.getFullPath(), true, null);
        }
    }

    private static void runAgain(ILaunchConfiguration configuration) throws Exception {
        String before = latestJob();
        post(() -> DebugUITools.launch(configuration, "run"));
        prints(console("job.yaml", "job " + jobAfter(before) + " completed"), "fetch");
    }

    private void program() throws Exception {
        plate.write("src/main.c", source("\"tepid\""));
        Shell dialog = Launching.newJob("direct", "./direct", "");
        type(dialog, "Project:", "plate");
        type(dialog, "Build:", "cc -o direct src/main.c");
        close(dialog, "Run");
        prints(console("direct", "completed (exit code 0)"), "tepid");
    }

    private void outsideProject() throws Exception {
        plate.file(".rmproxy.yaml").delete(true, null);
        plate.write("where.yaml", "command: [echo, here]\n");
        plate.menu("where.yaml", "Run As", "Parallel Job");
        prints(console("where.yaml", "completed"), "only where.yaml was sent");

        Shell preferences = Preferences.open();
        click(preferences, "Add…");
        Shell connection = shell("Connection");
        type(connection, "Name:", "Annex");
        type(connection, "SSH destination:", "login.tambo");
        close(connection, "OK");
        close(preferences, "Apply and Close");
        try {
            Preferences.switchTo("Annex");
            plate.menu("where.yaml", "Run As", "Parallel Job");
            console("where.yaml on Annex", "completed");
        } finally {
            Preferences.switchTo("Campus");
            preferences = Preferences.open();
            select(preferences, "Annex|");
            click(preferences, "Remove");
            close(preferences, "Apply and Close");
        }

        run(() -> window().getActivePage().hideView(window().getActivePage().findView("rmproxy.eclipse.conflicts")));
        ConsolePlugin.getDefault().getConsoleManager().removeConsoles(new TextConsole[]{plate.console()});
        plate.delete();
    }

    /** Runs the spec, and gives its job's id. */
    private String start() throws Exception {
        String before = latestJob();
        plate.menu("job.yaml", "Run As", "Parallel Job");
        String id = jobAfter(before);
        console("job.yaml", "job " + id + " ");
        return id;
    }

    private static String latestJob() throws Exception {
        return Site.slurm("plate", "%i").lines().map(Integer::valueOf).reduce(0, Math::max).toString();
    }

    private static String jobAfter(String before) throws Exception {
        await("a new job", () -> Integer.parseInt(latestJob()) > Integer.parseInt(before));
        return latestJob();
    }

    private IMarker[] problems() throws Exception {
        return plate.project.findMarkers("rmproxy.eclipse.buildProblem", false, IResource.DEPTH_INFINITE);
    }

    /** Brings the view to the front. */
    private static Optional<Control> conflicts() throws Exception {
        window().getActivePage().showView("rmproxy.eclipse.conflicts");
        return Screen.all(window().getShell(), Button.class).filter(it -> Screen.text(it).equals("Compare")).findFirst()
                .map(it -> it.getParent().getParent());
    }

    private static void onConflict(String path, String button) throws Exception {
        Control view = find("the conflict of " + path, () -> conflicts().filter(it -> lists(it, path)));
        select(view, "plate/" + path + "|");
        click(view, button);
    }

    private static void isSettled(String path) throws Exception {
        find(path + " to be settled", () -> conflicts().filter(it -> !lists(it, path)));
    }

    private static boolean lists(Control view, String path) {
        return Screen.all(view, Table.class).anyMatch(it -> Screen.text(it).contains("plate/" + path + "|"));
    }

    /** The nearest parent that has a control with that label. */
    private static Control around(Control inner, String label) {
        return Screen.all(inner, Control.class).anyMatch(it -> Screen.text(it).equals(label))
                ? inner
                : around(inner.getParent(), label);
    }

    private static List<String> copies(Path root, String path) throws Exception {
        try (Stream<Path> times = Files.list(root.resolve(".rmproxy/replaced"))) {
            Optional<Path> copy = times.map(time -> time.resolve(path)).filter(Files::exists).findFirst();
            return copy.isPresent() ? List.of(Files.readString(copy.get())) : List.of();
        }
    }
}

package rmproxy.eclipse.launch;

import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.IPath;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.debug.core.Launch;
import org.eclipse.jface.dialogs.MessageDialog;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Editors;
import rmproxy.eclipse.project.Fetches;
import rmproxy.eclipse.project.LocalFiles;
import rmproxy.eclipse.project.Placement;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.project.Report;
import rmproxy.eclipse.project.Transfers;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** A job again. If its code has changed since, the user chooses between today's and the one that it ran. */
public final class Resubmit {
    private static final String LATEST = "Resubmit with Today's Code";
    private static final String EXACT = "Resubmit Without the Changes";

    private final Connection connection;
    private final ClusterJob job;
    private final JsonObject params;
    private final ILaunch launch = new Launch(null, ILaunchManager.RUN_MODE, null);
    private Optional<Project> project = Optional.empty();
    private JsonObject record = new JsonObject();
    private JsonObject origin = new JsonObject();

    private Resubmit(Connection connection, ClusterJob job, JsonObject options) {
        this.connection = connection;
        this.job = job;
        params = job.params();
        options.entrySet().forEach(option -> params.add(option.getKey(), option.getValue()));
    }

    /** {@code failedOnly} repeats only the elements of an array that did not complete. */
    public static void start(Connection connection, ClusterJob job, boolean failedOnly) {
        start(connection, job, Json.object("failed_only", failedOnly));
    }

    /** {@code options} are more parameters of {@code job.resubmit}, such as {@code changes}. */
    public static void start(Connection connection, ClusterJob job, JsonObject options) {
        connection.connect();
        Background.start("Resubmit Job " + job.label(), new Resubmit(connection, job, options)::run);
    }

    private void run() throws ProxyException, CoreException, InterruptedException {
        List<String> edited = connection.session().has("records") ? look() : List.of();
        String choice = edited.isEmpty() ? EXACT : Editors.onScreen(() -> ask(edited));
        if (choice == null) {
            return;
        }
        ILaunchManager launches = DebugPlugin.getDefault().getLaunchManager();
        launches.addLaunch(launch);
        try {
            if (choice.equals(LATEST)) {
                sendLatest();
            } else {
                sendAsItWas(edited);
            }
        } finally {
            if (!launch.hasChildren()) {
                launches.removeLaunch(launch);
            }
        }
    }

    /** Reads the job's record, and gives the files whose changes a plain resubmit would not run. */
    private List<String> look() throws ProxyException, InterruptedException {
        project = Fetches.projectOf(connection, job);
        if (project.isPresent()) {
            Editors.save(project.get().containers());
            project = Optional.of(Project.at(project.get().root()));
        }
        record = connection.insist("job.show", job.params()).getAsJsonObject();
        origin = record.get("origin") instanceof JsonObject known ? known : origin;
        var edited = new LinkedHashSet<String>();
        if (project.isPresent()) {
            edited.addAll(Transfers.unsent(connection, project.get()));
            // In a shared folder, what was synced since runs in any case.
            if (record.get("frozen").getAsBoolean() && record.get("changed_since") instanceof JsonArray paths) {
                paths.forEach(path -> edited.add(path.getAsString()));
            }
        }
        Optional<IFile> file = file();
        if (file.isPresent()) {
            Editors.save(file.get());
            Optional<String> then = text("sha256");
            if (then.isPresent() && !then.get().equals(LocalFiles.hash(Project.location(file.get()).orElseThrow()))) {
                edited.add(project.flatMap(it -> it.pathOf(file.get())).orElse(file.get().getName()));
            }
        }
        return List.copyOf(edited);
    }

    /** Cancel is the default button, since the dialog may open while the user types. */
    private String ask(List<String> edited) {
        String question = "These files have changed since job " + job.label() + " was submitted:" + Report.list(edited);
        int pressed = new MessageDialog(Ui.shell(), "Resubmit Job " + job.label(), null, Ui.literal(question),
                MessageDialog.QUESTION, 0, "Cancel", EXACT, LATEST).open();
        return pressed <= 0 ? null : List.of(EXACT, LATEST).get(pressed - 1);
    }

    private void sendAsItWas(List<String> edited) throws ProxyException, InterruptedException {
        var submission = new Submission(connection, params, launch, job.name);
        if (!edited.isEmpty()) {
            params.addProperty("code", "exact");
            submission.preface.warn("this repeats job " + job.label() + " without your changes to:"
                    + Report.list(edited));
        } else if (project.isEmpty()) {
            submission.preface.say("this repeats job " + job.label() + ". Nothing was synced or built.");
        }
        JsonObject spec = record.get("spec") instanceof JsonObject stored ? stored : new JsonObject();
        submission.send(project.filter(it -> Submission.hasResults(it, spec)));
    }

    private void sendLatest() throws ProxyException, CoreException, InterruptedException {
        connection.session().require("job_sources", "resubmitting with today's code");
        // A sync would change its files while it runs.
        if (!job.isFinal) {
            throw new ProxyException("job " + job.label() + " has not ended", "wait for it, or cancel it first");
        }
        Optional<IFile> file = file();
        if (file.isEmpty() && text("file").isPresent()) {
            throw new ProxyException("job " + job.label() + " was submitted from " + text("file").get()
                    + ", which is missing, hidden or outside the workspace", "use Run As on today's file");
        }
        JsonObject today = connection.insist("job.latest_spec",
                job.params("spec", file.isPresent() ? JobFiles.read(connection, file.get()) : null)).getAsJsonObject();
        JsonObject spec = today.getAsJsonObject("spec");
        Optional<Placement> placement = project.map(it -> new Placement(it, text("folder").orElse("")));
        placement.ifPresent(it -> it.place(spec));
        params.addProperty("code", "latest");
        params.add("spec", spec);
        new Submission(connection, params, launch, job.name).run(placement,
                Json.object("folder", origin.get("folder"), "file", origin.get("file"), "flags", today.get("flags"),
                        "sha256",
                        file.isPresent() ? LocalFiles.hash(Project.location(file.get()).orElseThrow()) : null));
    }

    /**
     * The file that the job was submitted from. Its name comes from the cluster, which must not choose just any file to
     * be sent to it: it has to be in the job's project or else in the workspace, not hidden, and no link.
     */
    private Optional<IFile> file() {
        Optional<String> named = text("file").map(file -> Placement
                .normal(file.startsWith("/") ? file : text("folder").orElse("") + "/" + file));
        Optional<IFile> found;
        if (origin.has("project")) {
            found = project.flatMap(it -> named.flatMap(path -> it.file(path.replaceFirst("^/", ""))));
        } else {
            found = named.<IPath>map(org.eclipse.core.runtime.Path::fromOSString).filter(IPath::isAbsolute)
                    .map(ResourcesPlugin.getWorkspace().getRoot()::getFileForLocation);
        }
        return found.filter(Resubmit::isPlain);
    }

    private static boolean isPlain(IFile file) {
        IPath path = file.getProjectRelativePath();
        Optional<Path> location = Project.location(file).filter(Files::isRegularFile);
        return location.isPresent() && Stream.of(path.segments()).noneMatch(name -> name.startsWith("."))
                && Stream.iterate(location.get(), Objects::nonNull, Path::getParent).limit(path.segmentCount())
                        .noneMatch(Files::isSymbolicLink);
    }

    private Optional<String> text(String field) {
        return origin.get(field) instanceof JsonPrimitive text ? Optional.of(text.getAsString()) : Optional.empty();
    }
}

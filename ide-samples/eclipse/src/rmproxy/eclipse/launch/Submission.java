package rmproxy.eclipse.launch;

import com.google.gson.JsonObject;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.debug.core.ILaunch;
import rmproxy.eclipse.console.BuildProcess;
import rmproxy.eclipse.console.JobProcess;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Fetches;
import rmproxy.eclipse.project.GitState;
import rmproxy.eclipse.project.Placement;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.project.Reservation;
import rmproxy.eclipse.project.Transcript;
import rmproxy.eclipse.project.Transfers;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** From a placed spec to a job with a console: sync, build and submit. It runs in an Eclipse job. */
final class Submission {
    /** What the job's console starts with. It takes the place of the sync's, whose warnings must not go unseen. */
    final Transcript preface = new Transcript();

    private final Connection connection;
    private final JsonObject params;
    private final ILaunch launch;
    private final String title;
    private Reservation reservation;

    /** {@code params} are those of {@code job.submit}, or with a {@code job} those of {@code job.resubmit}. */
    Submission(Connection connection, JsonObject params, ILaunch launch, String name) {
        this.connection = connection;
        this.params = params;
        this.launch = launch;
        title = name + " [Parallel Job]";
    }

    /** Gives no job if a sync has conflicts. */
    Optional<ClusterJob> run(Optional<Placement> placement, JsonObject origin)
            throws ProxyException, CoreException, InterruptedException {
        JsonObject spec = params.getAsJsonObject("spec");
        try (var build = new BuildProcess(launch, title, Job.getJobManager().currentJob()::cancel)) {
            if (placement.isPresent() && !sync(build, placement.get(), placement.get().neededFolders(spec))) {
                Transfers.repeatWhenSettled(connection, reservation.project(), launch);
                return Optional.empty();
            }
            Project project = placement.isPresent() ? reservation.project() : null;
            if (project != null) {
                origin.add("project", placement.get().project().identity());
                GitState.of(project).ifPresent(git -> origin.add("git", git));
                Optional.ofNullable(project.freeze()).ifPresent(freeze -> params.add("freeze", freeze));
            } else {
                sayNothingIsSent(origin);
            }
            // Which entry holds is for the daemon to say, and without a build it passes at once.
            if (has(spec, "build")) {
                build.build(connection, Json.object("cluster", params.get("cluster"), "spec", spec, "project",
                        project == null ? null : project.identity()), placement, preface);
                if (!params.has("job")) {
                    params.addProperty("built", true);
                }
            }
            if (connection.session().has("records")) {
                params.add("origin", origin);
            }
            return Optional.of(send(Optional.ofNullable(project).filter(it -> hasResults(it, spec))));
        } finally {
            if (reservation != null) {
                reservation.close();
            }
        }
    }

    /** Submits with no sync and no build. The job's results go to {@code fetchTo}. */
    ClusterJob send(Optional<Project> fetchTo) throws ProxyException, InterruptedException {
        // A call would send its request before it noticed.
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
        // One key for every repetition: the daemon then submits at most once.
        String key = "eclipse-" + UUID.randomUUID();
        params.addProperty("key", key);
        fetchTo.ifPresent(project -> Fetches.expect(connection, project, key));
        String doubt = "The job may have been submitted. Look in the Jobs view before you run it again.";
        try {
            String method = params.has("job") ? "job.resubmit" : "job.submit";
            ClusterJob job = Json.read(connection.insist(method, params), ClusterJob.class);
            // The daemon's notes on which code a resubmit runs. The console itself shows only warnings.
            job.diagnostics.stream().filter(found -> !found.isWarning() && found.code.endsWith("_code"))
                    .forEach(found -> preface.say(found.message));
            JobProcess.start(launch, title, connection, job, preface);
            return job;
        } catch (InterruptedException cancelled) {
            throw new ProxyException("the launch was cancelled while the job was being submitted", doubt);
        } catch (ProxyException error) {
            throw connection.state() == Connection.State.DISCONNECTED
                    ? new ProxyException(error.advice(), doubt)
                    : error;
        } finally {
            Fetches.watch(key);
        }
    }

    static boolean hasResults(Project project, JsonObject spec) {
        return project.settings().isFrozen() || has(spec, "outputs");
    }

    private boolean sync(BuildProcess build, Placement placement, List<String> needed)
            throws ProxyException, InterruptedException {
        return build.sync(console -> {
            reservation = new Reservation(connection, placement.project(), console);
            return Transfers.sync(connection, reservation.project(), needed, preface.keepingWarningsOf(console));
        });
    }

    private void sayNothingIsSent(JsonObject origin) {
        String place = connection.endpoint().place();
        if (origin.has("file")) {
            preface.warn("only " + origin.get("file").getAsString() + " was sent, as it is in no synchronized project. "
                    + "Other files are used as they are on " + place
                    + (has(params.getAsJsonObject("spec"), "outputs") ? ", and outputs are not fetched." : "."));
        } else if (JobFiles.hasProjects()) {
            preface.say("nothing was sent, as the job has no project. It runs what is on " + place + ".");
        }
    }

    private static boolean has(JsonObject spec, String field) {
        return Placement.layers(spec).stream().anyMatch(layer -> layer.has(field));
    }
}

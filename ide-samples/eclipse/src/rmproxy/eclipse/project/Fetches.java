package rmproxy.eclipse.project;

import com.google.gson.JsonObject;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import org.eclipse.core.runtime.ICoreRunnable;
import org.eclipse.core.runtime.Status;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.core.runtime.preferences.InstanceScope;
import org.osgi.service.prefs.BackingStoreException;
import org.osgi.service.prefs.Preferences;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;

/**
 * The fetches that are due when jobs end. They are kept in the workspace's preferences, so that a restart or an outage
 * only puts them off. A job's console does the fetch if it has one.
 */
public final class Fetches {
    /** The number is the version of the format. */
    private static final Preferences STORED = InstanceScope.INSTANCE.getNode(Plugin.ID).node("fetches.1");
    private static final int COALESCE_MILLIS = 200;
    /** By the key of the job. */
    private static final Map<String, Due> DUE = new ConcurrentHashMap<>();
    private static final Job SURVEY = Job.createSystem("Looking for results", (ICoreRunnable) monitor -> survey());

    /** A connection is known by its destination, which a new name leaves alone. */
    private record Due(String destination, Path root, AtomicBoolean isWatched, ReentrantLock turn) {
        Due(String destination, Path root) {
            this(destination, root, new AtomicBoolean(), new ReentrantLock());
        }
    }

    /** What a console does for a job until its end. */
    public interface Following {
        /** Gives the job as it was last seen. */
        ClusterJob follow() throws InterruptedException;
    }

    private Fetches() {
    }

    /** Takes up the fetches that the last sitting has left. */
    public static void resume() {
        try {
            for (String key : STORED.childrenNames()) {
                Preferences node = STORED.node(key);
                DUE.putIfAbsent(key, new Due(node.get("destination", ""), Path.of(node.get("root", ""))));
            }
        } catch (BackingStoreException error) {
            Plugin.log(Status.error("The fetches that were due could not be read", error));
        }
        Connections.addListener(Fetches::scheduleSurvey);
        for (Due due : DUE.values()) {
            connections(due).findFirst().ifPresent(Connection::connectQuietly);
        }
        scheduleSurvey();
    }

    /** Notes a fetch before its job is submitted. It is left alone until {@link #watch}. */
    public static void expect(Connection connection, Project project, String key) {
        var due = new Due(connection.endpoint().destination(), project.root());
        due.isWatched().set(true);
        DUE.put(key, due);
        store(() -> {
            STORED.node(key).put("destination", due.destination());
            STORED.node(key).put("root", due.root().toString());
        });
    }

    /** Call it when the submit is over, however it went. A key that names no job is forgotten. */
    public static void watch(String key) {
        Optional.ofNullable(DUE.get(key)).ifPresent(due -> due.isWatched().set(false));
        scheduleSurvey();
    }

    /** Follows a job in its console, and then does there the fetch that is due, if any. */
    public static void after(Connection connection, ClusterJob job, Report report, Following following)
            throws InterruptedException {
        Due due = DUE.get(job.identity());
        if (due == null || !due.turn().tryLock()) {
            following.follow();
            return;
        }
        try {
            ClusterJob ended = following.follow();
            if (ended.isFinal) {
                fetch(connection, ended, due, report);
            }
        } finally {
            due.turn().unlock();
            scheduleSurvey();
        }
    }

    /** Fetch Outputs, for any job of a project in the workspace. */
    public static void start(Connection connection, ClusterJob job) {
        connection.connect();
        Background.start("Fetch Outputs of Job " + job.label(), () -> {
            Project project = projectOf(connection, job).orElseThrow(
                    () -> new ProxyException("job " + job.label() + " is not of a synchronized project that is open",
                            "outputs are fetched to the project that the job ran in"));
            Transfers.fetch(connection, project, job, Map.of(), ProjectConsole.of(project.name()));
        });
    }

    /** The project of the workspace whose remote folder the job ran in. */
    public static Optional<Project> projectOf(Connection connection, ClusterJob job)
            throws ProxyException, InterruptedException {
        connection.session().require("records", "finding a job's project");
        Optional<Project> found = Optional.empty();
        for (Project project : Project.all()) {
            JsonObject identity = project.identity();
            JsonObject record;
            try {
                record = connection.insist("job.show", job.params("project", identity)).getAsJsonObject();
            } catch (ProxyException error) {
                if (!error.is("invalid_params")) {
                    throw error;
                }
                // The daemon refuses this project's `remote`, so no job ran there.
                continue;
            }
            // Of two folders here with one counterpart, the one that submitted it wins.
            boolean hasSubmitted =
                    record.get("origin") instanceof JsonObject origin && identity.equals(origin.get("project"));
            if (record.get("in_project").getAsBoolean() && (hasSubmitted || found.isEmpty())) {
                found = Optional.of(project);
            }
        }
        return found;
    }

    static void forget(String key) {
        DUE.remove(key);
        store(() -> STORED.node(key.replace('/', '_')).removeNode());
    }

    private static void scheduleSurvey() {
        if (!DUE.isEmpty()) {
            SURVEY.schedule(COALESCE_MILLIS);
        }
    }

    /** Starts the fetches of jobs that are not known to be unfinished, and that no console follows. */
    private static void survey() {
        DUE.forEach((key, due) -> connections(due).filter(it -> it.state() == Connection.State.CONNECTED).findFirst()
                .ifPresent(connection -> {
                    boolean isUnfinished =
                            connection.jobs().all().stream().anyMatch(job -> !job.isFinal && key.equals(job.key));
                    if (!isUnfinished && !due.turn().isLocked() && !due.isWatched().getAndSet(true)) {
                        Plugin.spawn("results of " + key, () -> await(connection, key, due));
                    }
                }));
    }

    private static void await(Connection connection, String key, Due due) {
        try {
            ClusterJob job = Json.read(connection.insist("job.wait", Json.object("job", key)), ClusterJob.class);
            due.turn().lockInterruptibly();
            try {
                if (DUE.containsKey(key)) {
                    fetch(connection, job, due, ProjectConsole.of(String.valueOf(due.root().getFileName())));
                }
            } finally {
                due.turn().unlock();
            }
        } catch (ProxyException error) {
            if (error.is("unknown_job")) {
                forget(key);
            }
        } catch (InterruptedException closing) {
            // It is still on record.
        }
        if (connection.state() != Connection.State.CONNECTED) {
            watch(key);
        }
    }

    /** A fetch stays on record while it has conflicts, or after the link has failed it. */
    private static void fetch(Connection connection, ClusterJob job, Due due, Report report)
            throws InterruptedException {
        try {
            if (Transfers.fetch(connection, Project.at(due.root()), job, Map.of(), report)) {
                forget(job.key);
            }
            DUE.remove(job.key);
        } catch (ProxyException error) {
            if (connection.state() == Connection.State.CONNECTED) {
                report.warn(error.advice());
                forget(job.key);
            } else {
                report.warn("the results of job " + job.label() + " will be fetched when the connection is back");
            }
        }
    }

    private static Stream<Connection> connections(Due due) {
        return Connections.all().stream().filter(it -> it.endpoint().destination().equals(due.destination()));
    }

    private interface Change {
        void make() throws BackingStoreException;
    }

    private static synchronized void store(Change change) {
        try {
            change.make();
            STORED.flush();
        } catch (BackingStoreException error) {
            Plugin.log(Status.error("The fetches that are due could not be saved", error));
        }
    }
}

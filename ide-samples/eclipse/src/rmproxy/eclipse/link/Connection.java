package rmproxy.eclipse.link;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadLocalRandom;
import org.eclipse.core.runtime.Status;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.protocol.Cluster;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/**
 * The link to one daemon, made again when it breaks. After a failure that is not the network's, only the user's own
 * act connects again: repeated logins could lock the account.
 */
public final class Connection {
    public enum State {
        UNUSED, CONNECTING, CONNECTED, RECONNECTING, DISCONNECTED
    }

    private static final long FIRST_PAUSE_MILLIS = 200;
    private static final long LONGEST_PAUSE_MILLIS = 30_000;
    /** About an hour, for a laptop between two networks. */
    private static final int SSH_ATTEMPTS = 160;
    private static final int LOCAL_ATTEMPTS = 8;
    /** A link that lasted this long was a recovery, not one more failure. */
    private static final Duration STEADY = Duration.ofSeconds(2);
    private static final int FINISHED_JOBS_FETCHED = 200;

    private final JobTable jobs = new JobTable();
    private volatile Endpoint endpoint;
    private volatile List<Cluster> clusters = List.of();

    // Guarded by this.
    private State state = State.UNUSED;
    private ProxyException failure;
    /** About the login that is under way. */
    private String warning;
    private Thread keeper;
    private Login login;
    private Session session;

    Connection(Endpoint endpoint) {
        this.endpoint = endpoint;
    }

    public Endpoint endpoint() {
        return endpoint;
    }

    void moveTo(Endpoint changed) {
        if (!changed.equals(endpoint)) {
            disconnect();
            endpoint = changed;
            clusters = List.of();
            jobs.clear();
        }
    }

    public JobTable jobs() {
        return jobs;
    }

    public List<Cluster> clusters() {
        return clusters;
    }

    /** An empty name means the default one. */
    public Optional<Cluster> cluster(String name) {
        return clusters.stream().filter(it -> name.isEmpty() ? it.isDefault : it.name.equals(name)).findFirst();
    }

    /** Whether the link is up, and its daemon has announced the feature. */
    public synchronized boolean has(String feature) {
        return session != null && session.has(feature);
    }

    public synchronized State state() {
        return state;
    }

    /** For a status line. */
    public synchronized String status() {
        if (warning != null) {
            return warning;
        }
        return switch (state) {
            case CONNECTED -> "Connected to " + endpoint.place();
            case CONNECTING -> "Connecting to " + endpoint.place() + "…";
            case RECONNECTING -> "Reconnecting: " + failure.getMessage();
            case UNUSED, DISCONNECTED -> "Not connected" + (failure == null ? "" : ": " + failure.advice());
        };
    }

    /** For what merely shows the connection, and so must not repeat a login that failed. */
    public synchronized void connectIfUnused() {
        if (state == State.UNUSED) {
            connect();
        }
    }

    /** For the user's own acts only. Does not block. */
    public synchronized void connect() {
        if (keeper == null) {
            keeper = Plugin.spawn("link to " + endpoint.name(), this::keep);
            enter(State.CONNECTING, null, null);
        }
    }

    public synchronized void disconnect() {
        if (keeper != null) {
            keeper.interrupt();
            keeper = null;
            if (login != null) {
                login.cancel();
            }
            enter(State.DISCONNECTED, null, null);
        }
    }

    /** Waits while a link is being made, and fails if none is. */
    public synchronized Session session() throws ProxyException, InterruptedException {
        while (!isUp()) {
            if (keeper == null) {
                throw failure != null
                        ? failure
                        : new ProxyException(endpoint.name() + " is not connected", "connect in the Jobs view");
            }
            wait();
        }
        return session;
    }

    /** Waits for a link, however long the user takes to make one. */
    public synchronized Session nextSession() throws InterruptedException {
        while (!isUp()) {
            wait();
        }
        return session;
    }

    /** Repeats a call until it is answered. Only for requests that are safe to repeat. */
    public JsonElement insist(String method, JsonObject params) throws ProxyException, InterruptedException {
        while (true) {
            Session current = session();
            try {
                return current.call(method, params);
            } catch (ProxyException error) {
                if (!error.isLinkLost()) {
                    throw error;
                }
            }
        }
    }

    /** Profiles can change, and a scheduler can answer late. */
    public void refreshClusters() throws ProxyException, InterruptedException {
        listClusters(session());
    }

    private void listClusters(Session from) throws ProxyException, InterruptedException {
        clusters = Json.list(from.call("cluster.list", Json.object()), "clusters", Cluster[].class);
        Connections.changed();
    }

    private boolean isUp() {
        return session != null && !session.ended().isDone();
    }

    private synchronized void enter(State next, Session link, ProxyException cause) {
        state = next;
        session = link;
        failure = cause;
        warning = null;
        notifyAll();
        Connections.changed();
    }

    private synchronized void warn(String text) {
        if (state == State.CONNECTING || state == State.RECONNECTING) {
            warning = text;
            Connections.changed();
        }
    }

    /** A keeper that was dismissed must change nothing more. */
    private synchronized void asKeeper(Runnable change) throws InterruptedException {
        if (keeper != Thread.currentThread()) {
            throw new InterruptedException();
        }
        change.run();
    }

    private void keep() {
        try {
            ProxyException cause = serveUntilHopeless();
            asKeeper(() -> {
                keeper = null;
                enter(State.DISCONNECTED, null, cause);
            });
        } catch (InterruptedException disconnected) {
            // Whoever dismissed this keeper has set the state.
        }
    }

    private ProxyException serveUntilHopeless() throws InterruptedException {
        int attempts = endpoint.isLocal() ? LOCAL_ATTEMPTS : SSH_ATTEMPTS;
        // What fails the first time is more likely a mistake than bad luck.
        int failures = attempts;
        while (true) {
            var attempt = new Login(endpoint, this::warn);
            asKeeper(() -> login = attempt);
            ProxyException cause;
            try (Session link = attempt.open()) {
                catchUp(link);
                asKeeper(() -> enter(State.CONNECTED, link, null));
                Instant opened = Instant.now();
                failures %= attempts;
                link.ended().get();
                if (opened.plus(STEADY).isBefore(Instant.now())) {
                    failures = 0;
                }
                cause = link.lost();
            } catch (ProxyException error) {
                cause = error;
            } catch (ExecutionException | RuntimeException bug) {
                Plugin.log(Status.error("The link to " + endpoint.place() + " failed", bug));
                return new ProxyException(bug.toString(), "see the Error Log");
            }
            if (!cause.isLinkLost() || ++failures >= attempts) {
                return cause;
            }
            ProxyException shown = cause;
            asKeeper(() -> enter(State.RECONNECTING, null, shown));
            // The jitter keeps the clients of a restarted login node from all coming back at once.
            long longest = Math.min(FIRST_PAUSE_MILLIS << Math.min(failures - 1, 16), LONGEST_PAUSE_MILLIS);
            Thread.sleep(ThreadLocalRandom.current().nextLong(longest / 2, longest));
        }
    }

    private void catchUp(Session link) throws ProxyException, InterruptedException {
        listClusters(link);
        link.subscribe("events", Json.object(), this::take);
        // The snapshot leaves out what ended long ago, as during a night with Eclipse closed.
        JsonElement finished = link.call("job.list", Json.object("final", true, "limit", FINISHED_JOBS_FETCHED));
        Json.list(finished, "jobs", ClusterJob[].class).forEach(jobs::put);
    }

    private void take(Item event) {
        switch (event.type) {
            case "snapshot" -> {
                jobs.replaceUnfinished(event.jobs);
                event.health.entrySet().forEach(entry -> takeHealth(entry.getKey(), entry.getValue()));
            }
            case "job" -> jobs.put(event.job);
            case "withdrawn" -> jobs.remove(event.key);
            case "health" -> takeHealth(event.cluster, event.health);
            default -> {
                return;
            }
        }
        Connections.changed();
    }

    private void takeHealth(String name, JsonElement health) {
        cluster(name).ifPresent(cluster -> cluster.health = Json.read(health, Cluster.Health.class));
    }
}

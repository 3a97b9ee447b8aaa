package rmproxy.eclipse.link;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.eclipse.core.runtime.Status;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Login.Mode;
import rmproxy.eclipse.protocol.Cluster;
import rmproxy.eclipse.protocol.ProxyException;

/**
 * The link to one daemon, made again when it breaks. After a failure that is not the network's, only the user's own
 * act connects again: repeated logins could lock the account. Nor does a prompt open without such an act.
 */
public final class Connection {
    public enum State {
        UNUSED, CONNECTING, CONNECTED, RECONNECTING, AWAITING_LOGIN, DISCONNECTED
    }

    /** What the user can do for a connection. */
    public enum Remedy {
        CONNECT, LOG_IN, INSTALL, UPGRADE
    }

    private static final long FIRST_PAUSE_MILLIS = 200;
    private static final long LONGEST_PAUSE_MILLIS = 30_000;
    /** About an hour, for a laptop between two networks. */
    private static final int SSH_ATTEMPTS = 160;
    private static final int LOCAL_ATTEMPTS = 8;
    /** A link that lasted this long was a recovery, not one more failure. */
    private static final Duration STEADY = Duration.ofSeconds(2);

    private final Inventory inventory = new Inventory();
    /** Gets a permit when the user connects while a link is being made again. */
    private final Semaphore userRequests = new Semaphore(0);
    private volatile Endpoint endpoint;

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

    /** A new name alone keeps the link. */
    synchronized void moveTo(Endpoint changed) {
        if (!changed.equals(endpoint.named(changed.name()))) {
            disconnect();
            inventory.clear();
            enter(State.UNUSED, null, null);
        }
        endpoint = changed;
    }

    public JobTable jobs() {
        return inventory.jobs;
    }

    public List<Cluster> clusters() {
        return inventory.clusters();
    }

    /** An empty name means the default one. */
    public Optional<Cluster> cluster(String name) {
        return inventory.cluster(name);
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
            case RECONNECTING -> "Reconnecting" + (failure == null ? "…" : ": " + failure.getMessage());
            case AWAITING_LOGIN -> "Not connected: " + endpoint.place() + " needs your login, so press Log In";
            case UNUSED, DISCONNECTED -> "Not connected" + (failure == null ? "" : ": " + failure.advice());
        };
    }

    public synchronized Optional<Remedy> remedy() {
        return Optional.ofNullable(switch (state) {
            case DISCONNECTED -> failure != null && login.needsInstallation() ? Remedy.INSTALL : Remedy.CONNECT;
            case AWAITING_LOGIN -> Remedy.LOG_IN;
            case CONNECTED -> Installer.isOutdated(session) ? Remedy.UPGRADE : null;
            default -> null;
        });
    }

    /** For what merely shows the connection, and so must not repeat a login that failed. */
    public synchronized void connectIfUnused() {
        if (state == State.UNUSED) {
            connect();
        }
    }

    /** As {@link #connectIfUnused}, for what the user does not see coming: a prompt waits for Log In. */
    public synchronized void connectQuietly() {
        if (state == State.UNUSED) {
            start(Mode.UNATTENDED);
        }
    }

    /** For the user's own acts only. Does not block. */
    public synchronized void connect() {
        if (keeper == null) {
            start(Mode.CONNECT);
        } else if (state == State.RECONNECTING || state == State.AWAITING_LOGIN) {
            userRequests.release();
        }
    }

    /** Puts the plug-in's own proxyctl on the host, and connects to it. Does not block. */
    public synchronized void install() {
        disconnect();
        start(Mode.INSTALL);
    }

    private void start(Mode mode) {
        keeper = Plugin.spawn("link to " + endpoint.name(), () -> keep(mode));
        enter(State.CONNECTING, null, null);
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
        inventory.listClusters(session());
    }

    private boolean isUp() {
        return session != null && !session.ended().isDone();
    }

    private synchronized void enter(State next, Session link, ProxyException cause) {
        if (next == State.CONNECTED || next == State.CONNECTING) {
            userRequests.drainPermits();
        }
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

    private void keep(Mode mode) {
        try {
            ProxyException cause = serveUntilHopeless(mode);
            asKeeper(() -> {
                keeper = null;
                enter(State.DISCONNECTED, null, cause);
            });
        } catch (InterruptedException disconnected) {
            // Whoever dismissed this keeper has set the state.
        }
    }

    private ProxyException serveUntilHopeless(Mode first) throws InterruptedException {
        int attempts = endpoint.isLocal() ? LOCAL_ATTEMPTS : SSH_ATTEMPTS;
        // What fails the first time is more likely a mistake than bad luck.
        int failures = attempts;
        Mode mode = first;
        Mode unattended = Mode.UNATTENDED;
        while (true) {
            var attempt = new Login(endpoint, mode, this::warn);
            asKeeper(() -> login = attempt);
            ProxyException cause;
            try (Session link = attempt.open()) {
                unattended = attempt.hasPrompted() ? Mode.BATCH : unattended;
                inventory.catchUp(link);
                asKeeper(() -> enter(State.CONNECTED, link, null));
                Connections.CONNECTED.forEach(Runnable::run);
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
            if (!cause.isLinkLost() && attempt.needsUser()) {
                awaitUser(State.AWAITING_LOGIN, cause, Long.MAX_VALUE);
                mode = Mode.CONNECT;
            } else if (!cause.isLinkLost() || ++failures >= attempts) {
                return cause;
            } else {
                // The jitter keeps the clients of a restarted login node from all coming back at once.
                long longest = Math.min(FIRST_PAUSE_MILLIS << Math.min(failures - 1, 16), LONGEST_PAUSE_MILLIS);
                long pause = ThreadLocalRandom.current().nextLong(longest / 2, longest);
                mode = awaitUser(State.RECONNECTING, cause, pause) ? Mode.CONNECT : unattended;
            }
        }
    }

    /** Waits in a state until the user connects, and says whether that happened in time. */
    private boolean awaitUser(State waiting, ProxyException cause, long millis) throws InterruptedException {
        asKeeper(() -> enter(waiting, null, cause));
        boolean hasAsked = userRequests.tryAcquire(millis, TimeUnit.MILLISECONDS);
        userRequests.drainPermits();
        asKeeper(() -> enter(State.RECONNECTING, null, waiting == State.RECONNECTING ? cause : null));
        return hasAsked;
    }
}

package rmproxy.eclipse.link;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.ICoreRunnable;
import org.eclipse.core.runtime.ListenerList;
import org.eclipse.core.runtime.Status;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.core.runtime.preferences.InstanceScope;
import org.osgi.service.prefs.BackingStoreException;
import org.osgi.service.prefs.Preferences;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.launch.Configurations;

/** The user's connections, kept in the workspace's preferences. */
public final class Connections {
    /** The number is the version of the format. */
    private static final String NODE = "connections.1";
    private static final String CURRENT = "current";

    /** They are run, on any thread, each time that a link comes up, and must not block. */
    public static final ListenerList<Runnable> CONNECTED = new ListenerList<>();

    private static final ListenerList<Runnable> LISTENERS = new ListenerList<>();
    private static final Preferences ROOT = InstanceScope.INSTANCE.getNode(Plugin.ID);
    private static volatile List<Connection> all = load();

    private Connections() {
    }

    public static List<Connection> all() {
        return all;
    }

    public static Optional<Connection> named(String name) {
        return all.stream().filter(connection -> connection.endpoint().name().equals(name)).findFirst();
    }

    /** The one that the views show, and that a new run configuration gets. */
    public static Optional<Connection> current() {
        return named(ROOT.get(CURRENT, "")).or(() -> all.stream().findFirst());
    }

    public static void makeCurrent(Connection connection) {
        ROOT.put(CURRENT, connection.endpoint().name());
        changed();
    }

    /** The listener hears of any change to a connection, its clusters or its jobs, on any thread. It must not block. */
    public static void addListener(Runnable listener) {
        LISTENERS.add(listener);
    }

    public static void removeListener(Runnable listener) {
        LISTENERS.remove(listener);
    }

    static void changed() {
        LISTENERS.forEach(Runnable::run);
    }

    /** The settings that a connection is to have. For a new one, {@code connection} is null. */
    public record Change(Connection connection, Endpoint endpoint) {
    }

    /** Connections that are left out are removed. Those that stay as they are, or get a new name, keep their links. */
    public static void replace(List<Change> changes) {
        Optional<Connection> current = current();
        var next = new ArrayList<Connection>();
        var renamed = new HashMap<String, String>();
        for (Change change : changes) {
            Connection connection = change.connection == null ? new Connection(change.endpoint) : change.connection;
            if (!connection.endpoint().name().equals(change.endpoint.name())) {
                renamed.put(connection.endpoint().name(), change.endpoint.name());
            }
            connection.moveTo(change.endpoint);
            next.add(connection);
        }
        current.ifPresent(kept -> ROOT.put(CURRENT, kept.endpoint().name()));
        if (!renamed.isEmpty()) {
            Configurations.connectionsRenamed(renamed);
        }
        all.stream().filter(connection -> !next.contains(connection)).forEach(Connection::disconnect);
        all = List.copyOf(next);
        changed();
        Job.createSystem("Saving connections", (ICoreRunnable) monitor -> save()).schedule();
    }

    private static List<Connection> load() {
        Preferences stored = ROOT.node(NODE);
        return IntStream.range(0, stored.getInt("count", 0)).mapToObj(index -> stored.node(Integer.toString(index)))
                .map(node -> new Endpoint(node.get("name", ""), node.get("destination", ""), node.get("ssh", "ssh"),
                        node.get("proxyctl", "")))
                .map(Connection::new).toList();
    }

    private static synchronized void save() throws CoreException {
        try {
            ROOT.node(NODE).removeNode();
            Preferences stored = ROOT.node(NODE);
            int count = 0;
            for (Connection connection : all) {
                Endpoint endpoint = connection.endpoint();
                Preferences node = stored.node(Integer.toString(count++));
                node.put("name", endpoint.name());
                node.put("destination", endpoint.destination());
                node.put("ssh", endpoint.ssh());
                node.put("proxyctl", endpoint.proxyctl());
            }
            stored.putInt("count", count);
            ROOT.flush();
        } catch (BackingStoreException error) {
            throw new CoreException(Status.error("The connections could not be saved", error));
        }
    }
}

package rmproxy.eclipse.project;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.ui.DebugUITools;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Ui;

/** The conflicts that the latest syncs and fetches found, and what the user has decided about them. */
final class Conflicts {
    private static final List<Conflict> OPEN = new ArrayList<>();
    /** The versions on the cluster that the user gives up, by path. */
    private static final Map<Scope, Map<String, String>> OVERRULED = new HashMap<>();

    /** The latest, or null. */
    private static Stopped stopped;

    /** A project's syncs through one connection, or with {@code job} the fetches of that job. */
    record Scope(Connection connection, Path root, String job) {
    }

    /** A launch that a sync's conflicts have stopped. If {@code isWanted}, it starts again when they are settled. */
    record Stopped(Scope scope, ILaunch launch, boolean isWanted) {
    }

    private Conflicts() {
    }

    static synchronized Optional<Stopped> stopped() {
        return Optional.ofNullable(stopped);
    }

    static synchronized void stop(Scope scope, ILaunch launch) {
        stopped = new Stopped(scope, launch, true);
        Ui.later(() -> ConflictsView.update(false));
    }

    static synchronized void want(boolean isWanted) {
        stopped = stopped().map(it -> new Stopped(it.scope(), it.launch(), isWanted)).orElse(null);
    }

    /** Forgets the scope's stopped launch, and gives it if it is wanted. */
    private static synchronized Optional<ILaunch> takeStopped(Scope scope) {
        Optional<Stopped> own = stopped().filter(it -> it.scope().equals(scope));
        own.ifPresent(it -> stopped = null);
        return own.filter(Stopped::isWanted).map(Stopped::launch);
    }

    static synchronized List<Conflict> open() {
        return List.copyOf(OPEN);
    }

    static synchronized Map<String, String> overruled(Scope scope) {
        return Map.copyOf(OVERRULED.getOrDefault(scope, Map.of()));
    }

    static synchronized void overrule(Conflict conflict) {
        OVERRULED.computeIfAbsent(conflict.scope(), scope -> new HashMap<>()).put(conflict.path(),
                conflict.file().version);
    }

    /** Takes those of a new plan. */
    static synchronized void replace(Scope scope, Project project, ClusterJob job, Plan plan) {
        var unreserved = new Project(project.root(), project.settings(), null);
        List<Conflict> blocking =
                plan.conflicts.stream().map(file -> new Conflict(scope, unreserved, job, plan, file, true)).toList();
        OPEN.removeIf(old -> old.scope().equals(scope));
        OPEN.addAll(blocking);
        takeStopped(scope);
        if (job == null) {
            plan.keptFiles.forEach(file -> OPEN.add(new Conflict(scope, unreserved, null, plan, file, false)));
        }
        if (blocking.isEmpty()) {
            OVERRULED.remove(scope);
        }
        Ui.later(() -> {
            ConflictsView.update(!blocking.isEmpty());
            // A fetch comes at any time, and must not take the place of the editor that is being typed in.
            if (!blocking.isEmpty() && job == null) {
                ConflictEditor.open(blocking.get(0));
            }
        });
    }

    /** Settles each in one side's favour. Then a sync's next conflict opens, or if it has none it goes on. */
    static void settle(List<Conflict> chosen, boolean keepsMine) throws ProxyException, InterruptedException {
        for (Conflict conflict : chosen) {
            conflict.scope().connection().connect();
            if (keepsMine) {
                conflict.keepMine();
            } else {
                conflict.takeTheirs(ProjectConsole.of(conflict.project().name()));
            }
            forget(conflict);
        }
        for (Scope scope : chosen.stream().map(Conflict::scope).distinct().toList()) {
            Optional<Conflict> next =
                    open().stream().filter(other -> other.isBlocking() && other.scope().equals(scope)).findFirst();
            if (next.isPresent()) {
                next.filter(it -> it.job() == null).ifPresent(it -> Ui.later(() -> ConflictEditor.open(it)));
            } else if (scope.job() == null) {
                goOn(scope);
            } else {
                Fetches.forget(scope.job());
            }
        }
    }

    private static void goOn(Scope scope) throws ProxyException, InterruptedException {
        Optional<ILaunch> launch = takeStopped(scope).filter(it -> it.getLaunchConfiguration() != null);
        Ui.later(() -> ConflictsView.update(false));
        if (launch.isPresent()) {
            Ui.later(() -> DebugUITools.launch(launch.get().getLaunchConfiguration(), launch.get().getLaunchMode()));
        } else {
            Transfers.syncAlone(scope.connection(), Project.at(scope.root()));
        }
    }

    private static synchronized void forget(Conflict conflict) {
        OPEN.removeIf(other -> other.scope().equals(conflict.scope()) && other.path().equals(conflict.path()));
        Ui.later(() -> ConflictsView.update(false));
    }
}

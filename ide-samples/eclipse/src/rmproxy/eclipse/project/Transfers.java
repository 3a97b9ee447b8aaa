package rmproxy.eclipse.project;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.eclipse.core.resources.IContainer;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.ICoreRunnable;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.debug.core.ILaunch;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Conflicts.Scope;
import rmproxy.eclipse.project.Plan.Disputed;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.ProxyException;

/** A sync and a fetch as the user sees them: what is said, and what goes to the Conflicts view. */
public final class Transfers {
    private Transfers() {
    }

    /**
     * Says whether the cluster is up to date, which it is unless there are conflicts. {@code needed} are folders to make
     * there also if they are ignored.
     */
    public static boolean sync(Connection connection, Project project, List<String> needed, Report report)
            throws ProxyException, InterruptedException {
        String place = connection.endpoint().place();
        report.say("syncing " + project.name() + " with " + project.remoteRoot() + " on " + place);
        var scope = new Scope(connection, project.root(), null);
        var sync = new Sync(connection, project, needed, Conflicts.overruled(scope));
        Plan plan;
        try {
            plan = sync.run(false);
        } finally {
            sync.outcomes.forEach(done -> Copies.mention(report, done.copies + " on " + place, done.replaced));
        }
        Conflicts.replace(scope, project, null, plan);
        if (!plan.conflicts.isEmpty()) {
            report.warn("the sync stopped at conflicts:" + reasons(plan.conflicts)
                    + "\nChoose a side for each in the Conflicts view.");
            return false;
        }
        mentionLeftOut(sync.listing, report);
        plan.diagnostics.forEach(report::warn);
        if (!plan.kept.isEmpty()) {
            report.warn(place + " keeps its own version of " + Report.files(plan.kept.size()) + ":" + kept(plan)
                    + "\nThe Conflicts view compares them.");
        }
        int sent = sync.outcomes.stream().mapToInt(done -> done.sent).sum();
        int deleted = sync.outcomes.stream().mapToInt(done -> done.deleted).sum();
        report.say(sent + deleted == 0
                ? "nothing to send"
                : "sent " + Report.files(sent) + (deleted == 0 ? "" : ", deleted " + deleted));
        return true;
    }

    /** Offers to repeat a run configuration's launch once the conflicts that its sync found are settled. */
    public static void repeatWhenSettled(Connection connection, Project project, ILaunch launch) {
        if (launch.getLaunchConfiguration() != null) {
            Conflicts.stop(new Scope(connection, project.root(), null), launch);
        }
    }

    /** A sync by itself, with a console of its own. */
    static void syncAlone(Connection connection, Project project) throws ProxyException, InterruptedException {
        Report report = ProjectConsole.of(project.name());
        try (var reservation = new Reservation(connection, project, report)) {
            sync(connection, reservation.project(), List.of(), report);
        }
    }

    /** The files that a sync would send or delete. */
    public static List<String> unsent(Connection connection, Project project)
            throws ProxyException, InterruptedException {
        Plan plan = new Sync(connection, project, List.of(), Map.of()).run(true);
        return Stream.of(plan.send.stream(), plan.delete.stream(), plan.conflicts.stream().map(it -> it.path))
                .flatMap(paths -> paths).toList();
    }

    /** Fetches all that it can, and says whether that was without conflicts. It fails if a file did not arrive. */
    static boolean fetch(Connection connection, Project project, ClusterJob job, Map<String, String> overruled,
            Report report) throws ProxyException, InterruptedException {
        var fetch = new Fetch(connection, project, job, overruled);
        Plan plan;
        try {
            plan = fetch.run();
        } finally {
            List<String> paths =
                    fetch.arrived.keySet().stream().filter(path -> !path.matches("runs/[^/]+/\\.gitignore")).toList();
            if (!paths.isEmpty()) {
                report.say("fetched " + Report.files(paths.size()) + " of job " + job.label() + ":"
                        + Report.list(paths));
            }
            fetch.copies.mention(report);
            refresh(project);
        }
        plan.diagnostics.forEach(report::warn);
        Conflicts.replace(new Scope(connection, project.root(), job.identity()), project, job, plan);
        if (!plan.kept.isEmpty()) {
            report.warn("you keep your own version of " + Report.files(plan.kept.size()) + ":" + kept(plan));
        }
        if (!plan.conflicts.isEmpty()) {
            report.warn("not fetched, because of conflicts:" + reasons(plan.conflicts)
                    + "\nChoose a side for each in the Conflicts view.");
        } else if (plan.get.isEmpty()) {
            report.say("job " + job.label() + " has nothing new to fetch");
        }
        if (!fetch.failures.isEmpty()) {
            throw new ProxyException(Report.files(fetch.failures.size()) + " could not be fetched:"
                    + Report.list(fetch.failures.stream().map(ProxyException::advice).toList())
                    + "\nFetch Outputs in the Jobs view tries again.", null);
        }
        return plan.conflicts.isEmpty();
    }

    /** Lets the workspace see what was written behind its back. */
    static void refresh(Project project) {
        Job.createSystem("Refreshing " + project.name(), (ICoreRunnable) monitor -> refreshNow(project)).schedule();
    }

    static void refreshNow(Project project) throws CoreException {
        for (IContainer container : project.containers()) {
            container.refreshLocal(IResource.DEPTH_INFINITE, null);
        }
    }

    private static void mentionLeftOut(Listing listing, Report report) {
        if (!listing.localOnly.isEmpty()) {
            report.say("folders that work only on this machine are not sent:" + Report.list(listing.localOnly)
                    + "\nTo silence this, add them to a .gitignore. `exclude: ['!" + listing.localOnly.get(0)
                    + "']` sends one.");
        }
        if (!listing.unreadable.isEmpty()) {
            report.warn("not sent, because their names are not in this system's encoding:"
                    + Report.list(listing.unreadable));
        }
    }

    /** A daemon of release 0.1.0 gives no reasons. */
    private static String kept(Plan plan) {
        return plan.keptFiles.isEmpty() ? Report.list(plan.kept) : reasons(plan.keptFiles);
    }

    private static String reasons(List<Disputed> files) {
        return Report.list(files.stream().map(file -> file.path + ": " + file.reason).toList());
    }
}

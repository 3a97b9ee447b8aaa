package rmproxy.eclipse.views;

import java.util.List;
import java.util.function.BiPredicate;
import java.util.stream.Stream;
import rmproxy.eclipse.console.JobProcess;
import rmproxy.eclipse.debug.DebugDelegate;
import rmproxy.eclipse.debug.StacksView;
import rmproxy.eclipse.inside.ForwardedPort;
import rmproxy.eclipse.inside.Terminals;
import rmproxy.eclipse.launch.Resubmit;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Fetches;
import rmproxy.eclipse.protocol.ClusterJob;

/** The Jobs view's context menu, group by group. */
final class JobCommands {
    private JobCommands() {
    }

    static List<List<JobCommand>> groups() {
        return List.of(looking(), inside(), results(), Stream.of(Verb.values()).map(Verb::command).toList());
    }

    private static List<JobCommand> looking() {
        return List.of(JobCommand.forOne("Show Output", "output", (connection, job) -> true, JobProcess::attach),
                JobCommand.forOne("Explain", "explain", (connection, job) -> true, ExplanationDialog::show),
                JobCommand.forOne("Show Details", null, (connection, job) -> true, DetailsView::open),
                JobCommand.forOne("Show Usage", null,
                        (connection, job) -> job.state.equals("running") && job.array == null, UsageView::open));
    }

    /** What reaches into a running job. */
    private static List<JobCommand> inside() {
        BiPredicate<Connection, ClusterJob> runs =
                (connection, job) -> job.array == null && job.state.equals("running");
        return List.of(JobCommand.forOne("Where Is It Stuck?", "stacks", runs, StacksView::show),
                JobCommand.forOne("Attach Debugger", null, runs.and((connection, job) -> job.holds == null),
                        DebugDelegate::attach),
                JobCommand.forOne("Open Terminal in Job", null, runs, Terminals::inJob),
                JobCommand.forOne("Open a Port in the Browser…", null, runs, ForwardedPort::ask));
    }

    /** What brings a job's files, or runs it again. */
    private static List<JobCommand> results() {
        return List.of(JobCommand.forOne("Fetch Outputs", null, (connection, job) -> job.key != null, Fetches::start),
                JobCommand.forOne("Resubmit", null, (connection, job) -> job.isFinal,
                        (connection, job) -> Resubmit.start(connection, job, false)),
                JobCommand.forOne("Resubmit Failed Elements", null,
                        (connection, job) -> job.isFinal && job.array != null && !job.state.equals("completed"),
                        (connection, job) -> Resubmit.start(connection, job, true)));
    }
}

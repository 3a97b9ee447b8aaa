package rmproxy.eclipse.debug;

import com.google.gson.JsonObject;
import java.util.Optional;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchManager;
import org.eclipse.debug.core.Launch;
import rmproxy.eclipse.console.JobProcess;
import rmproxy.eclipse.launch.JobLaunchDelegate;
import rmproxy.eclipse.launch.JobRequest;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.project.Sources;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;

/** Starts the debugger: on a job that is submitted for it, or on one that runs. */
public final class DebugDelegate extends JobLaunchDelegate {
    private static final String FEATURE = "rank_groups";
    /** How long the ranks wait for the debugger, once they have started. */
    private static final String RANKS_WAIT = "10m";
    private static final int LINES_ON_ATTACH = 100;

    @Override
    protected void amend(Connection connection, JsonObject params) throws ProxyException, InterruptedException {
        super.amend(connection, params);
        connection.session().require(FEATURE, "debugging");
        JsonObject spec = params.getAsJsonObject("spec");
        if (!spec.has("wait_for_debugger")) {
            spec.addProperty("wait_for_debugger", RANKS_WAIT);
        }
    }

    @Override
    protected void submitted(ILaunch launch, Connection connection, ClusterJob job)
            throws ProxyException, CoreException {
        JobTarget.start(launch, connection, job, JobRequest.projectOf(launch.getLaunchConfiguration()), true);
    }

    /** Stops the ranks of a running job, and shows them in the Debug view. */
    public static void attach(Connection connection, ClusterJob job) {
        connection.connect();
        Background.start("Attach Debugger to Job " + job.label(), () -> {
            connection.session().require(FEATURE, "debugging");
            if (JobTarget.of(connection, job).isPresent()) {
                throw new ProxyException("job " + job.label() + " is being debugged already", "see the Debug view");
            }
            Optional<Project> project = projectOf(connection, job);
            var launch = new Launch(standIn(job), ILaunchManager.DEBUG_MODE, null);
            JobProcess.watch(launch, job.name + " [Parallel Job]", connection, job, LINES_ON_ATTACH);
            JobTarget.start(launch, connection, job, project, false);
            DebugPlugin.getDefault().getLaunchManager().addLaunch(launch);
        });
    }

    /** A configuration that is never saved or listed. Without one, Eclipse would not bring up the Debug view. */
    private static ILaunchConfiguration standIn(ClusterJob job) throws CoreException {
        ILaunchManager manager = DebugPlugin.getDefault().getLaunchManager();
        var configuration = manager.getLaunchConfigurationType(TYPE).newInstance(null,
                manager.generateLaunchConfigurationName("attached to " + job.name));
        configuration.setAttribute(ILaunchManager.ATTR_PRIVATE, true);
        return configuration;
    }

    /** The project in whose remote folder the job runs. */
    private static Optional<Project> projectOf(Connection connection, ClusterJob job)
            throws ProxyException, InterruptedException {
        for (Project project : Project.all()) {
            if (job.cwd != null && Sources.find(connection, project).path(job.cwd + "/file").isPresent()) {
                return Optional.of(project);
            }
        }
        return Optional.empty();
    }
}

package rmproxy.eclipse.launch;

import com.google.gson.JsonObject;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.IProgressMonitor;
import org.eclipse.core.runtime.IStatus;
import org.eclipse.core.runtime.Status;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.debug.core.ILaunch;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.model.LaunchConfigurationDelegate;
import rmproxy.eclipse.inside.KeptNodes;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.project.Editors;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** Runs a "Parallel Job" configuration. */
public class JobLaunchDelegate extends LaunchConfigurationDelegate {
    public static final String TYPE = "rmproxy.eclipse.parallelJob";

    private static final int CANCEL_CHECK_MILLIS = 100;

    /** The program is on the cluster, so a build of the workspace would not change it. */
    @Override
    public boolean buildForLaunch(ILaunchConfiguration configuration, String mode, IProgressMonitor monitor) {
        return false;
    }

    /** The job's own files are saved without a question, and no others matter. */
    @Override
    protected boolean saveBeforeLaunch(ILaunchConfiguration configuration, String mode, IProgressMonitor monitor)
            throws CoreException {
        Optional<IResource> resource = JobRequest.resourceOf(configuration);
        try {
            if (resource.isPresent()) {
                Editors.save(resource.get());
            }
            return true;
        } catch (ProxyException error) {
            throw new CoreException(error.status());
        }
    }

    @Override
    public void launch(ILaunchConfiguration configuration, String mode, ILaunch launch, IProgressMonitor monitor)
            throws CoreException {
        monitor.beginTask("Submitting " + configuration.getName(), IProgressMonitor.UNKNOWN);
        var failure = new AtomicReference<IStatus>();
        Job submission = Background.quiet("Submitting", () -> submit(configuration, launch), failure::set);
        submission.schedule();
        try {
            while (!submission.join(CANCEL_CHECK_MILLIS, null)) {
                if (monitor.isCanceled()) {
                    submission.cancel();
                }
            }
        } catch (InterruptedException interrupted) {
            submission.cancel();
            Thread.currentThread().interrupt();
        }
        IStatus error = failure.get();
        if (error != null) {
            // Eclipse's dialog puts the message in a label as it is.
            throw new CoreException(new Status(error.getSeverity(), error.getPlugin(), Ui.literal(error.getMessage()),
                    error.getException()));
        }
        if (!launch.hasChildren()) {
            monitor.setCanceled(true);
        }
    }

    /** May change or refuse the parameters of {@code job.submit}, before anything is synced or built. */
    protected void amend(Connection connection, JsonObject params) throws ProxyException, InterruptedException {
        KeptNodes.use(connection, params);
    }

    /** Hears of the job once its console has joined the launch. It runs in the background, and Cancel interrupts it. */
    protected void submitted(ILaunch launch, Connection connection, ClusterJob job)
            throws ProxyException, CoreException, InterruptedException {
        // A plain run has only its console.
    }

    private void submit(ILaunchConfiguration configuration, ILaunch launch)
            throws ProxyException, CoreException, InterruptedException {
        var request = new JobRequest(configuration, false);
        Connection connection = request.connection();
        Connections.makeCurrent(connection);
        connection.connect();
        connection.session();
        JsonObject params = request.params();
        amend(connection, params);
        Optional<ClusterJob> job = new Submission(connection, params, launch, configuration.getName())
                .run(request.placement(), request.origin());
        if (job.isPresent()) {
            submitted(launch, connection, job.get());
        }
    }
}

package rmproxy.eclipse;

import org.eclipse.core.runtime.IStatus;
import org.eclipse.core.runtime.Platform;
import org.eclipse.jface.resource.ImageDescriptor;
import org.osgi.framework.BundleActivator;
import org.osgi.framework.BundleContext;
import rmproxy.eclipse.launch.Configurations;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.lint.SaveLinter;

/** The plug-in's life. Stopping it closes the links, and ends no job. */
public final class Plugin implements BundleActivator {
    public static final String ID = "rmproxy.eclipse";

    private static final SaveLinter LINTER = new SaveLinter();

    @Override
    public void start(BundleContext context) {
        LINTER.start();
        Configurations.followRenames(true);
    }

    @Override
    public void stop(BundleContext context) {
        LINTER.stop();
        Configurations.followRenames(false);
        Connections.all().forEach(Connection::disconnect);
    }

    public static ImageDescriptor icon(String name) {
        return ImageDescriptor.createFromURL(Platform.getBundle(ID).getEntry("icons/" + name + ".png"));
    }

    public static void log(IStatus status) {
        Platform.getLog(Plugin.class).log(status);
    }

    /** Starts a thread that does not keep Eclipse from exiting. */
    public static Thread spawn(String name, Runnable work) {
        var thread = new Thread(work, "rmproxy: " + name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}

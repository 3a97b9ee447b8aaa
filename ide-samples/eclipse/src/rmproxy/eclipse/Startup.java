package rmproxy.eclipse;

import org.eclipse.ui.IStartup;
import rmproxy.eclipse.project.Fetches;

/** Starts the plug-in with the workbench, so that it sees files being renamed and takes up the fetches that are due. */
public final class Startup implements IStartup {
    @Override
    public void earlyStartup() {
        Fetches.resume();
    }
}

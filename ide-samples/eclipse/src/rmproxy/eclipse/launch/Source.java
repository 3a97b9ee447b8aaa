package rmproxy.eclipse.launch;

import java.util.stream.Stream;
import org.eclipse.debug.core.ILaunchConfiguration;

/** What {@link Setting#PATH} names. */
public enum Source {
    PROGRAM("Program on the cluster"),
    CLUSTER_SCRIPT("Batch script on the cluster"),
    WORKSPACE_FILE("Batch script or spec in the workspace");

    public final String label;

    Source(String label) {
        this.label = label;
    }

    public static Source of(ILaunchConfiguration configuration) {
        String stored = Setting.SOURCE.of(configuration);
        return Stream.of(values()).filter(source -> source.name().equals(stored)).findFirst().orElse(PROGRAM);
    }
}

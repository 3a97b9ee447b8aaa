package rmproxy.eclipse.launch;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.eclipse.core.resources.IResourceChangeEvent;
import org.eclipse.core.resources.IResourceChangeListener;
import org.eclipse.core.resources.IResourceDelta;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.ICoreRunnable;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchConfigurationType;
import org.eclipse.debug.core.ILaunchConfigurationWorkingCopy;
import org.eclipse.debug.core.ILaunchManager;
import rmproxy.eclipse.Plugin;

/** The Parallel Job configurations, which follow the connections, files and projects that they name. */
public final class Configurations {
    private static final IResourceChangeListener RENAMER = Configurations::resourcesChanged;

    private Configurations() {
    }

    /** It reads from disk. */
    static List<ILaunchConfiguration> all() throws CoreException {
        return List.of(manager().getLaunchConfigurations(type()));
    }

    /** Nothing is a mapped resource of it, because closing that project would then cancel the job. */
    static ILaunchConfigurationWorkingCopy create(String name) throws CoreException {
        return type().newInstance(null, manager().generateLaunchConfigurationName(name));
    }

    /** From old names to new ones, all at once, since two connections may have swapped theirs. */
    public static void connectionsRenamed(Map<String, String> names) {
        rewrite(configuration -> names.containsKey(Setting.CONNECTION.of(configuration))
                ? Map.of(Setting.CONNECTION, names.get(Setting.CONNECTION.of(configuration)))
                : Map.of());
    }

    /** Starts or stops listening for files and projects that are renamed or moved. */
    public static void followRenames(boolean follows) {
        if (follows) {
            ResourcesPlugin.getWorkspace().addResourceChangeListener(RENAMER, IResourceChangeEvent.POST_CHANGE);
        } else {
            ResourcesPlugin.getWorkspace().removeResourceChangeListener(RENAMER);
        }
    }

    private static void resourcesChanged(IResourceChangeEvent event) {
        var moves = new HashMap<String, String>();
        try {
            event.getDelta().accept(delta -> {
                if ((delta.getFlags() & IResourceDelta.MOVED_TO) != 0) {
                    moves.put(delta.getFullPath().toString(), delta.getMovedToPath().toString());
                }
                return true;
            });
        } catch (CoreException error) {
            Plugin.log(error.getStatus());
        }
        if (!moves.isEmpty()) {
            rewrite(configuration -> moved(configuration, moves));
        }
    }

    private static Map<Setting, String> moved(ILaunchConfiguration configuration, Map<String, String> moves) {
        var changes = new HashMap<Setting, String>();
        String file = moves.get(Setting.PATH.of(configuration).replaceFirst("^/*", "/"));
        if (file != null && Source.of(configuration) == Source.WORKSPACE_FILE) {
            changes.put(Setting.PATH, file);
        }
        String project = moves.get("/" + Setting.PROJECT.of(configuration));
        if (project != null) {
            changes.put(Setting.PROJECT, project.substring(1));
        }
        return changes;
    }

    /** In the background, since the workspace may be locked now. The rule keeps two renames in their order. */
    private static void rewrite(Function<ILaunchConfiguration, Map<Setting, String>> changesOf) {
        Job job = Job.createSystem("Updating run configurations", (ICoreRunnable) monitor -> {
            for (ILaunchConfiguration configuration : all()) {
                Map<Setting, String> changes = changesOf.apply(configuration);
                if (!changes.isEmpty()) {
                    ILaunchConfigurationWorkingCopy copy = configuration.getWorkingCopy();
                    changes.forEach((setting, value) -> setting.set(copy, value));
                    copy.doSave();
                }
            }
        });
        job.setRule(ResourcesPlugin.getWorkspace().getRoot());
        job.schedule();
    }

    private static ILaunchManager manager() {
        return DebugPlugin.getDefault().getLaunchManager();
    }

    private static ILaunchConfigurationType type() {
        return manager().getLaunchConfigurationType(JobLaunchDelegate.TYPE);
    }
}

package rmproxy.eclipse.launch;

import java.util.Locale;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchConfigurationWorkingCopy;
import rmproxy.eclipse.Plugin;

/** What a run configuration stores, each as the text that was typed. Most are the spec's field of the same name. */
public enum Setting {
    CONNECTION(Form.OWN), CLUSTER(Form.OWN), SOURCE(Form.OWN), PATH(Form.OWN), ARGUMENTS(Form.OWN), NO_LINT(Form.OWN),

    /** The synchronized project of a program or script on the cluster, by its name in the workspace. */
    PROJECT(Form.OWN),
    /** The allocation to run in, by its id or key. */
    IN(Form.OWN),

    BUILD(Form.TEXT), OUTPUTS(Form.WORDS),

    NAME(Form.TEXT), CWD(Form.TEXT), MODULES(Form.WORDS), STDOUT(Form.TEXT), STDERR(Form.TEXT),

    QUEUE(Form.TEXT), ACCOUNT(Form.TEXT), TIME(Form.TEXT), MEMORY(Form.TEXT), LAUNCHER(Form.TEXT),
    INTERCONNECT(Form.TEXT), SCHEDULER_ARGS(Form.WORDS),

    NODES(Form.COUNT), TASKS(Form.COUNT), TASKS_PER_NODE(Form.COUNT), CPUS_PER_TASK(Form.COUNT),
    GPUS_PER_NODE(Form.COUNT),

    MODE(Form.BLUEGENE), MAPPING(Form.BLUEGENE), CONN_TYPE(Form.BLUEGENE), GEOMETRY(Form.BLUEGENE);

    /** How the text goes into the spec. */
    enum Form {
        OWN, TEXT, WORDS, COUNT, BLUEGENE
    }

    final Form form;

    Setting(Form form) {
        this.form = form;
    }

    public String field() {
        return name().toLowerCase(Locale.ROOT);
    }

    public String of(ILaunchConfiguration configuration) {
        try {
            return configuration.getAttribute(attribute(), "");
        } catch (CoreException unreadable) {
            Plugin.log(unreadable.getStatus());
            return "";
        }
    }

    public void set(ILaunchConfigurationWorkingCopy configuration, String value) {
        configuration.setAttribute(attribute(), value.isEmpty() ? null : value);
    }

    /** The number is the version of the format. */
    private String attribute() {
        return Plugin.ID + ".1." + field();
    }
}

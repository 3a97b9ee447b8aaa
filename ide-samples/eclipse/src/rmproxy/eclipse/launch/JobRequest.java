package rmproxy.eclipse.launch;

import com.google.gson.JsonObject;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.eclipse.core.resources.IContainer;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.IProject;
import org.eclipse.core.resources.IResource;
import org.eclipse.core.resources.IWorkspaceRoot;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.variables.VariablesPlugin;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchManager;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.project.Editors;
import rmproxy.eclipse.project.Placement;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.WorkspaceText;

/** Turns a run configuration into the parameters of {@code job.submit} or {@code job.preview}. */
public final class JobRequest {
    /** Fields that a spec cannot have both of. The form has the first. */
    private static final Map<String, String> RIVALS =
            Map.of("memory", "memory_per_cpu", "gpus_per_node", "gpus_per_task");
    private static final Pattern PROMPT = Pattern.compile("\\$\\{\\w+_prompt[:}]");

    private final ILaunchConfiguration configuration;
    private final Connection connection;
    private final boolean isPreview;

    // What the last call of params() found.
    private Optional<Placement> placement = Optional.empty();
    private IFile file;
    /** The fields that the configuration gives beside its file. */
    private JsonObject flags;
    private boolean builds;

    public JobRequest(ILaunchConfiguration configuration, boolean isPreview) throws ProxyException {
        this.configuration = configuration;
        this.isPreview = isPreview;
        String name = Setting.CONNECTION.of(configuration);
        connection = Connections.named(name).orElseThrow(() -> new ProxyException(
                name.isEmpty() ? "the job has no connection" : "there is no connection named " + name,
                "choose or add one on the Resources tab").about(Setting.CONNECTION.field()));
    }

    public Connection connection() {
        return connection;
    }

    /** The daemon would refuse a prompt in place of a value. In arguments and variables, any text will do. */
    public boolean canPreview() {
        return Stream.of(Setting.values())
                .noneMatch(setting -> setting != Setting.ARGUMENTS && prompts(setting.of(configuration)));
    }

    private static boolean prompts(String text) {
        return PROMPT.matcher(text).find();
    }

    /** The workspace's file that the configuration runs, or else its project. Variables are not filled in. */
    static Optional<IResource> resourceOf(ILaunchConfiguration configuration) {
        String path = (Source.of(configuration) == Source.WORKSPACE_FILE ? Setting.PATH : Setting.PROJECT)
                .of(configuration).strip();
        return path.isEmpty() ? Optional.empty() : Optional.ofNullable(workspace().findMember(path));
    }

    /** The synchronized project that the configuration runs in. */
    public static Optional<Project> projectOf(ILaunchConfiguration configuration) {
        return resourceOf(configuration).flatMap(Project::of);
    }

    /** Whether a run syncs or builds before it submits, so that files may be missing on the cluster until then. */
    public boolean preparesFirst() {
        return placement.isPresent() || builds;
    }

    /** In a project, the spec's directory is in the remote folder. */
    public JsonObject params() throws ProxyException, CoreException, InterruptedException {
        flags = formFields();
        JsonObject spec = application();
        overlay(spec, flags, false);
        // The form also wins over what a spec says for single clusters.
        Placement.layers(spec).stream().skip(1).forEach(entry -> overlay(entry, flags, true));
        placement.ifPresent(place -> place.place(spec));
        builds = Placement.layers(spec).stream().anyMatch(layer -> layer.has("build"));
        String cluster = Setting.CLUSTER.of(configuration);
        if (cluster.isEmpty()) {
            cluster = placement.map(Placement::project).filter(project -> project.isOn(connection))
                    .map(project -> project.settings().cluster()).orElse("");
        }
        String allocation = text(Setting.IN);
        return Json.object("cluster", cluster.isEmpty() ? null : cluster, "spec", spec,
                "in", allocation.isEmpty() ? null : allocation,
                "no_lint", !Setting.NO_LINT.of(configuration).isEmpty());
    }

    /** Where in a synchronized project the job runs. It is known after {@link #params}. */
    Optional<Placement> placement() {
        return placement;
    }

    /** What lets a resubmit find today's code. It is known after {@link #params}. */
    JsonObject origin() throws ProxyException, InterruptedException {
        if (file == null) {
            return Json.object("folder", placement.map(Placement::folder).orElse(null));
        }
        JsonObject origin = JobFiles.origin(file, placement);
        origin.add("flags", flags);
        return origin;
    }

    private JsonObject application() throws ProxyException, CoreException, InterruptedException {
        String path = text(Setting.PATH);
        if (path.isEmpty()) {
            throw new ProxyException("there is nothing to run", "name a program or a script on the Application tab");
        }
        List<String> arguments = List.of(DebugPlugin.parseArguments(text(Setting.ARGUMENTS)));
        if (Source.of(configuration) == Source.WORKSPACE_FILE) {
            return workspaceFile(path, arguments);
        }
        String name = text(Setting.PROJECT);
        if (!name.isEmpty()) {
            placement = workspace().findMember(name) instanceof IProject open && open.isOpen()
                    ? placementIn(open)
                    : Optional.empty();
            if (placement.isEmpty()) {
                throw new ProxyException("no synchronized project named " + name + " is open",
                        "open it, or choose another on the Application tab");
            }
        }
        return Source.of(configuration) == Source.PROGRAM
                ? Json.object("command", Stream.concat(Stream.of(path), arguments.stream()).toArray())
                : Json.object("script", path, "script_args", arguments);
    }

    private JsonObject workspaceFile(String path, List<String> arguments)
            throws ProxyException, CoreException, InterruptedException {
        if (!(workspace().findMember(path) instanceof IFile found)) {
            throw new ProxyException("the workspace has no file " + path, "choose one on the Application tab");
        }
        if (!arguments.isEmpty()) {
            if (WorkspaceText.isSpec(found.getName())) {
                throw new ProxyException("a spec takes no arguments", "put them in the spec's `command`");
            }
            flags.add("script_args", Json.GSON.toJsonTree(arguments));
        }
        file = found;
        if (!isPreview) {
            // A variable may have named it, and then the launch has not saved it.
            Editors.save(file);
        }
        placement = placementIn(file.getParent());
        return JobFiles.read(connection, file);
    }

    private static Optional<Placement> placementIn(IContainer folder) throws ProxyException {
        return Project.around(folder).map(project -> new Placement(project, project.pathOf(folder).orElse("")));
    }

    private static IWorkspaceRoot workspace() {
        return ResourcesPlugin.getWorkspace().getRoot();
    }

    private JsonObject formFields() throws ProxyException, CoreException {
        var fields = new JsonObject();
        for (Setting setting : Setting.values()) {
            String text = setting.form == Setting.Form.OWN ? "" : text(setting);
            if (text.isEmpty()) {
                continue;
            }
            switch (setting.form) {
                case COUNT -> fields.addProperty(setting.field(), count(setting, text));
                case WORDS -> fields.add(setting.field(), Json.GSON.toJsonTree(DebugPlugin.parseArguments(text)));
                case BLUEGENE -> section(fields, "bluegene").addProperty(setting.field(), text);
                default -> fields.addProperty(setting.field(), text);
            }
        }
        var variables = configuration.getAttribute(ILaunchManager.ATTR_ENVIRONMENT_VARIABLES, Map.<String, String>of());
        for (var variable : variables.entrySet()) {
            section(fields, "env").addProperty(variable.getKey(), expand(variable.getValue()));
        }
        if (!configuration.getAttribute(ILaunchManager.ATTR_APPEND_ENVIRONMENT_VARIABLES, true)) {
            fields.addProperty("inherit_env", false);
        }
        return fields;
    }

    private static void overlay(JsonObject spec, JsonObject changes, boolean isClusterEntry) {
        for (var change : changes.entrySet()) {
            String field = change.getKey();
            boolean hadRival = RIVALS.containsKey(field) && spec.remove(RIVALS.get(field)) != null;
            if (isClusterEntry && !spec.has(field) && !hadRival) {
                continue;
            }
            if (change.getValue() instanceof JsonObject values) {
                values.entrySet().forEach(value -> section(spec, field).add(value.getKey(), value.getValue()));
            } else {
                spec.add(field, change.getValue());
            }
        }
    }

    private static JsonObject section(JsonObject spec, String name) {
        if (!(spec.get(name) instanceof JsonObject)) {
            spec.add(name, new JsonObject());
        }
        return spec.getAsJsonObject(name);
    }

    private static int count(Setting setting, String text) throws ProxyException {
        if (!text.matches("0*[1-9][0-9]{0,8}")) {
            throw new ProxyException(setting.field().replace('_', ' ') + " cannot be \"" + text + "\"",
                    "give a whole number from 1, or leave it empty").about(setting.field());
        }
        return Integer.parseInt(text);
    }

    private String text(Setting setting) throws CoreException {
        return expand(setting.of(configuration).strip());
    }

    /** Fills in Eclipse's variables, and leaves others as typed. A preview must not open their prompts. */
    private String expand(String text) throws CoreException {
        if (isPreview && prompts(text)) {
            return text;
        }
        return VariablesPlugin.getDefault().getStringVariableManager().performStringSubstitution(text, false);
    }
}

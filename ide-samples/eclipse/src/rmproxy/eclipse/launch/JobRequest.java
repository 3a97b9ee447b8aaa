package rmproxy.eclipse.launch;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.File;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.eclipse.core.resources.IFile;
import org.eclipse.core.resources.ResourcesPlugin;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.variables.VariablesPlugin;
import org.eclipse.debug.core.DebugPlugin;
import org.eclipse.debug.core.ILaunchConfiguration;
import org.eclipse.debug.core.ILaunchManager;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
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

    public JobRequest(ILaunchConfiguration configuration, boolean isPreview) throws ProxyException {
        this.configuration = configuration;
        this.isPreview = isPreview;
        String name = Setting.CONNECTION.of(configuration);
        connection = Connections.named(name).orElseThrow(() -> new ProxyException(
                name.isEmpty() ? "the job has no connection" : "there is no connection named " + name,
                "choose or add one on the Resources tab"));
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

    public JsonObject params() throws ProxyException, CoreException, InterruptedException {
        JsonObject spec = application();
        JsonObject changes = formFields();
        overlay(spec, changes, false);
        // The form also wins over what a spec says for single clusters.
        clusterEntries(spec).forEach(entry -> overlay(entry, changes, true));
        String cluster = Setting.CLUSTER.of(configuration);
        String allocation = text(Setting.IN);
        return Json.object("cluster", cluster.isEmpty() ? null : cluster, "spec", spec,
                "in", allocation.isEmpty() ? null : allocation,
                "no_lint", !Setting.NO_LINT.of(configuration).isEmpty());
    }

    private JsonObject application() throws ProxyException, CoreException, InterruptedException {
        String path = text(Setting.PATH);
        if (path.isEmpty()) {
            throw new ProxyException("there is nothing to run", "name a program or a script on the Application tab");
        }
        List<String> arguments = List.of(DebugPlugin.parseArguments(text(Setting.ARGUMENTS)));
        return switch (Source.of(configuration)) {
            case PROGRAM -> Json.object("command", Stream.concat(Stream.of(path), arguments.stream()).toArray());
            case CLUSTER_SCRIPT -> Json.object("script", path, "script_args", arguments);
            case WORKSPACE_FILE -> workspaceFile(path, arguments);
        };
    }

    private JsonObject workspaceFile(String path, List<String> arguments)
            throws ProxyException, CoreException, InterruptedException {
        if (!(ResourcesPlugin.getWorkspace().getRoot().findMember(path) instanceof IFile file)) {
            throw new ProxyException("the workspace has no file " + path, "choose one on the Application tab");
        }
        String text = WorkspaceText.read(file);
        if (!WorkspaceText.isSpec(file.getName())) {
            return Json.object("script_text", text, "script_name", file.getName(), "script_args", arguments);
        }
        if (!arguments.isEmpty()) {
            throw new ProxyException("a spec takes no arguments", "put them in the spec's `command`");
        }
        JsonElement read = connection.insist("spec.read", Json.object("text", text, "name", file.getName()));
        JsonObject spec = read.getAsJsonObject().getAsJsonObject("spec");
        Tables.attach(spec, file);
        for (JsonObject entry : clusterEntries(spec)) {
            Tables.attach(entry, file);
        }
        // It is written for the project's remote folder, and would build in the home instead.
        if (mayBuild(spec) && !has(spec, "cwd") && Setting.CWD.of(configuration).isBlank() && isInProject(file)) {
            throw new ProxyException(file.getName() + " builds a project, which Eclipse does not send to the cluster",
                    "run `proxyctl sync`, and give the project's remote folder as Directory on the Application tab");
        }
        return spec;
    }

    private static boolean isInProject(IFile file) {
        return file.getLocation() != null
                && Stream.iterate(file.getLocation().toFile().getParentFile(), Objects::nonNull, File::getParentFile)
                        .anyMatch(folder -> new File(folder, ".rmproxy.yaml").isFile());
    }

    private static List<JsonObject> clusterEntries(JsonObject spec) {
        return spec.get("clusters") instanceof JsonObject entries
                ? entries.entrySet().stream().map(entry -> entry.getValue().getAsJsonObject()).toList()
                : List.of();
    }

    /** Which entry holds is for the daemon to say, and without a build it passes at once. */
    static boolean mayBuild(JsonObject spec) {
        return has(spec, "build");
    }

    private static boolean has(JsonObject spec, String field) {
        return spec.has(field) || clusterEntries(spec).stream().anyMatch(entry -> entry.has(field));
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
                    "give a whole number from 1, or leave it empty");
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

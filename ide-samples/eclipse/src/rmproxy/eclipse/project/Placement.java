package rmproxy.eclipse.project;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import rmproxy.eclipse.protocol.ProxyException;

/** Where a spec runs in a project. {@code folder} is the path in the project that its relative paths start from. */
public record Placement(Project project, String folder) {
    /** A spec, and then its entries for single clusters. The daemon decides which of those applies. */
    public static List<JsonObject> layers(JsonObject spec) {
        Stream<JsonObject> entries = spec.get("clusters") instanceof JsonObject clusters
                ? clusters.entrySet().stream().map(entry -> entry.getValue().getAsJsonObject())
                : Stream.empty();
        return Stream.concat(Stream.of(spec), entries).toList();
    }

    /** Makes the job run in the remote folder, on whichever cluster. */
    public void place(JsonObject spec) {
        for (JsonObject layer : layers(spec)) {
            if (layer == spec || layer.has("cwd")) {
                String cwd = layer.get("cwd") instanceof JsonPrimitive given ? given.getAsString() : "";
                layer.addProperty("cwd", from(project.remoteRoot() + "/" + folder, cwd));
            }
        }
    }

    /** The folders that a placed spec runs or has outputs in. They are often ignored, and the job needs them. */
    public List<String> neededFolders(JsonObject spec) {
        var folders = new LinkedHashSet<String>();
        for (JsonObject layer : layers(spec)) {
            String cwd = (layer.has("cwd") ? layer : spec).get("cwd").getAsString();
            inProject(cwd).filter(this::isFolder).ifPresent(folders::add);
            JsonElement outputs = (layer.has("outputs") ? layer : spec).get("outputs");
            for (JsonElement output : outputs instanceof JsonArray patterns ? patterns : new JsonArray()) {
                String fixed = output.getAsString().split("[*?\\[]", 2)[0];
                int slash = fixed.lastIndexOf('/');
                inProject(from(cwd, output.getAsString())).filter(this::isFolder)
                        .or(() -> slash < 0 ? Optional.empty() : inProject(from(cwd, fixed.substring(0, slash))))
                        .ifPresent(folders::add);
            }
        }
        return List.copyOf(folders);
    }

    /** Without {@code .} and doubled slashes, and without {@code ..} where a name comes before it. */
    public static String normal(String path) {
        var names = new ArrayDeque<String>();
        for (String name : path.split("/")) {
            if (name.equals("..") && !names.isEmpty() && !names.getLast().matches("~|\\.\\.")) {
                names.removeLast();
            } else if (!name.isEmpty() && !name.equals(".")) {
                names.add(name);
            }
        }
        return (path.startsWith("/") ? "/" : "") + String.join("/", names);
    }

    private static String from(String start, String path) {
        return Project.isAnchored(path) ? path : normal(start + "/" + path);
    }

    private Optional<String> inProject(String remote) {
        String root = normal(project.remoteRoot()) + "/";
        return Optional.of(normal(remote)).filter(path -> path.startsWith(root))
                .map(path -> path.substring(root.length())).filter(LocalFiles::isProjectPath);
    }

    private boolean isFolder(String path) {
        try {
            return Files.isDirectory(LocalFiles.inside(project.root(), path));
        } catch (ProxyException unreachable) {
            return false;
        }
    }
}

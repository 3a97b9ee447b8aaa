import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import rmproxy.eclipse.project.Listing;
import rmproxy.eclipse.project.LocalFiles;
import rmproxy.eclipse.project.Project;
import rmproxy.eclipse.project.ProjectFile;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** Checks that a project means what it means to the other clients: {@code ProjectCases CASES SCRATCH_FOLDER}. */
final class ProjectCases {
    private ProjectCases() {
    }

    public static void main(String[] arguments) throws Exception {
        JsonObject cases = JsonParser.parseString(Files.readString(Path.of(arguments[0]))).getAsJsonObject();
        Path scratch = Files.createDirectories(Path.of(arguments[1]));
        for (JsonElement each : cases.getAsJsonArray("listings")) {
            listing(each.getAsJsonObject(), Files.createTempDirectory(scratch, "case").resolve("outer/project"));
        }
        JsonObject paths = cases.getAsJsonObject("paths");
        Path root = Files.createTempDirectory(scratch, "paths");
        lay(root, paths);
        for (String kind : List.of("safe", "unsafe")) {
            for (String path : Json.list(paths, kind, String[].class)) {
                same(kind.equals("safe"), passes(() -> LocalFiles.inside(root, path)), path);
            }
        }
        for (String kind : List.of("valid", "invalid")) {
            for (String text : Json.list(cases.get("project_files"), kind, String[].class)) {
                same(kind.equals("valid"), passes(() -> ProjectFile.parse(text)), text);
            }
        }
        for (String remote : List.of("~/heat", "010", "null", "a: b #c", "\"q\" \\ é", "[x]")) {
            same(new ProjectFile("me@login", "", remote, List.of("!a", "*.o"), true, List.of(), List.of()),
                    ProjectFile.parse(ProjectFile.compose("me@login", remote, true, List.of("!a", "*.o"))), remote);
        }
        System.out.println("ok: the shared cases of projects");
    }

    private static void listing(JsonObject each, Path root) throws Exception {
        lay(root, each);
        Files.writeString(root.resolve(ProjectFile.NAME),
                Json.object("remote", "r", "exclude", each.get("exclude")).toString());
        var listing = new Listing(Project.at(root), strings(each, "needed"));
        String name = each.get("name").getAsString();
        same(strings(each, "sent"), sorted(listing.files.stream().map(file -> file.path)), name);
        same(strings(each, "empty_folders"), sorted(listing.emptyFolders.stream()), name);
        same(strings(each, "local_only"), sorted(listing.localOnly.stream()), name);
    }

    private static void lay(Path root, JsonObject each) throws Exception {
        for (String path : strings(each, "files")) {
            if (path.endsWith("/")) {
                Files.createDirectories(root.resolve(path).normalize());
            } else {
                Files.writeString(place(root, path), "");
            }
        }
        for (var text : Objects.requireNonNullElse(each.getAsJsonObject("texts"), new JsonObject()).entrySet()) {
            Files.writeString(place(root, text.getKey()), text.getValue().getAsString());
        }
        for (var link : Objects.requireNonNullElse(each.getAsJsonObject("links"), new JsonObject()).entrySet()) {
            Files.createSymbolicLink(place(root, link.getKey()), Path.of(link.getValue().getAsString()));
        }
    }

    private static Path place(Path root, String path) throws Exception {
        Path file = root.resolve(path).normalize();
        return Files.createDirectories(file.getParent()).resolve(file.getFileName());
    }

    private static List<String> strings(JsonObject each, String name) {
        return each.has(name) ? sorted(Json.list(each, name, String[].class).stream()) : List.of();
    }

    private static List<String> sorted(Stream<String> paths) {
        return paths.sorted().toList();
    }

    private interface Attempt {
        void run() throws ProxyException;
    }

    private static boolean passes(Attempt attempt) {
        try {
            attempt.run();
            return true;
        } catch (ProxyException refused) {
            return false;
        }
    }

    private static void same(Object expected, Object actual, String name) {
        if (!expected.equals(actual)) {
            throw new AssertionError(name + ": expected " + expected + " but found " + actual);
        }
    }
}

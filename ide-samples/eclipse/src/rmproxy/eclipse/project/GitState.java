package rmproxy.eclipse.project;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** Asks git for a project's commit and uncommitted changes. A .git is never synced, so only a client can. */
public final class GitState {
    /** A submit waits so long for a slow repository, and then records what is known. */
    private static final int PATIENCE_SECONDS = 2;
    /** The daemon's limits. */
    private static final int MOST_PATHS = 200;
    private static final int LARGEST_PATCH_BYTES = 256 << 10;
    /** No setting of the user's may change the format, or run another program. */
    private static final List<String> DIFF = List.of("diff", "--relative", "--no-color", "--no-ext-diff",
            "--no-textconv", "--no-renames", "--src-prefix=a/", "--dst-prefix=b/", "HEAD");

    private final Project project;
    private final long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE_SECONDS);
    private boolean isTruncated;

    private GitState(Project project) {
        this.project = project;
    }

    /** The {@code git} of an origin. Empty without git, a repository or a commit. */
    public static Optional<JsonObject> of(Project project) throws ProxyException, InterruptedException {
        boolean isInRepository = Stream.iterate(project.root(), Objects::nonNull, Path::getParent)
                .anyMatch(folder -> Files.exists(folder.resolve(".git")));
        return isInRepository ? new GitState(project).ask() : Optional.empty();
    }

    private Optional<JsonObject> ask() throws ProxyException, InterruptedException {
        List<String> head = git(List.of("rev-parse", "HEAD", "--abbrev-ref", "HEAD"), List.of()).lines().toList();
        // If the repository ignores the whole folder, its commit says nothing about the files.
        if (head.size() != 2 || git(List.of("ls-files", "-z"), List.of()).isEmpty()) {
            return Optional.empty();
        }
        isTruncated = false;
        List<String> changed = paths(git(DIFF, List.of("--name-only", "-z", "--", ".")));
        List<String> untracked = paths(git(List.of("ls-files", "--others", "--exclude-standard"),
                List.of("--directory", "--no-empty-directory", "-z")));
        String patch = changed.isEmpty() ? "" : git(DIFF, Stream.concat(Stream.of("--"), changed.stream()).toList());
        return Optional.of(Json.object("commit", head.get(0), "branch", head.get(1).equals("HEAD") ? null : head.get(1),
                "changed", changed, "untracked", untracked, "patch", patch, "truncated", isTruncated));
    }

    /** What the project excludes from a sync is left out here too. */
    private List<String> paths(String listed) throws ProxyException {
        var excluded = new Ignoring(project.settings());
        List<String> paths =
                Stream.of(listed.split("\0")).filter(path -> !path.isEmpty() && !excluded.hides(path)).toList();
        isTruncated |= paths.size() > MOST_PATHS;
        return paths.stream().limit(MOST_PATHS).toList();
    }

    /** The start of what git prints, which is nothing if it fails. */
    private String git(List<String> command, List<String> arguments) throws InterruptedException {
        var words = new ArrayList<>(
                List.of("git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false"));
        words.addAll(command);
        words.addAll(arguments);
        try {
            Process git = new ProcessBuilder(words).directory(project.root().toFile())
                    .redirectError(ProcessBuilder.Redirect.DISCARD).start();
            git.onExit().orTimeout(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)
                    .exceptionally(late -> git.destroyForcibly());
            String text;
            try (var output = git.getInputStream()) {
                text = new String(output.readNBytes(LARGEST_PATCH_BYTES + 1), StandardCharsets.UTF_8);
            }
            // Bytes that were not UTF-8 have grown.
            byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
            if (bytes.length > LARGEST_PATCH_BYTES) {
                isTruncated = true;
                text = new String(bytes, 0, LARGEST_PATCH_BYTES, StandardCharsets.UTF_8);
                return text.substring(0, Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\0')) + 1);
            }
            if (git.waitFor() == 0) {
                return text;
            }
        } catch (IOException noGit) {
            // The record says that something is missing.
        }
        isTruncated = true;
        return "";
    }
}

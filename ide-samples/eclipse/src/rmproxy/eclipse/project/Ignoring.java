package rmproxy.eclipse.project;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.eclipse.jgit.ignore.FastIgnoreRule;
import org.eclipse.jgit.ignore.IgnoreNode;
import rmproxy.eclipse.protocol.ProxyException;

/**
 * Which of a project's paths are not sent: {@code exclude} has the first word, then the nearest .gitignore. The other
 * clients have the same rule, and all three are tested with tests/project-files.json.
 */
final class Ignoring {
    /** Patterns, and how a path in the project is written from their folder. */
    private record Layer(IgnoreNode patterns, UnaryOperator<String> locate) {
        Layer(List<String> lines, UnaryOperator<String> locate) throws ProxyException {
            this(parse(lines), locate);
        }
    }

    private final List<Layer> layers;

    private Ignoring(List<Layer> layers) {
        this.layers = layers;
    }

    /** With the project file's {@code exclude} alone. */
    Ignoring(ProjectFile settings) throws ProxyException {
        this(List.of(new Layer(settings.exclude(), path -> path)));
    }

    /** With the rules of the repository around the project too. */
    static Ignoring of(Project project) throws ProxyException {
        var outer = new ArrayList<Layer>();
        var own = new Ignoring(project.settings());
        String way = "";
        for (Path folder = project.root(); !Files.exists(folder.resolve(".git"));) {
            if (folder.getParent() == null) {
                return own;
            }
            String prefix = way = folder.getFileName() + "/" + way;
            folder = folder.getParent();
            if (Files.isRegularFile(folder.resolve(".gitignore"))) {
                outer.add(new Layer(gitignore(folder), path -> prefix + path));
            }
        }
        // A repository that ignores the whole project, as one of dotfiles does, says nothing about its files.
        if (outer.stream().flatMap(layer -> verdictOnWay(layer).stream()).findFirst().orElse(false)) {
            return own;
        }
        outer.addAll(0, own.layers);
        return new Ignoring(outer);
    }

    /** What an outer layer says of the project's folder, or else of the nearest one above it. */
    private static Optional<Boolean> verdictOnWay(Layer layer) {
        String way = layer.locate().apply("");
        Boolean verdict = null;
        for (int end = way.length() - 1; end > 0 && verdict == null; end = way.lastIndexOf('/', end - 1)) {
            verdict = layer.patterns().checkIgnored(way.substring(0, end), true);
        }
        return Optional.ofNullable(verdict);
    }

    /** With the .gitignore of {@code folder} too, whose paths in the project start with {@code prefix}. */
    Ignoring within(Path folder, String prefix) throws ProxyException {
        var more = new ArrayList<>(layers);
        more.add(1, new Layer(gitignore(folder), path -> path.substring(prefix.length())));
        return new Ignoring(more);
    }

    /** Whether the path is ignored. Empty if no line matches it. */
    Optional<Boolean> verdict(String path, boolean isFolder) {
        return layers.stream().map(layer -> layer.patterns().checkIgnored(layer.locate().apply(path), isFolder))
                .filter(Objects::nonNull).findFirst();
    }

    /** Whether the path, which ends with a slash for a folder, or a folder on the way to it is ignored. */
    boolean hides(String path) {
        for (int end = path.indexOf('/'); end > 0; end = path.indexOf('/', end + 1)) {
            if (verdict(path.substring(0, end), true).orElse(false)) {
                return true;
            }
        }
        return !path.endsWith("/") && verdict(path, false).orElse(false);
    }

    private static IgnoreNode parse(List<String> lines) throws ProxyException {
        var patterns = new ArrayList<String>();
        for (String line : lines) {
            patterns.addAll(Braces.expand(line));
        }
        return new IgnoreNode(patterns.stream().map(FastIgnoreRule::new).filter(rule -> !rule.isEmpty()).toList());
    }

    private static List<String> gitignore(Path folder) throws ProxyException {
        Path file = folder.resolve(".gitignore");
        try {
            String text = new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
            if (text.indexOf('\0') >= 0) {
                throw new ProxyException(file + " is not UTF-8", "save it again with the encoding UTF-8");
            }
            return text.replaceFirst("^\uFEFF", "").lines().toList();
        } catch (IOException error) {
            throw LocalFiles.cannot("read", file, error);
        }
    }
}

package rmproxy.eclipse.project;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import rmproxy.eclipse.project.LocalFiles.Stat;
import rmproxy.eclipse.protocol.ProxyException;

/** The files that a sync is about. */
public final class Listing {
    /** The start of the .gitignore that comes with a frozen run's results. */
    private static final String RESULTS_MARK = "# Results of the frozen run ";
    private static final List<String> LOCAL_NAMES = List.of("node_modules", ".snakemake", ".nextflow", ".pixi");
    private static final int OWNER_EXECUTES = 0100;

    public final List<LocalFile> files = new ArrayList<>();
    public final List<String> emptyFolders = new ArrayList<>();
    /** The folders that were left out because they work only on this machine. */
    public final List<String> localOnly = new ArrayList<>();
    /** What was left out because Java cannot read its name. */
    final List<String> unreadable = new ArrayList<>();
    private final List<String> needed;

    /** As the protocol has it. */
    public static final class LocalFile {
        public String path;
        long size;
        long mtime;
        Long modified;
        Boolean executable;
        String link;

        /** When its content was written. */
        long written() {
            return modified != null ? modified : mtime;
        }
    }

    /** {@code needed} are folders that the cluster is to have also if they are ignored. */
    public Listing(Project project, List<String> needed) throws ProxyException, InterruptedException {
        this.needed = needed;
        visit(project.root(), "", entries(project.root()), Ignoring.of(project));
    }

    /** Says whether anything in the folder was listed. */
    private boolean visit(Path folder, String prefix, Map<String, Stat> entries, Ignoring above)
            throws ProxyException, InterruptedException {
        boolean hasRules = entries.containsKey(".gitignore") && entries.get(".gitignore").isFile();
        Ignoring rules = hasRules ? above.within(folder, prefix) : above;
        for (String wanted : needed.stream().filter(path -> path.startsWith(prefix)).toList()) {
            String name = wanted.substring(prefix.length()).split("/")[0];
            if (rules.verdict(prefix + name, !entries.containsKey(name) || entries.get(name).isFolder())
                    .orElse(false)) {
                emptyFolders.add(wanted);
            }
        }
        boolean hasListed = false;
        for (var entry : entries.entrySet()) {
            String name = entry.getKey();
            Optional<Boolean> isIgnored = rules.verdict(prefix + name, entry.getValue().isFolder());
            if (!LocalFiles.isProjectPath(name) || isIgnored.orElse(false)) {
                continue;
            }
            if (entry.getValue().isFolder()) {
                hasListed |= addFolder(folder.resolve(name), prefix + name, rules, isIgnored.isPresent());
            } else {
                addFile(folder.resolve(name), prefix + name, entry.getValue());
                hasListed = true;
            }
        }
        return hasListed;
    }

    /** {@code isWanted} if a pattern asks for it. */
    private boolean addFolder(Path folder, String path, Ignoring rules, boolean isWanted)
            throws ProxyException, InterruptedException {
        // It counts as listed, or a `runs` with only results would be made on the cluster.
        if (path.matches("runs/[^/]+") && hasResults(folder)) {
            return true;
        }
        Map<String, Stat> entries = entries(folder);
        if (!isWanted && worksOnlyHere(folder.getFileName().toString(), entries)) {
            localOnly.add(path);
            return false;
        }
        if (!visit(folder, path + "/", entries, rules)) {
            emptyFolders.add(path);
        }
        return true;
    }

    private void addFile(Path place, String path, Stat stat) throws ProxyException {
        var file = new LocalFile();
        file.path = path;
        file.size = stat.size();
        file.mtime = Math.max(stat.modified(), stat.changed());
        file.modified = stat.modified() < file.mtime ? Long.valueOf(stat.modified()) : null;
        try {
            if (stat.isLink()) {
                file.link = Files.readSymbolicLink(place).toString();
            } else if (stat.mode() != null && (stat.mode() & OWNER_EXECUTES) != 0) {
                file.executable = true;
            }
        } catch (IOException error) {
            throw LocalFiles.cannot("read", place, error);
        }
        files.add(file);
    }

    /** The files, links and folders in a folder. */
    private Map<String, Stat> entries(Path folder) throws ProxyException, InterruptedException {
        LocalFiles.checkCancelled();
        var entries = new TreeMap<String, Stat>();
        try (Stream<Path> paths = Files.list(folder)) {
            for (Path path : paths.toList()) {
                if (hasReadableName(path)) {
                    LocalFiles.look(path).filter(stat -> stat.isFile() || stat.isFolder() || stat.isLink())
                            .ifPresent(stat -> entries.put(path.getFileName().toString(), stat));
                } else {
                    unreadable.add(path.toString());
                }
            }
        } catch (IOException error) {
            throw LocalFiles.cannot("list", folder, error);
        } catch (UncheckedIOException error) {
            throw LocalFiles.cannot("list", folder, error.getCause());
        }
        return entries;
    }

    private static boolean hasReadableName(Path path) {
        try {
            return path.resolveSibling(path.getFileName().toString()).equals(path);
        } catch (InvalidPathException unmappable) {
            return false;
        }
    }

    private static boolean hasResults(Path folder) {
        try (InputStream text = Files.newInputStream(folder.resolve(".gitignore"))) {
            return new String(text.readNBytes(RESULTS_MARK.length()), StandardCharsets.UTF_8).equals(RESULTS_MARK);
        } catch (IOException none) {
            return false;
        }
    }

    /** Whether a folder has programs or absolute paths of this machine in it, and would break its like there. */
    private static boolean worksOnlyHere(String name, Map<String, Stat> entries) {
        return LOCAL_NAMES.contains(name) || entries.containsKey("pyvenv.cfg") || entries.containsKey("conda-meta")
                || entries.containsKey("CMakeCache.txt") && !entries.containsKey("CMakeLists.txt");
    }
}

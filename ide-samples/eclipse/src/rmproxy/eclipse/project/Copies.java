package rmproxy.eclipse.project;

import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import rmproxy.eclipse.protocol.ProxyException;

/** The copies of the local files that one transfer replaces, in {@code .rmproxy/replaced/TIME/}. */
final class Copies {
    private final Path root;
    private final List<String> paths = new ArrayList<>();
    /** Made with the first copy. */
    private Path folder;

    Copies(Path root) {
        this.root = root;
    }

    /** Keeps a file of the project that is about to be replaced. */
    void keep(String path) throws ProxyException {
        Path old = root.resolve(path);
        try {
            Path copy = folder().resolve(path);
            Files.createDirectories(copy.getParent());
            try {
                Files.createLink(copy, old);
            } catch (IOException | UnsupportedOperationException noHardLinks) {
                Files.copy(old, copy, LinkOption.NOFOLLOW_LINKS, StandardCopyOption.COPY_ATTRIBUTES);
            }
        } catch (IOException error) {
            throw LocalFiles.cannot("keep a copy of", old, error);
        }
        paths.add(path);
    }

    void mention(Report report) {
        mention(report, String.valueOf(folder), paths);
    }

    static void mention(Report report, String folder, List<String> paths) {
        if (!paths.isEmpty()) {
            report.say("the old version of " + Report.files(paths.size()) + " is kept in " + folder + ":"
                    + Report.list(paths));
        }
    }

    private Path folder() throws IOException, ProxyException {
        String time = Instant.now().truncatedTo(ChronoUnit.SECONDS).toString().replace(':', '.');
        for (int number = 1; folder == null; number++) {
            Path next = LocalFiles.below(root,
                    Project.STATE_FOLDER + "/replaced/" + time + (number == 1 ? "" : "-" + number));
            Files.createDirectories(next.getParent());
            try {
                folder = Files.createDirectory(next);
            } catch (FileAlreadyExistsException taken) {
                // Another transfer came in the same second.
            }
        }
        return folder;
    }
}

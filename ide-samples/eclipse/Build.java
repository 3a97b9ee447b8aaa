import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.jar.Manifest;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Builds the plug-in's jar: {@code java Build.java ECLIPSE [OUTPUT_FOLDER]}. */
public final class Build {
    private Build() {
    }

    public static void main(String[] arguments) throws IOException {
        try {
            if (arguments.length < 1 || arguments.length > 2) {
                throw new IllegalArgumentException("usage: java Build.java ECLIPSE [OUTPUT_FOLDER]");
            }
            System.out.println(build(Path.of(arguments[0]), Path.of(arguments.length == 2 ? arguments[1] : "")));
        } catch (IllegalArgumentException refusal) {
            System.err.println(refusal.getMessage());
            System.exit(1);
        }
    }

    private static Path build(Path eclipse, Path output) throws IOException {
        Path here = Path.of(System.getProperty("jdk.launcher.sourcefile")).toAbsolutePath().getParent();
        Path manifest = here.resolve("META-INF/MANIFEST.MF");
        String version;
        try (var text = Files.newInputStream(manifest)) {
            version = new Manifest(text).getMainAttributes().getValue("Bundle-Version");
        }
        String classPath =
                bundles(eclipse).stream().map(Path::toString).collect(Collectors.joining(File.pathSeparator));
        Path jar = Files.createDirectories(output.toAbsolutePath()).resolve("rmproxy.eclipse_" + version + ".jar");
        Path classes = Files.createTempDirectory("rmproxy");
        try {
            var javac = new ArrayList<>(List.of("--release", "17", "-proc:none", "-encoding", "UTF-8", "-cp", classPath,
                    "-d", classes.toString()));
            under(here.resolve("src")).stream().map(Path::toString).filter(it -> it.endsWith(".java"))
                    .forEach(javac::add);
            run("javac", javac);
            run("jar", List.of("--create", "--file", jar.toString(), "--manifest", manifest.toString(),
                    "-C", classes.toString(), ".", "-C", here.toString(), "plugin.xml", "-C", here.toString(),
                    "icons"));
        } finally {
            for (Path leftover : under(classes)) {
                Files.delete(leftover);
            }
        }
        return jar;
    }

    /** Eclipse's own list, since its installer keeps the bundles in a pool elsewhere. */
    private static List<Path> bundles(Path eclipse) throws IOException {
        String list = "configuration/org.eclipse.equinox.simpleconfigurator/bundles.info";
        Path home = Stream.of(eclipse, eclipse.resolve("Contents/Eclipse")).filter(it -> Files.exists(it.resolve(list)))
                .findFirst().orElseThrow(() -> new IllegalArgumentException(
                        eclipse + " has no " + list + ": name the folder of eclipse.ini, or Eclipse.app"));
        List<String[]> rows = Files.readAllLines(home.resolve(list)).stream().map(line -> line.split(","))
                .filter(row -> row.length == 5 && !row[0].startsWith("rmproxy.")).toList();
        if (rows.stream().noneMatch(row -> row[0].equals("com.google.gson"))) {
            throw new IllegalArgumentException(
                    eclipse + " has no bundle com.google.gson: install it from Eclipse Orbit");
        }
        return rows.stream().map(row -> row[2].replace("%2C", ","))
                .map(place -> place.startsWith("file:")
                        ? Path.of(URI.create(place.replace(" ", "%20")))
                        : home.resolve(place))
                .toList();
    }

    /** Children before their folders. */
    private static List<Path> under(Path folder) throws IOException {
        try (Stream<Path> paths = Files.walk(folder)) {
            return paths.sorted(Comparator.reverseOrder()).toList();
        }
    }

    private static void run(String tool, List<String> arguments) {
        if (ToolProvider.findFirst(tool).orElseThrow(() -> new IllegalArgumentException("this Java is not a full JDK"))
                .run(System.out, System.err, arguments.toArray(String[]::new)) != 0) {
            throw new IllegalArgumentException(
                    tool + " failed. The JDK must be as new as the Java that runs this Eclipse.");
        }
    }
}

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import java.util.zip.ZipOutputStream;

/**
 * Builds the plug-in's jar, whose path it prints, and beside it the archive for Install New Software:
 * {@code java Build.java ECLIPSE [OUTPUT_FOLDER]}.
 */
public final class Build {
    private static final Path HERE =
            Path.of(System.getProperty("jdk.launcher.sourcefile")).toAbsolutePath().getParent();
    private static final Path JARS = Path.of(System.getenv().getOrDefault("RMPROXY_JARS", "/usr/share/java"));
    /** They go into the plug-in's jar, so that every Eclipse ignores the same files and needs no other site. */
    private static final List<Library> LIBRARIES = List.of(
            new Library("org.eclipse.jgit", "org/eclipse/jgit/(ignore/|errors/|nls/|internal/JGitText).*",
                    "libjgit-java"),
            new Library("slf4j-api", "org/slf4j/.*", "libslf4j-java"),
            new Library("slf4j-nop", "org/slf4j/.*", "libslf4j-java"),
            new Library("snakeyaml", "org/yaml/.*", "libyaml-snake-java"));
    /** By the machine field of an ELF header. */
    private static final Map<Integer, String> ARCHITECTURES = Map.of(62, "x86_64", 183, "aarch64");
    private static final int ELF_MACHINE = 18;

    /** {@code entries} matches what the plug-in needs of the jar. */
    private record Library(String name, String entries, String debianPackage) {
        Path jar() {
            Path jar = JARS.resolve(name + ".jar");
            if (!Files.exists(jar)) {
                throw new IllegalArgumentException(jar + " is missing: install Debian's " + debianPackage
                        + ", or set RMPROXY_JARS to a folder that has " + jar.getFileName());
            }
            return jar;
        }

        void unpack(Path folder) throws IOException {
            try (var zip = new ZipFile(jar().toFile())) {
                for (ZipEntry entry : Collections.list(zip.entries())) {
                    if (!entry.isDirectory() && entry.getName().matches(entries)) {
                        write(folder.resolve(entry.getName()), zip.getInputStream(entry).readAllBytes());
                    }
                }
            }
            Path licence = JARS.resolveSibling("doc").resolve(debianPackage).resolve("copyright");
            if (Files.exists(licence)) {
                write(folder.resolve("licences").resolve(name), Files.readAllBytes(licence));
            }
        }
    }

    private Build() {
    }

    public static void main(String[] arguments) throws IOException, GeneralSecurityException {
        try {
            if (arguments.length < 1 || arguments.length > 2) {
                throw new IllegalArgumentException("usage: java Build.java ECLIPSE [OUTPUT_FOLDER]");
            }
            Map<String, Path> bundles = bundles(Path.of(arguments[0]));
            Path jar = build(bundles, Path.of(arguments.length == 2 ? arguments[1] : ""));
            new Site(new Bundle(jar), new Bundle(bundles.get("com.google.gson"))).writeBeside(jar);
            System.out.println(jar);
        } catch (IllegalArgumentException refusal) {
            System.err.println(refusal.getMessage());
            System.exit(1);
        }
    }

    private static Path build(Map<String, Path> bundles, Path output) throws IOException {
        Path manifest = HERE.resolve("META-INF/MANIFEST.MF");
        String version;
        try (var text = Files.newInputStream(manifest)) {
            version = new Manifest(text).getMainAttributes().getValue("Bundle-Version");
        }
        String classPath = Stream.concat(LIBRARIES.stream().map(Library::jar), bundles.values().stream())
                .map(Path::toString).collect(Collectors.joining(File.pathSeparator));
        Path jar = Files.createDirectories(output.toAbsolutePath()).resolve("rmproxy.eclipse_" + version + ".jar");
        Path contents = Files.createTempDirectory("rmproxy");
        try {
            var javac = new ArrayList<>(List.of("--release", "17", "-proc:none", "-encoding", "UTF-8", "-cp", classPath,
                    "-d", contents.toString()));
            under(HERE.resolve("src")).stream().map(Path::toString).filter(it -> it.endsWith(".java"))
                    .forEach(javac::add);
            run("javac", javac);
            for (Library library : LIBRARIES) {
                library.unpack(contents);
            }
            addDaemons(contents.resolve("daemons"));
            addTerminal(contents.resolve("web"));
            run("jar", List.of("--create", "--file", jar.toString(), "--manifest", manifest.toString(),
                    "-C", contents.toString(), ".", "-C", HERE.toString(), "plugin.xml", "-C", HERE.toString(),
                    "icons"));
        } finally {
            for (Path leftover : under(contents)) {
                Files.delete(leftover);
            }
        }
        return jar;
    }

    /** The terminal's page, with the xterm.js that web/package-lock.json pins. */
    private static void addTerminal(Path folder) throws IOException {
        for (String name : List.of("terminal.html", "package.json", "package-lock.json")) {
            write(folder.resolve(name), Files.readAllBytes(HERE.resolve("web").resolve(name)));
        }
        Process npm;
        try {
            npm = new ProcessBuilder(File.separatorChar == '/' ? "npm" : "npm.cmd", "ci", "--prefer-offline",
                    "--ignore-scripts", "--no-audit", "--no-update-notifier").directory(folder.toFile())
                    .redirectErrorStream(true).start();
        } catch (IOException missing) {
            throw new IllegalArgumentException(
                    "npm is missing: install it, since it fetches xterm.js for the terminal");
        }
        String output = new String(npm.getInputStream().readAllBytes());
        if (npm.onExit().join().exitValue() != 0) {
            throw new IllegalArgumentException("npm could not fetch xterm.js:\n" + output);
        }
        Path packages = folder.resolve("node_modules/@xterm");
        for (String path : List.of("xterm/lib/xterm.js", "xterm/css/xterm.css", "addon-fit/lib/addon-fit.js")) {
            Files.move(packages.resolve(path), folder.resolve(Path.of(path).getFileName()));
        }
        for (String name : List.of("xterm", "addon-fit")) {
            write(folder.resolveSibling("licences").resolve(name),
                    Files.readAllBytes(packages.resolve(name + "/LICENSE")));
        }
        for (Path leftover : under(packages.getParent())) {
            Files.delete(leftover);
        }
    }

    /** The builds of proxyctl that the plug-in can install: those in RMPROXY_DAEMONS, or else RMPROXY_BINARY. */
    private static void addDaemons(Path folder) throws IOException {
        String daemons = System.getenv().getOrDefault("RMPROXY_DAEMONS", "");
        String binary = System.getenv().getOrDefault("RMPROXY_BINARY", "");
        if (!daemons.isEmpty()) {
            for (Path daemon : under(Path.of(daemons))) {
                if (daemon.getFileName().toString().matches("proxyctl-(linux-.*|notices\\.txt)")) {
                    write(folder.resolve(daemon.getFileName()), Files.readAllBytes(daemon));
                }
            }
        } else if (!binary.isEmpty()) {
            byte[] bytes = Files.readAllBytes(Path.of(binary));
            String architecture = bytes.length > ELF_MACHINE ? ARCHITECTURES.get(bytes[ELF_MACHINE] & 0xFF) : null;
            if (architecture == null) {
                throw new IllegalArgumentException(binary + " is not a Linux program for x86_64 or aarch64");
            }
            write(folder.resolve("proxyctl-linux-" + architecture), bytes);
        }
        if (!Files.exists(folder)) {
            System.err.println("warning: this build cannot install proxyctl on a host: set RMPROXY_BINARY");
        }
    }

    /** Eclipse's own list, by name, since its installer keeps the bundles in a pool elsewhere. */
    private static Map<String, Path> bundles(Path eclipse) throws IOException {
        String list = "configuration/org.eclipse.equinox.simpleconfigurator/bundles.info";
        Path home = Stream.of(eclipse, eclipse.resolve("Contents/Eclipse")).filter(it -> Files.exists(it.resolve(list)))
                .findFirst().orElseThrow(() -> new IllegalArgumentException(
                        eclipse + " has no " + list + ": name the folder of eclipse.ini, or Eclipse.app"));
        var bundles = new LinkedHashMap<String, Path>();
        for (String line : Files.readAllLines(home.resolve(list))) {
            String[] row = line.split(",");
            if (row.length == 5 && !row[0].startsWith("rmproxy.")) {
                String place = row[2].replace("%2C", ",");
                bundles.put(row[0], place.startsWith("file:")
                        ? Path.of(URI.create(place.replace(" ", "%20")))
                        : home.resolve(place));
            }
        }
        if (!bundles.containsKey("com.google.gson")) {
            throw new IllegalArgumentException(
                    eclipse + " has no bundle com.google.gson: install it from Eclipse Orbit");
        }
        return bundles;
    }

    private static void write(Path file, byte[] bytes) throws IOException {
        Files.write(Files.createDirectories(file.getParent()).resolve(file.getFileName()), bytes);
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

    /** A jar with an OSGi manifest. */
    private static final class Bundle {
        /** A name with its parameters, whose quoted values may have commas. */
        private static final Pattern CLAUSE = Pattern.compile("([\\w.]+)((?:[^,\"]|\"[^\"]*\")*)");
        private static final Pattern VERSION = Pattern.compile("version=\"?([\\w.]+)");

        final byte[] bytes;
        final String name;
        final String version;
        private final Attributes headers;

        Bundle(Path jar) throws IOException {
            bytes = Files.readAllBytes(jar);
            try (var file = new JarFile(jar.toFile())) {
                headers = file.getManifest().getMainAttributes();
            }
            name = headers.getValue("Bundle-SymbolicName").split(";")[0];
            version = headers.getValue("Bundle-Version");
        }

        /** A template that is filled with the name and the version of each clause that is not optional. */
        String each(String header, String template) {
            return CLAUSE.matcher(Objects.toString(headers.getValue(header), "")).results()
                    .filter(clause -> !clause.group(2).contains("optional")).map(clause -> {
                        Matcher given = VERSION.matcher(clause.group(2));
                        return template.formatted(clause.group(1), given.find() ? given.group(1) : "0.0.0");
                    }).collect(Collectors.joining("\n"));
        }
    }

    /** A p2 repository, from the templates in site/. It has Gson too, for an Eclipse that lacks it. */
    private record Site(Bundle plugin, Bundle gson) {
        void writeBeside(Path jar) throws IOException, GeneralSecurityException {
            var values = new LinkedHashMap<String, String>();
            values.put("version", plugin.version);
            values.put("gson.version", gson.version);
            values.put("gson.packages",
                    gson.each("Export-Package", "<provided namespace='java.package' name='%s' version='%s'/>"));
            values.put("requirements",
                    plugin.each("Require-Bundle", "<required namespace='osgi.bundle' name='%s' range='%s'/>")
                            + plugin.each("Import-Package",
                                    "<required namespace='java.package' name='%s' range='%s'/>"));
            byte[] feature = zip(Map.of("feature.xml", fill("feature.xml", values)));
            Map<String, byte[]> artifacts = Map.of("plugin", plugin.bytes, "gson", gson.bytes, "feature", feature);
            for (var artifact : artifacts.entrySet()) {
                values.put(artifact.getKey() + ".size", Integer.toString(artifact.getValue().length));
                values.put(artifact.getKey() + ".sha256",
                        HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(artifact.getValue())));
            }
            Files.write(jar.resolveSibling("rmproxy-eclipse-" + plugin.version + ".zip"),
                    zip(Map.of("content.xml", fill("content.xml", values),
                            "artifacts.xml", fill("artifacts.xml", values),
                            "features/rmproxy.eclipse_" + plugin.version + ".jar", feature,
                            "plugins/" + plugin.name + "_" + plugin.version + ".jar", plugin.bytes,
                            "plugins/" + gson.name + "_" + gson.version + ".jar", gson.bytes)));
        }

        private static byte[] fill(String template, Map<String, String> values) throws IOException {
            String text = Files.readString(HERE.resolve("site").resolve(template));
            return Pattern.compile("@([\\w.]+)@").matcher(text)
                    .replaceAll(blank -> Matcher.quoteReplacement(values.get(blank.group(1))))
                    .getBytes(StandardCharsets.UTF_8);
        }

        private static byte[] zip(Map<String, byte[]> files) throws IOException {
            var bytes = new ByteArrayOutputStream();
            try (var zip = new ZipOutputStream(bytes)) {
                // Nearly all of it is jars.
                zip.setLevel(Deflater.NO_COMPRESSION);
                for (String name : files.keySet().stream().sorted().toList()) {
                    zip.putNextEntry(new ZipEntry(name));
                    zip.write(files.get(name));
                }
            }
            return bytes.toByteArray();
        }
    }
}

package rmproxy.eclipse.test;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** The testbed, seen from behind the plug-in's back. */
final class Site {
    static final Path RUN = Path.of(System.getenv("TEST_RUN"));
    static final Path HOME = RUN.resolve("bed/home");

    private Site() {
    }

    static String command(String... words) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(words).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8).strip();
        if (process.waitFor() != 0) {
            throw new IOException(List.of(words) + " failed: " + output);
        }
        return output;
    }

    /** One line for each job of that name that Slurm has had. */
    static String slurm(String name, String format) throws IOException, InterruptedException {
        return command("squeue", "--noheader", "--states=all", "--name=" + name, "--format=" + format);
    }

    /** Cancels all jobs, and returns once their nodes are free. */
    static void emptyQueue() throws Exception {
        String jobs = command("squeue", "--noheader", "--format=%F");
        for (String id : jobs.lines().distinct().toList()) {
            // It fails for a job that has just ended.
            new ProcessBuilder("scancel", id).start().waitFor();
        }
        Screen.await("Slurm's queue to empty", () -> command("squeue", "--noheader").isEmpty());
    }

    /** Runs a shell command as the cluster's user, in the home. Its proxyctl talks to the plug-in's daemon. */
    static String asUser(String script) throws IOException, InterruptedException {
        return command("/usr/sbin/runuser", "-u", Files.getOwner(HOME).getName(), "--", "env", "-i", "-C",
                HOME.toString(),
                "HOME=" + HOME, "PATH=" + HOME + "/.local/share/rmproxy/bin:/usr/bin:/bin",
                "RMPROXY_RUNTIME_DIR=" + HOME + "/run", "SLURM_CONF=" + System.getenv("SLURM_CONF"), "sh", "-c",
                script);
    }

    static void touch(String file) throws IOException {
        Files.writeString(HOME.resolve(file), "");
    }

    /** The pid of each ssh that was started. */
    static List<String> logins() throws IOException {
        return Files.readAllLines(RUN.resolve("laptop/logins"));
    }

    static void cutLink() throws IOException {
        List<String> logins = logins();
        ProcessHandle.of(Long.parseLong(logins.get(logins.size() - 1))).orElseThrow().destroyForcibly();
    }
}

package rmproxy.eclipse.link;

import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Complaints.Verdict;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** One attempt to start {@code proxyctl connect}, and what its failure means. */
public final class Login {
    public enum Mode {
        /** The user asked for it, and answers ssh's prompts. */
        CONNECT,
        /** As CONNECT, but it first installs proxyctl. */
        INSTALL,
        /** Nobody asked for it, so a prompt ends it: a dialog would take what the user is typing elsewhere. */
        UNATTENDED,
        /** As UNATTENDED, where ssh is known to prompt. It tries no password, since one left unanswered may count. */
        BATCH
    }

    private static final int PROTOCOL = 1;
    private static final String HELLO = "{\"jsonrpc\":\"2.0\",\"method\":\"hello\"";
    private static final int PROXYCTL_FAILED = 125;
    private static final int CANNOT_RUN = 126;
    private static final int NOT_FOUND = 127;
    private static final int SSH_FAILED = 255;
    private static final int LAST_WORDS_MILLIS = 2000;
    private static final int PROBE_AFTER_MILLIS = 3000;
    private static final int LONG_SILENCE_MILLIS = 15_000;
    private static final int LINES_KEPT = 5;

    private final Endpoint endpoint;
    private final Mode mode;
    private final Consumer<String> warn;
    private final Deque<String> lastWords = new ConcurrentLinkedDeque<>();
    private final Complaints complaints = new Complaints();
    private volatile boolean cancelled;
    private volatile Process process;
    private boolean prompted;
    private int exitCode = -1;

    /** {@code warn} is told, on any thread, what takes long. */
    public Login(Endpoint endpoint, Mode mode, Consumer<String> warn) {
        this.mode = mode;
        this.endpoint = endpoint;
        this.warn = warn;
    }

    /** Blocks until the daemon greets. The failure is a lost link only if trying again cannot lock the account. */
    public Session open() throws ProxyException, InterruptedException {
        if (mode == Mode.INSTALL && !endpoint.installPath().contains("/")) {
            throw new ProxyException("the path of proxyctl names no folder to install in",
                    "leave it empty, or give one such as ~/bin/proxyctl");
        }
        boolean canPrompt = !endpoint.isLocal() && Askpass.isSupported();
        Session session = null;
        SshSettings settings = endpoint.isLocal() ? SshSettings.UNKNOWN : askSettings();
        ProcessBuilder builder =
                builder(endpoint.command(mode == Mode.INSTALL ? Installer.SCRIPT : Endpoint.FIND_AND_CONNECT,
                        canPrompt && mode != Mode.BATCH, settings));
        try (Askpass askpass =
                canPrompt ? new Askpass(endpoint.name(), builder.environment(), isAttended(), this::cancel) : null) {
            start(builder);
            Thread listener = Plugin.spawn("messages of " + endpoint.name(), this::listen);
            Thread prober = Plugin.spawn("probe of " + endpoint.name(), this::probe);
            BufferedReader replies = process.inputReader(StandardCharsets.UTF_8);
            String line;
            try {
                line = skipTo(mode == Mode.INSTALL ? Installer.READY : HELLO, replies);
            } finally {
                prober.interrupt();
                prober.join();
            }
            prompted = askpass != null && askpass.hasAsked();
            if (mode == Mode.INSTALL && line != null) {
                warn.accept("Copying proxyctl to " + endpoint.place() + "…");
                Installer.send(endpoint, line.substring(Installer.READY.length()), process.getOutputStream());
                line = skipTo(HELLO, replies);
            }
            JsonObject hello = line == null ? null : greeting(line);
            if (hello == null) {
                listener.join(LAST_WORDS_MILLIS);
                // Unread words may be a refusal, and an answer to a prompt may have been a wrong password.
                boolean inDoubt = listener.isAlive() || prompted;
                throw failure(complaints.verdict(settings.isDirect()), inDoubt);
            }
            session = new Session(endpoint, process, replies, hello);
            return session;
        } catch (IOException error) {
            throw new ProxyException(error.getMessage(), "install it, or give its path in the connection's settings");
        } finally {
            if (session == null && process != null) {
                process.destroy();
            }
        }
    }

    private boolean isAttended() {
        return mode == Mode.CONNECT || mode == Mode.INSTALL;
    }

    boolean hasPrompted() {
        return prompted;
    }

    /** Whether it failed for want of the user's answer. */
    boolean needsUser() {
        return !isAttended() && prompted || mode == Mode.BATCH && exitCode == SSH_FAILED;
    }

    /** Whether it found no proxyctl that runs. After a failed installation the old one may still work. */
    boolean needsInstallation() {
        return mode != Mode.INSTALL && (exitCode == NOT_FOUND || exitCode == CANNOT_RUN);
    }

    public void cancel() {
        cancelled = true;
        if (process != null) {
            process.destroy();
        }
    }

    private static ProcessBuilder builder(List<String> command) {
        var builder = new ProcessBuilder(command);
        builder.environment().remove("RMPROXY_HOST");
        // Jobs start where `connect` does, and Eclipse's own directory means nothing to the user.
        return builder.directory(new File(System.getProperty("user.home")));
    }

    private void start(ProcessBuilder builder) throws IOException {
        process = builder.start();
        if (cancelled) {
            process.destroy();
        }
    }

    /** It connects to nothing. What keeps it from answering is reported by the login. */
    private SshSettings askSettings() {
        try {
            start(builder(endpoint.settingsCommand()).redirectError(ProcessBuilder.Redirect.DISCARD));
            process.getOutputStream().close();
            return SshSettings.read(new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8));
        } catch (IOException error) {
            return SshSettings.UNKNOWN;
        }
    }

    private void probe() {
        try {
            Thread.sleep(PROBE_AFTER_MILLIS);
            process.getOutputStream().write(Complaints.PROBE.getBytes(StandardCharsets.UTF_8));
            process.getOutputStream().flush();
            Thread.sleep(LONG_SILENCE_MILLIS);
            // Some shells, such as fish, and a `read` in a start-up file take the probe without a sign.
            if (!endpoint.isLocal()) {
                warn.accept("No answer from " + endpoint.place() + " yet. If the login has worked, ~/.bashrc there "
                        + "may be waiting for input, or starting another shell.");
            }
        } catch (InterruptedException | IOException over) {
            // The login has ended, one way or the other.
        }
    }

    /** Skips what the shell's start-up files print, and gives the line from {@code start} on. Null if none has it. */
    private static String skipTo(String start, BufferedReader replies) {
        try {
            for (String line; (line = replies.readLine()) != null;) {
                if (line.contains(start)) {
                    return line.substring(line.indexOf(start));
                }
            }
            return null;
        } catch (IOException cutOff) {
            return null;
        }
    }

    /** Null if the line was cut off. */
    private JsonObject greeting(String line) throws ProxyException {
        try {
            JsonObject hello = Json.GSON.fromJson(line, JsonObject.class).getAsJsonObject("params");
            if (hello.get("protocol").getAsInt() != PROTOCOL) {
                throw new ProxyException("proxyctl on " + endpoint.place() + " speaks another protocol",
                        "install the same release of proxyctl and of the plug-in");
            }
            return hello;
        } catch (JsonParseException cutOff) {
            return null;
        }
    }

    private void listen() {
        try (BufferedReader messages = process.errorReader()) {
            for (String line; (line = messages.readLine()) != null;) {
                complaints.add(line);
                if (!line.isBlank() && lastWords.add(line.strip()) && lastWords.size() > LINES_KEPT) {
                    lastWords.remove();
                }
            }
        } catch (IOException closed) {
            // Ending the process closes the stream.
        }
    }

    private ProxyException failure(Verdict verdict, boolean inDoubt) throws InterruptedException {
        String place = endpoint.place();
        if (cancelled) {
            return new ProxyException("the login to " + place + " was cancelled", null);
        }
        if (verdict == Verdict.OTHER_SHELL) {
            return new ProxyException(
                    "~/.bashrc (or ~/.zshenv, ~/.cshrc) on " + place + " starts another shell, so proxyctl never runs",
                    "keep a line such as `exec zsh -l` for terminals: `if [ -t 0 ]; then exec zsh -l; fi`");
        }
        int code = process.waitFor(LAST_WORDS_MILLIS, TimeUnit.MILLISECONDS) ? process.exitValue() : -1;
        exitCode = code;
        String words = lastWords.isEmpty() ? "" : ": " + String.join(" ", lastWords).replaceFirst("\\.$", "");
        var kind = code == PROXYCTL_FAILED || code == SSH_FAILED && verdict == Verdict.RETRY && !inDoubt
                ? ProxyException.Kind.LINK_LOST
                : ProxyException.Kind.REFUSED;
        String install = "press Install proxyctl, or correct its path in the connection's settings";
        return switch (code) {
            case SSH_FAILED -> new ProxyException(kind, "cannot log in to " + place + words,
                    "check that `" + endpoint.ssh() + " " + place + "` logs you in");
            case NOT_FOUND -> new ProxyException("proxyctl was not found on " + place, install);
            case CANNOT_RUN -> new ProxyException("proxyctl does not run on " + place + words,
                    mode == Mode.INSTALL ? "give a path on a file system that allows programs" : install);
            case Installer.CANNOT_WRITE -> new ProxyException(
                    "cannot write " + endpoint.installPath() + " on " + place + words,
                    "check your quota, or give another path in the connection's settings");
            default -> new ProxyException(kind, "proxyctl on " + place + " ended without answering" + words, null);
        };
    }
}

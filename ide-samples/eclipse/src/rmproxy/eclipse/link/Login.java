package rmproxy.eclipse.link;

import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** One attempt to start {@code proxyctl connect}, and what its failure means. */
public final class Login {
    private static final int PROTOCOL = 1;
    private static final String HELLO = "{\"jsonrpc\":\"2.0\",\"method\":\"hello\"";
    /** OpenSSH exits with 255 for a refused login and a dead network alike. Only its words differ. */
    private static final Pattern REFUSAL = Pattern.compile(
            "(?i)permission denied|authentication fail|host key verification failed|no supported authentication");
    private static final int PROXYCTL_FAILED = 125;
    private static final int CANNOT_RUN = 126;
    private static final int NOT_FOUND = 127;
    private static final int SSH_FAILED = 255;
    private static final int LAST_WORDS_MILLIS = 2000;
    private static final int LINES_KEPT = 5;

    private final Endpoint endpoint;
    private final Deque<String> lastWords = new ConcurrentLinkedDeque<>();
    private volatile boolean refused;
    private volatile boolean cancelled;
    private volatile Process process;

    public Login(Endpoint endpoint) {
        this.endpoint = endpoint;
    }

    /** Blocks until the daemon greets. The failure is a lost link only if trying again cannot lock the account. */
    public Session open() throws ProxyException, InterruptedException {
        boolean canPrompt = !endpoint.isLocal() && Askpass.isSupported();
        var builder = new ProcessBuilder(endpoint.command(canPrompt));
        builder.environment().remove("RMPROXY_HOST");
        // Jobs start where `connect` does, and Eclipse's own directory means nothing to the user.
        builder.directory(new File(System.getProperty("user.home")));
        Session session = null;
        try (Askpass askpass = canPrompt ? new Askpass(endpoint.name(), builder.environment(), this::cancel) : null) {
            process = builder.start();
            if (cancelled) {
                process.destroy();
            }
            Thread listener = Plugin.spawn("messages of " + endpoint.name(), this::listen);
            BufferedReader replies = process.inputReader(StandardCharsets.UTF_8);
            if (!greets(replies)) {
                listener.join(LAST_WORDS_MILLIS);
                // Unread words may be a refusal, and an answer to a prompt may have been a wrong password.
                refused |= listener.isAlive() || askpass != null && askpass.hasAsked();
                throw failure();
            }
            session = new Session(endpoint, process, replies);
            return session;
        } catch (IOException error) {
            throw new ProxyException(error.getMessage(), "install it, or give its path in the connection's settings");
        } finally {
            if (session == null && process != null) {
                process.destroy();
            }
        }
    }

    public void cancel() {
        cancelled = true;
        if (process != null) {
            process.destroy();
        }
    }

    /** Skips what the shell's start-up files print. */
    private boolean greets(BufferedReader replies) throws ProxyException {
        try {
            for (String line; (line = replies.readLine()) != null;) {
                if (line.startsWith(HELLO)) {
                    JsonObject hello = Json.GSON.fromJson(line, JsonObject.class).getAsJsonObject("params");
                    if (hello.get("protocol").getAsInt() != PROTOCOL) {
                        throw new ProxyException("proxyctl on " + endpoint.place() + " speaks another protocol",
                                "install the same release of proxyctl and of the plug-in");
                    }
                    return true;
                }
            }
            return false;
        } catch (IOException | JsonParseException cutOff) {
            return false;
        }
    }

    private void listen() {
        try (BufferedReader messages = process.errorReader()) {
            for (String line; (line = messages.readLine()) != null;) {
                if (REFUSAL.matcher(line).find()) {
                    refused = true;
                }
                if (!line.isBlank() && lastWords.add(line.strip()) && lastWords.size() > LINES_KEPT) {
                    lastWords.remove();
                }
            }
        } catch (IOException closed) {
            // Ending the process closes the stream.
        }
    }

    private ProxyException failure() throws InterruptedException {
        String place = endpoint.place();
        if (cancelled) {
            return new ProxyException("the login to " + place + " was cancelled", null);
        }
        int code = process.waitFor(LAST_WORDS_MILLIS, TimeUnit.MILLISECONDS) ? process.exitValue() : -1;
        String words = lastWords.isEmpty() ? "" : ": " + String.join(" ", lastWords).replaceFirst("\\.$", "");
        var kind = !refused && (code == SSH_FAILED || code == PROXYCTL_FAILED)
                ? ProxyException.Kind.LINK_LOST
                : ProxyException.Kind.REFUSED;
        String install = (endpoint.isLocal() ? "install it" : "run `proxyctl --host " + place + " deploy`")
                + ", or correct its path in the connection's settings";
        return switch (code) {
            case SSH_FAILED -> new ProxyException(kind, "cannot log in to " + place + words,
                    "check that `" + endpoint.ssh() + " " + place + "` logs you in");
            case NOT_FOUND -> new ProxyException("proxyctl was not found on " + place, install);
            case CANNOT_RUN -> new ProxyException("proxyctl does not run on " + place + words, install);
            default -> new ProxyException(kind, "proxyctl on " + place + " ended without answering" + words, null);
        };
    }
}

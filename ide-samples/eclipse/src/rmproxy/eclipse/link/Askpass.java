package rmproxy.eclipse.link;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import org.eclipse.core.runtime.FileLocator;
import org.eclipse.core.runtime.Platform;
import org.eclipse.jface.window.Window;
import org.eclipse.ui.PlatformUI;
import org.osgi.framework.Bundle;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.ui.Ui;

/**
 * Shows the prompts of one ssh in dialogs. ssh runs {@link AskpassClient}, which asks through a socket in a folder
 * that only the user can enter. No answer is stored.
 */
final class Askpass implements AutoCloseable {
    private static final String SCRIPT = """
            #!/bin/sh
            exec "$RMPROXY_JAVA" -cp "$RMPROXY_JAR" %s "$RMPROXY_ASKPASS_SOCKET" "$1"
            """.formatted(AskpassClient.class.getName());

    private final Path socket = Files.createTempDirectory("rmproxy").resolve("askpass");
    private final ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    private final String connection;
    private final Runnable cancel;
    private final boolean mayAsk;
    private volatile boolean asked;
    /** Touched on the UI thread only. */
    private PromptDialog dialog;

    /** Windows would pass the host's prompt through cmd.exe, which reads it as a command line. */
    static boolean isSupported() {
        return !Platform.OS_WIN32.equals(Platform.getOS());
    }

    /** Points {@code environment} at itself. Without {@code mayAsk}, a prompt cancels the login and opens nothing. */
    Askpass(String connection, Map<String, String> environment, boolean mayAsk, Runnable cancel) throws IOException {
        this.mayAsk = mayAsk;
        this.connection = connection;
        this.cancel = cancel;
        Bundle bundle = Platform.getBundle(Plugin.ID);
        environment.put("SSH_ASKPASS", script(bundle).toString());
        environment.put("SSH_ASKPASS_REQUIRE", "force");
        // OpenSSH before 8.4 goes by this instead.
        environment.putIfAbsent("DISPLAY", ":0");
        environment.put("RMPROXY_JAVA", Path.of(System.getProperty("java.home"), "bin", "java").toString());
        environment.put("RMPROXY_JAR", FileLocator.getBundleFileLocation(bundle).orElseThrow().getAbsolutePath());
        environment.put("RMPROXY_ASKPASS_SOCKET", socket.toString());
        server.bind(UnixDomainSocketAddress.of(socket));
        Plugin.spawn("prompts of " + connection, this::serve);
    }

    /** It is not beside the socket, because the temporary folder may forbid programs. */
    private static synchronized Path script(Bundle bundle) throws IOException {
        Path script = Platform.getStateLocation(bundle).append("askpass").toFile().toPath();
        if (!Files.isExecutable(script) || !Files.readString(script).equals(SCRIPT)) {
            Files.writeString(script, SCRIPT);
            Files.setPosixFilePermissions(script, PosixFilePermissions.fromString("rwx------"));
        }
        return script;
    }

    boolean hasAsked() {
        return asked;
    }

    private void serve() {
        while (server.isOpen()) {
            try (SocketChannel client = server.accept()) {
                var request = new DataInputStream(Channels.newInputStream(client));
                String kind = request.readUTF();
                String prompt = request.readUTF();
                asked = true;
                if (!mayAsk) {
                    cancel.run();
                    continue;
                }
                if (kind.equals(PromptDialog.NOTICE)) {
                    // It takes no answer, and ssh ends the client when it is out of date.
                    Ui.later(() -> ask(kind, prompt));
                    request.read();
                    Ui.later(this::dismiss);
                    continue;
                }
                String answer = PlatformUI.getWorkbench().getDisplay().syncCall(() -> ask(kind, prompt));
                if (answer != null) {
                    new DataOutputStream(Channels.newOutputStream(client)).writeUTF(answer);
                } else if (server.isOpen()) {
                    // Left to itself, ssh would try an empty password.
                    cancel.run();
                }
            } catch (IOException gone) {
                // The login is over, or ssh no longer wants this answer.
            }
        }
    }

    private String ask(String kind, String prompt) {
        var opened = new PromptDialog(Ui.shell(), connection, kind, prompt);
        dialog = opened;
        return opened.open() == Window.OK ? opened.answer() : null;
    }

    private void dismiss() {
        if (dialog != null) {
            dialog.close();
        }
    }

    @Override
    public void close() throws IOException {
        server.close();
        Ui.later(this::dismiss);
        Files.deleteIfExists(socket);
        Files.deleteIfExists(socket.getParent());
    }
}

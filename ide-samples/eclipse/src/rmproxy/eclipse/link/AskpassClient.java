package rmproxy.eclipse.link;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;

/** The program that ssh runs for a prompt, in a JVM of its own. It may use nothing but the JDK. */
public final class AskpassClient {
    private AskpassClient() {
    }

    /** Takes the socket of {@link Askpass} and the prompt, and prints the answer. */
    public static void main(String[] arguments) {
        try (SocketChannel server = SocketChannel.open(UnixDomainSocketAddress.of(arguments[0]))) {
            var request = new DataOutputStream(Channels.newOutputStream(server));
            request.writeUTF(System.getenv().getOrDefault("SSH_ASKPASS_PROMPT", ""));
            request.writeUTF(arguments[1]);
            String answer = new DataInputStream(Channels.newInputStream(server)).readUTF();
            System.out.write((answer + "\n").getBytes(StandardCharsets.UTF_8));
            System.out.flush();
        } catch (IOException unanswered) {
            System.exit(1);
        }
    }
}

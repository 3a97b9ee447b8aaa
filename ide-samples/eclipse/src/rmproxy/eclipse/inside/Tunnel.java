package rmproxy.eclipse.inside;

import java.io.Closeable;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Arrays;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Channel;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.protocol.ClusterJob;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** A port on this machine's loopback that leads to one on the loopback of a job's first node. */
final class Tunnel {
    /** How long a connection waits for a server that is still starting. */
    private static final int SERVER_WAIT_SECONDS = 300;
    private static final int PIECE_BYTES = 64 << 10;
    /** Each takes two threads, and one of the daemon's 1,024 channels. */
    private static final int MOST_CONNECTIONS = 128;

    private final Connection connection;
    private final ClusterJob job;
    private final int port;
    private final ServerSocket listener;
    private final Set<Runnable> closers = ConcurrentHashMap.newKeySet();

    /** A {@code localPort} of 0 is any that is free. */
    Tunnel(Connection connection, ClusterJob job, int port, int localPort) throws ProxyException {
        this.connection = connection;
        this.job = job;
        this.port = port;
        try {
            listener = new ServerSocket(localPort, 0, InetAddress.getByName("127.0.0.1"));
        } catch (IOException error) {
            throw new ProxyException("cannot listen on 127.0.0.1:" + localPort + ": " + error.getMessage(),
                    "choose another port here, or leave it empty for any that is free");
        }
    }

    int localPort() {
        return listener.getLocalPort();
    }

    /** Returns when the tunnel is closed. {@code warn} hears why a connection has failed. */
    void serve(Consumer<String> warn) {
        try {
            while (true) {
                Socket socket = listener.accept();
                if (closers.size() >= MOST_CONNECTIONS) {
                    warn.accept("more than " + MOST_CONNECTIONS + " connections are open, so one was refused");
                    drop(socket);
                } else {
                    Plugin.spawn("connection to port " + port, () -> carry(socket).ifPresent(warn));
                }
            }
        } catch (IOException error) {
            if (!listener.isClosed()) {
                warn.accept("cannot accept a connection: " + error.getMessage());
            }
        }
    }

    void close() {
        drop(listener);
        closers.forEach(Runnable::run);
    }

    private Optional<String> carry(Socket socket) {
        var channel = new Channel(connection,
                job.params("port", Json.object("number", port, "wait_seconds", SERVER_WAIT_SECONDS)));
        Runnable closer = () -> {
            channel.close();
            drop(socket);
        };
        closers.add(closer);
        try {
            if (listener.isClosed()) {
                return Optional.empty();
            }
            socket.setTcpNoDelay(true);
            Plugin.spawn("input for port " + port, () -> pump(socket, channel));
            return channel.run(outputTo(socket)).flatMap(Item::failure).map(ProxyException::advice);
        } catch (ProxyException error) {
            return Optional.of(error.advice());
        } catch (IOException | InterruptedException hungUp) {
            return Optional.empty();
        } finally {
            closer.run();
            closers.remove(closer);
        }
    }

    private static Channel.Output outputTo(Socket socket) {
        return new Channel.Output() {
            @Override
            public void write(byte[] bytes) throws IOException {
                socket.getOutputStream().write(bytes);
            }

            @Override
            public void shutDown() throws IOException {
                // It is told again after a broken link.
                if (!socket.isOutputShutdown()) {
                    socket.shutdownOutput();
                }
            }
        };
    }

    private static void pump(Socket socket, Channel channel) {
        byte[] buffer = new byte[PIECE_BYTES];
        try {
            for (int length; (length = socket.getInputStream().read(buffer)) > 0;) {
                channel.write(Arrays.copyOf(buffer, length));
            }
            channel.endInput();
        } catch (IOException | InterruptedException hungUp) {
            channel.close();
        }
    }

    private static void drop(Closeable socket) {
        try {
            socket.close();
        } catch (IOException gone) {
            // It is closed either way.
        }
    }
}

package rmproxy.eclipse.link;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.util.Arrays;
import java.util.Base64;
import java.util.Optional;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** A two-way byte stream to a program or a port. It goes on after a broken link, with no byte lost or doubled. */
public final class Channel {
    private static final int PIECE_BYTES = 64 << 10;
    /** The daemon's limit for input that has not been taken. */
    private static final int WINDOW_BYTES = 512 << 10;
    private static final int LINK_CHECK_MILLIS = 250;

    /** Takes the output. While it blocks, nothing is acknowledged, and so the sender pauses. */
    public interface Output {
        void write(byte[] bytes) throws IOException, InterruptedException;

        /** A server has no more to send, though it may still read. */
        default void shutDown() throws IOException {
        }
    }

    /** Input, with its place in the stream. No bytes mean the end of the input. */
    private record Piece(long offset, byte[] bytes) {
    }

    private final Connection connection;
    private final JsonObject opening;
    private final String name = "eclipse-" + UUID.randomUUID();
    /** The daemon's credit window bounds it. */
    private final BlockingQueue<JsonObject> items = new LinkedBlockingQueue<>();
    private final Queue<Piece> unconsumed = new ConcurrentLinkedQueue<>();
    /** Keeps the input in order. The link's reader never takes it, because a send can block. */
    private final Object sending = new Object();
    private volatile boolean isClosed;

    // Guarded by sending.
    private Session session;
    private JsonObject size;

    // Guarded by this.
    private long written;
    private long consumed;

    // Only for the thread in run.
    private boolean isOpen;
    private long received;

    /** {@code opening} is the {@code open} of {@code channel.subscribe}. */
    public Channel(Connection connection, JsonObject opening) {
        this.connection = connection;
        this.opening = opening;
    }

    /** Opens the channel, and passes its output on. Gives the item {@code end}, or nothing after {@link #close}. */
    public Optional<Item> run(Output output) throws ProxyException, IOException, InterruptedException {
        try {
            while (true) {
                try {
                    Session link = connection.nextSession();
                    return isClosed ? Optional.empty() : receive(link, output);
                } catch (ProxyException error) {
                    if (!error.isLinkLost()) {
                        throw error;
                    }
                }
            }
        } finally {
            close();
            Plugin.spawn("closing a channel", this::release);
        }
    }

    /** Waits while too much input is on its way. Only one thread may write. */
    public void write(byte[] bytes) throws InterruptedException {
        for (int start = 0; start < bytes.length; start += PIECE_BYTES) {
            offer(Arrays.copyOfRange(bytes, start, Math.min(start + PIECE_BYTES, bytes.length)));
        }
    }

    public void endInput() throws InterruptedException {
        offer(new byte[0]);
    }

    public void resize(int rows, int columns) {
        synchronized (sending) {
            size = Json.object("rows", rows, "columns", columns);
            send("channel.resize", "terminal", size);
        }
    }

    /** Ends the program or the connection. It does not block. */
    public synchronized void close() {
        isClosed = true;
        items.add(Json.object("type", "closed"));
        notifyAll();
    }

    private void offer(byte[] bytes) throws InterruptedException {
        Piece piece;
        synchronized (this) {
            while (!isClosed && written + bytes.length > consumed + WINDOW_BYTES) {
                wait();
            }
            piece = new Piece(written, bytes);
            written += bytes.length;
        }
        synchronized (sending) {
            if (!isClosed) {
                unconsumed.add(piece);
                send(piece);
            }
        }
    }

    private void send(Piece piece) {
        send("channel.write", "offset", piece.offset, "base64", Base64.getEncoder().encodeToString(piece.bytes), "eof",
                piece.bytes.length == 0);
    }

    /** The reply is not needed: what a broken link loses is sent again, and any other failure ends the channel. */
    private void send(String method, Object... pairs) {
        if (session != null) {
            session.start(method, params(pairs));
        }
    }

    private JsonObject params(Object... pairs) {
        JsonObject params = Json.object(pairs);
        params.addProperty("channel", name);
        return params;
    }

    private Optional<Item> receive(Session link, Output output)
            throws ProxyException, IOException, InterruptedException {
        long subscription = subscribe(link);
        try {
            if (received > 0) {
                // The broken link may have lost the last acknowledgements, and without them no more is sent.
                link.start("channel.ack", params("offset", received));
            }
            synchronized (sending) {
                session = link;
                unconsumed.forEach(this::send);
                if (size != null) {
                    send("channel.resize", "terminal", size);
                }
            }
            while (!isClosed) {
                JsonObject json = items.poll(LINK_CHECK_MILLIS, TimeUnit.MILLISECONDS);
                if (json == null && link.ended().isDone() && items.isEmpty()) {
                    throw link.lost();
                }
                Item item = Json.read(json, Item.class);
                switch (item == null ? "" : item.type) {
                    case "data" -> {
                        output.write(Base64.getDecoder().decode(item.base64));
                        received = item.nextOffset;
                        link.start("channel.ack", params("offset", received));
                    }
                    case "eof" -> output.shutDown();
                    case "end" -> {
                        return Optional.of(item);
                    }
                    default -> {
                        // Nothing has come, or an item of a later release.
                    }
                }
            }
            return Optional.empty();
        } finally {
            link.unsubscribe("channel", subscription);
        }
    }

    private long subscribe(Session link) throws ProxyException, InterruptedException {
        if (!isOpen) {
            try {
                long subscription = link.subscribeJson("channel", params("open", opening), this::take);
                isOpen = true;
                return subscription;
            } catch (ProxyException error) {
                // An earlier request has arrived, though its reply has not.
                isOpen = error.is("key_conflict");
                if (!isOpen) {
                    throw error;
                }
            }
        }
        return link.subscribeJson("channel", params("offset", received), this::take);
    }

    /** Input goes on while the output is held up, so what was consumed does not wait in the queue. */
    private synchronized void take(JsonObject item) {
        if (item.get("type").getAsString().equals("consumed")) {
            consumed = item.get("offset").getAsLong();
            unconsumed.removeIf(piece -> piece.bytes.length > 0 && piece.offset + piece.bytes.length <= consumed);
            notifyAll();
        } else {
            items.add(item);
        }
    }

    private void release() {
        try {
            connection.nextSession();
            connection.insist("channel.close", params());
        } catch (ProxyException | InterruptedException unreachable) {
            // The daemon closes a channel that has no client.
        }
    }
}

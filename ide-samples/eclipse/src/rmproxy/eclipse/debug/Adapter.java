package rmproxy.eclipse.debug;

import com.google.gson.JsonObject;
import java.util.List;
import java.util.NavigableMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.BiConsumer;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Session;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** The daemon's debug adapter. Its messages go on after a broken link, with none lost or doubled. */
final class Adapter {
    private static final int LINK_CHECK_MILLIS = 250;
    /** The adapter takes 256 requests at once. */
    private static final int MOST_UNANSWERED = 200;
    private static final String GONE = "the debugger is gone, since the daemon has ended or the link was down too "
            + "long; if the job still runs, choose Attach Debugger in the Jobs view";

    private record Request(JsonObject message, CompletableFuture<JsonObject> body) {
    }

    /** Also the name of its debug session. */
    final String name = "eclipse-" + UUID.randomUUID();
    private final Connection connection;
    private final BiConsumer<String, JsonObject> events;
    private final NavigableMap<Long, Request> unanswered = new ConcurrentSkipListMap<>();
    private JsonObject opening;
    private volatile long lastReceived;

    // Guarded by this.
    private long lastNumber;
    private ProxyException end;

    /** {@code events} gets each event's name and body, and must not block. The last is always {@code terminated}. */
    Adapter(Connection connection, JsonObject opening, BiConsumer<String, JsonObject> events) {
        this.connection = connection;
        this.opening = opening;
        this.events = events;
    }

    void start() {
        Plugin.spawn("debug adapter", this::relay);
    }

    /** Gives the response's body. It does not block, so the UI thread may call it. */
    synchronized CompletableFuture<JsonObject> send(String command, Object... arguments) {
        if (end != null) {
            return CompletableFuture.failedFuture(end);
        }
        var request = new Request(Json.object("type", "request", "seq", ++lastNumber, "command", command, "arguments",
                Json.object(arguments)), new CompletableFuture<>());
        unanswered.put(lastNumber, request);
        notifyAll();
        return request.body;
    }

    JsonObject call(String command, Object... arguments) throws ProxyException, InterruptedException {
        return Session.result(send(command, arguments));
    }

    private void relay() {
        try {
            while (!hasEnded()) {
                try {
                    use(connection.nextSession());
                } catch (ProxyException error) {
                    if (!error.isLinkLost()) {
                        String words = error.is("not_found") ? GONE : error.advice();
                        events.accept("output", Json.object("category", "important", "output", words));
                        finish(error);
                    }
                }
            }
        } catch (InterruptedException stopped) {
            // The daemon quits a session that has no client.
        } finally {
            events.accept("terminated", Json.object());
        }
    }

    private void use(Session link) throws ProxyException, InterruptedException {
        long subscription = link.subscribeJson("dap",
                Json.object("adapter", name, "open", opening, "after", lastReceived), this::take);
        opening = null;
        // The daemon skips the numbers that it has seen.
        for (long sent = 0; (sent = nextNumber(link, sent)) > 0;) {
            long number = sent;
            Request request = unanswered.get(number);
            if (request != null) {
                link.start("dap.send", Json.object("adapter", name, "message", request.message, "number", number))
                        .whenComplete((result, failure) -> {
                            if (failure instanceof ProxyException refusal && !refusal.isLinkLost()) {
                                unanswered.remove(number);
                                request.body.completeExceptionally(refusal);
                            }
                        });
            }
        }
        link.unsubscribe("dap", subscription);
    }

    /** Waits for a request after {@code sent}. Gives 0 once the adapter has ended. */
    private synchronized long nextNumber(Session link, long sent) throws ProxyException, InterruptedException {
        while (end == null) {
            if (link.ended().isDone()) {
                throw link.lost();
            }
            Long next = unanswered.higherKey(sent);
            if (next != null && unanswered.headMap(next).size() < MOST_UNANSWERED) {
                return next;
            }
            wait(LINK_CHECK_MILLIS);
        }
        return 0;
    }

    private void take(JsonObject item) {
        if (item.get("type").getAsString().equals("end")) {
            finish(new ProxyException("the debug session has ended", null));
        } else if (item.get("message") instanceof JsonObject message) {
            lastReceived = message.get("seq").getAsLong();
            JsonObject body = message.get("body") instanceof JsonObject given ? given : Json.object();
            if (message.has("event")) {
                events.accept(message.get("event").getAsString(), body);
                return;
            }
            Request request = unanswered.remove(message.get("request_seq").getAsLong());
            if (request != null && message.get("success").getAsBoolean()) {
                request.body.complete(body);
            } else if (request != null) {
                request.body.completeExceptionally(new ProxyException(message.get("message").getAsString(), null));
            }
        }
    }

    private synchronized boolean hasEnded() {
        return end != null;
    }

    private void finish(ProxyException cause) {
        synchronized (this) {
            end = cause;
            notifyAll();
        }
        List.copyOf(unanswered.values()).forEach(request -> request.body.completeExceptionally(cause));
    }
}

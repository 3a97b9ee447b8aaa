package rmproxy.eclipse.link;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.eclipse.core.runtime.Assert;
import org.eclipse.core.runtime.SafeRunner;
import org.eclipse.swt.widgets.Display;
import rmproxy.eclipse.Plugin;
import rmproxy.eclipse.protocol.Item;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.ProxyException;

/** JSON-RPC with one running {@code proxyctl connect}. Calls block, so the UI thread may make none. */
public final class Session implements AutoCloseable {
    private final Endpoint endpoint;
    private final Process process;
    private final Writer requests;
    private final String version;
    private final Set<String> features;
    private final AtomicLong lastId = new AtomicLong();
    private final Map<Long, Call> calls = new ConcurrentHashMap<>();
    private final Map<Long, Consumer<JsonObject>> subscribers = new ConcurrentHashMap<>();
    private final CompletableFuture<Void> ended = new CompletableFuture<>();

    private record Call(CompletableFuture<JsonElement> result, Consumer<JsonObject> subscriber) {
    }

    Session(Endpoint endpoint, Process process, BufferedReader replies, JsonObject hello) {
        this.endpoint = endpoint;
        this.process = process;
        version = hello.get("version").getAsString();
        features = hello.has("features") ? Set.copyOf(Json.list(hello, "features", String[].class)) : Set.of();
        requests = process.outputWriter(StandardCharsets.UTF_8);
        Plugin.spawn("replies of " + endpoint.name(), () -> read(replies));
    }

    /** The daemon's release. */
    public String version() {
        return version;
    }

    public boolean has(String feature) {
        return features.contains(feature);
    }

    /** Fails if the daemon is too old for {@code purpose}, such as "debugging". */
    public void require(String feature, String purpose) throws ProxyException {
        if (!has(feature)) {
            throw new ProxyException("proxyctl " + version + " on " + endpoint.place() + " is too old for " + purpose,
                    "press Upgrade in the Jobs view");
        }
    }

    public JsonElement call(String method, JsonObject params) throws ProxyException, InterruptedException {
        return result(request(method, params, null));
    }

    /** Sends a request and does not wait for its reply, which {@link #result} does. */
    public CompletableFuture<JsonElement> start(String method, JsonObject params) {
        return request(method, params, null);
    }

    /** The subscriber runs on the thread that reads the link, so a slow one slows the daemon's sending. */
    public long subscribe(String topic, JsonObject params, Consumer<Item> subscriber)
            throws ProxyException, InterruptedException {
        return subscribeJson(topic, params, item -> subscriber.accept(Json.read(item, Item.class)));
    }

    /** As {@link #subscribe}, for items of other types. */
    public long subscribeJson(String topic, JsonObject params, Consumer<JsonObject> subscriber)
            throws ProxyException, InterruptedException {
        CompletableFuture<JsonElement> reply = request(topic + ".subscribe", params, subscriber);
        try {
            return result(reply).getAsLong();
        } catch (InterruptedException cancelled) {
            // The daemon opens it all the same, and a build would run on.
            reply.thenAcceptAsync(late -> unsubscribe(topic, late.getAsLong()));
            throw cancelled;
        }
    }

    public void unsubscribe(String topic, long subscription) {
        if (subscribers.remove(subscription) != null) {
            send(lastId.incrementAndGet(), topic + ".unsubscribe", Json.object("subscription", subscription));
        }
    }

    /** Completes once the last item has been delivered. */
    public CompletableFuture<Void> ended() {
        return ended;
    }

    /** Waits for what a subscriber completes, unless the link breaks first. */
    public void await(CompletableFuture<?> goal) throws ProxyException, InterruptedException {
        try {
            CompletableFuture.anyOf(goal, ended).get();
        } catch (ExecutionException failure) {
            throw (ProxyException) failure.getCause();
        }
        if (!goal.isDone()) {
            throw lost();
        }
    }

    @Override
    public void close() {
        process.destroy();
    }

    public ProxyException lost() {
        return new ProxyException(ProxyException.Kind.LINK_LOST, "the link to " + endpoint.place() + " broke", null);
    }

    private CompletableFuture<JsonElement> request(String method, JsonObject params, Consumer<JsonObject> subscriber) {
        long id = lastId.incrementAndGet();
        var reply = new CompletableFuture<JsonElement>();
        calls.put(id, new Call(reply, subscriber));
        reply.whenComplete((result, failure) -> calls.remove(id));
        if (ended.isDone()) {
            reply.completeExceptionally(lost());
        } else {
            send(id, method, params);
        }
        return reply;
    }

    /** Waits for a reply that can fail only with a {@link ProxyException}. */
    public static <T> T result(CompletableFuture<T> reply) throws ProxyException, InterruptedException {
        try {
            return reply.get();
        } catch (ExecutionException failure) {
            throw (ProxyException) failure.getCause();
        }
    }

    private void send(long id, String method, JsonObject params) {
        Assert.isTrue(Display.getCurrent() == null, method + " on the UI thread");
        String line = Json.object("jsonrpc", "2.0", "id", id, "method", method, "params", params) + "\n";
        try {
            synchronized (requests) {
                requests.write(line);
                requests.flush();
            }
        } catch (IOException broken) {
            close();
        }
    }

    private void read(BufferedReader replies) {
        try (replies) {
            for (String line; (line = replies.readLine()) != null;) {
                if (!line.isBlank()) {
                    receive(Json.GSON.fromJson(line, JsonObject.class));
                }
            }
        } catch (IOException | JsonParseException cutOff) {
            // A link can break in the middle of a line.
        } finally {
            close();
            ended.complete(null);
            calls.values().forEach(call -> call.result().completeExceptionally(lost()));
        }
    }

    private void receive(JsonObject message) {
        if (message.has("method")) {
            JsonObject params = message.getAsJsonObject("params");
            Consumer<JsonObject> subscriber =
                    params.has("subscription") ? subscribers.get(params.get("subscription").getAsLong()) : null;
            if (subscriber != null) {
                SafeRunner.run(() -> subscriber.accept(params.getAsJsonObject("result")));
            }
        } else if (message.get("id").isJsonNull()) {
            // The daemon could not read a request, and so cannot say which.
            ProxyException refusal = ProxyException.of(message.getAsJsonObject("error"));
            calls.values().forEach(call -> call.result().completeExceptionally(refusal));
        } else {
            answer(calls.get(message.get("id").getAsLong()), message);
        }
    }

    private void answer(Call call, JsonObject reply) {
        if (call == null) {
            return;
        }
        if (reply.has("error")) {
            call.result().completeExceptionally(ProxyException.of(reply.getAsJsonObject("error")));
            return;
        }
        // Here and not in the caller, because the first item may be the next line.
        if (call.subscriber() != null) {
            subscribers.put(reply.get("result").getAsLong(), call.subscriber());
        }
        call.result().complete(reply.get("result"));
    }
}

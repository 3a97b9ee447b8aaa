package rmproxy.eclipse.protocol;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Optional;

/** One item of a subscription to events, output or a build. Its type says which fields it has. */
public final class Item {
    public String type;

    public List<ClusterJob> jobs;
    public ClusterJob job;
    public String key;
    public String cluster;
    /** One cluster's, or in a snapshot a map of them. */
    public JsonObject health;

    public long generation;
    public long nextOffset;
    public String text;
    public String base64;
    public JsonElement error;
    public Integer exitCode;

    /** Why the output could not be read, or the build failed. */
    public Optional<ProxyException> failure() {
        return error instanceof JsonObject fields ? Optional.of(ProxyException.of(fields)) : Optional.empty();
    }

    public String output() {
        return text != null ? text : new String(Base64.getDecoder().decode(base64), StandardCharsets.UTF_8);
    }
}

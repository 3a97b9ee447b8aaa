package rmproxy.eclipse.protocol;

import com.google.gson.JsonObject;
import com.google.gson.annotations.SerializedName;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** A job, or one element of an array. What is unknown is null. */
public final class ClusterJob {
    public String key;
    public String id;
    public Integer index;
    public String cluster;
    public String name;
    public String state;
    @SerializedName("final")
    public boolean isFinal;
    public String reason;
    public Integer exitCode;
    public Integer signal;
    public Integer attempt;
    public boolean cancelRequested;
    public String submittedAt;
    public String startedAt;
    public String endedAt;
    public String queue;
    public Integer nodes;
    public String nodeList;
    public String cwd;
    public Long timeLimitSeconds;
    /** Set for an allocation. */
    public JsonObject holds;
    public ArraySummary array;
    public List<Diagnostic> diagnostics = List.of();

    public static final class ArraySummary {
        public Map<String, Integer> counts;
        public List<ClusterJob> elements;
    }

    /** The surest name for it in a request: ids are reused, and keys are not. */
    public String reference() {
        if (key == null) {
            return id;
        }
        return index == null ? key : key + "[" + index + "]";
    }

    /** Unique among the jobs of a connection. */
    public String identity() {
        return key != null ? reference() : cluster + "/" + id;
    }

    /** The parameters that name it, followed by more pairs. */
    public JsonObject params(Object... pairs) {
        JsonObject params = Json.object(pairs);
        params.addProperty("cluster", cluster);
        params.addProperty("job", reference());
        return params;
    }

    /** What a person calls it. */
    public String label() {
        return id != null ? id : key;
    }

    public String shownState() {
        return cancelRequested && !isFinal ? "cancelling" : state;
    }

    /** What the state alone does not say. */
    public String detail() {
        var parts = new ArrayList<String>();
        if (array != null) {
            array.counts.forEach((counted, count) -> parts.add(count + " " + counted));
        }
        String why = Objects.toString(reason, "");
        String code = exitCode != null ? "exit code " + exitCode : "";
        // The signal of a job that the scheduler ended says nothing new.
        String ending = signal == null ? code : state.equals("failed") ? "signal " + signal : "";
        parts.add(why.contains(ending) ? "" : ending);
        parts.add(why);
        parts.add(attempt != null && attempt > 1 ? "attempt " + attempt : "");
        parts.removeIf(String::isEmpty);
        return String.join(", ", parts);
    }

    /** Such as "job 7 failed (exit code 3)". */
    public String summary() {
        String detail = detail();
        return "job " + label() + " " + shownState() + (detail.isEmpty() ? "" : " (" + detail + ")");
    }

    public Instant submitted() {
        return submittedAt == null ? Instant.EPOCH : Instant.parse(submittedAt);
    }

    public Optional<Duration> elapsed() {
        if (startedAt == null || isFinal && endedAt == null) {
            return Optional.empty();
        }
        return Optional
                .of(Duration.between(Instant.parse(startedAt), isFinal ? Instant.parse(endedAt) : Instant.now()));
    }
}

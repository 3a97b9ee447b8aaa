package rmproxy.eclipse.protocol;

import com.google.gson.annotations.SerializedName;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

public final class Cluster {
    public String name;
    public String scheduler;
    public String version;
    @SerializedName("default")
    public boolean isDefault;
    /** Null until the scheduler has answered. */
    public Capabilities capabilities;
    public volatile Health health;

    public static final class Capabilities {
        public List<String> verbs = List.of();
        public List<String> unsupportedFields = List.of();
        public List<String> launchers = List.of();
        public List<String> interconnects = List.of();
        public BlueGeneChoices bluegeneChoices;
        public String directivePrefix;
    }

    public static final class BlueGeneChoices {
        public List<String> modes = List.of();
        public List<String> mappings = List.of();
        public List<String> connTypes = List.of();
    }

    public static final class Health {
        public String status;
        public String message;
    }

    public Capabilities can() {
        return capabilities != null ? capabilities : new Capabilities();
    }

    /** What is wrong with it, if anything. */
    public Optional<String> trouble() {
        Health now = health;
        if (now.status.equals("ok") || now.status.equals("unknown")) {
            return Optional.empty();
        }
        return Optional
                .of("the cluster " + name + " is " + now.status + (now.message == null ? "" : ": " + now.message));
    }

    public String description() {
        return (Objects.toString(scheduler, "") + " " + Objects.toString(version, "")).strip();
    }
}

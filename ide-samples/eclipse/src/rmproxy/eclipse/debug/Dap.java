package rmproxy.eclipse.debug;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.annotations.SerializedName;
import java.util.List;

/** The types of the Debug Adapter Protocol that are read here, with the daemon's additions. */
final class Dap {
    /** Unlike the daemon's own protocol, it names its fields as Java does. */
    private static final Gson GSON = new Gson();

    /** The body of any event. */
    static final class Event {
        int threadId;
        boolean allThreadsContinued;
        String reason;
        String text;
        String description;
        String category;
        String output;
        String ranks;
        Breakpoint breakpoint;
    }

    /** Ranks that are at the same place. */
    static final class Entry {
        int id;
        String name;
        String ranks;
        boolean stopped;
    }

    static final class Frame {
        int id;
        String name;
        int line;
        String presentationHint;
        Source source;
    }

    static final class Source {
        String name;
        String path;
        /** Above 0, the path is the cluster's. */
        int sourceReference;
    }

    /** A variable, a scope, or the result of an expression. */
    static final class Variable {
        String name;
        @SerializedName(value = "value", alternate = "result")
        String value = "";
        String type = "";
        String evaluateName;
        int variablesReference;
        int indexedVariables;
        boolean differs;
    }

    static final class Breakpoint {
        int id;
        boolean verified;
        String message = "";
    }

    private Dap() {
    }

    static <T> T read(JsonObject body, Class<T> type) {
        return GSON.fromJson(body, type);
    }

    static <T> List<T> list(JsonObject body, String name, Class<T[]> type) {
        return List.of(GSON.fromJson(body.get(name), type));
    }
}

package rmproxy.eclipse.protocol;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.List;
import org.eclipse.core.runtime.IStatus;
import org.eclipse.core.runtime.Status;

/** An error of the daemon, or of the way to it. */
public final class ProxyException extends Exception {
    private static final long serialVersionUID = 1L;
    private static final int ERRORS_SHOWN = 5;

    public enum Kind {
        /** The request or the login was turned down, and would be again. */
        REFUSED,
        /** The link broke. Whether the request was carried out is not known. */
        LINK_LOST,
    }

    private final Kind kind;
    private final transient ErrorData data;

    private static final class ErrorData {
        String kind;
        String hint;
        String field;
        String schedulerOutput;
        List<Diagnostic> diagnostics = List.of();
    }

    private ProxyException(Kind kind, String message, ErrorData data) {
        super(message);
        this.kind = kind;
        this.data = data;
    }

    public ProxyException(Kind kind, String message, String hint) {
        this(kind, message, new ErrorData());
        data.hint = hint;
    }

    public ProxyException(String message, String hint) {
        this(Kind.REFUSED, message, hint);
    }

    public static ProxyException of(JsonObject error) {
        ErrorData data = error.has("data") ? Json.read(error.get("data"), ErrorData.class) : new ErrorData();
        return new ProxyException(Kind.REFUSED, error.get("message").getAsString(), data);
    }

    public boolean isLinkLost() {
        return kind == Kind.LINK_LOST;
    }

    /** Whether the daemon gave an error of this kind, such as "not_found". */
    public boolean is(String errorKind) {
        return errorKind.equals(data.kind);
    }

    /** Notes which field of the spec or the run configuration is at fault. */
    public ProxyException about(String field) {
        data.field = field;
        return this;
    }

    /** Null if no one field is at fault. */
    public String field() {
        return data.field;
    }

    public List<Diagnostic> diagnostics() {
        return data.diagnostics;
    }

    /** The message and the hint, for a status line. */
    public String advice() {
        return data.hint == null ? getMessage() : getMessage() + "; " + data.hint;
    }

    /** All that is known, for a dialog. */
    public IStatus status() {
        var parts = new ArrayList<>(List.of(getMessage()));
        if (data.schedulerOutput != null && !getMessage().contains(data.schedulerOutput.strip())) {
            parts.add(data.schedulerOutput.strip());
        }
        if (!data.diagnostics.isEmpty()) {
            parts.set(0, "the job was not submitted");
            data.diagnostics.stream().filter(Diagnostic::isError).limit(ERRORS_SHOWN)
                    .forEach(found -> parts.add(found.placedAdvice()));
            // The daemon's hint for this names options of proxyctl.
            parts.add("Hint: the run configuration's Preview tab can skip these checks");
        } else if (data.hint != null) {
            parts.add("Hint: " + data.hint);
        }
        return Status.error(String.join("\n\n", parts));
    }
}

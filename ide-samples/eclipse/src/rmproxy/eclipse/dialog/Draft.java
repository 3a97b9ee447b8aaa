package rmproxy.eclipse.dialog;

import com.google.gson.JsonElement;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.eclipse.core.runtime.CoreException;
import org.eclipse.core.runtime.jobs.Job;
import org.eclipse.debug.core.ILaunchConfiguration;
import rmproxy.eclipse.launch.JobRequest;
import rmproxy.eclipse.launch.Setting;
import rmproxy.eclipse.link.Connection;
import rmproxy.eclipse.link.Connections;
import rmproxy.eclipse.protocol.Diagnostic;
import rmproxy.eclipse.protocol.Json;
import rmproxy.eclipse.protocol.Preview;
import rmproxy.eclipse.protocol.ProxyException;
import rmproxy.eclipse.ui.Background;
import rmproxy.eclipse.ui.Ui;

/** The daemon's verdict on the configuration that is being edited. The tabs share it, on the UI thread. */
final class Draft {
    private static final int TYPING_PAUSE_MILLIS = 300;
    /** The codes for files that are not on the cluster yet, which a sync or a build may bring. */
    private static final List<String> MENDED_BY_SYNC = List.of("not_yet_submittable", "missing_program");

    private final List<Runnable> listeners = new ArrayList<>();
    /** All that the last request depended on. */
    private List<Object> asked = List.of();
    private Job asking;
    private Preview preview = new Preview();
    private Mistake refusal;

    void addListener(Runnable listener) {
        listeners.add(listener);
    }

    Preview preview() {
        return preview;
    }

    boolean isPending() {
        return asking != null;
    }

    /** Why there is no preview, unless a diagnostic says it. */
    Optional<String> refusal() {
        return Optional.ofNullable(refusal).map(Mistake::text);
    }

    Optional<Mistake> error() {
        return Optional.ofNullable(refusal).or(() -> first(Diagnostic::isError).map(found -> Mistake.of(found.field,
                found.field == null ? found.placedAdvice() : found.advice())));
    }

    Optional<String> warning() {
        return first(Diagnostic::isWarning).map(Diagnostic::placedAdvice);
    }

    private Optional<Diagnostic> first(Predicate<Diagnostic> kind) {
        return preview.diagnostics.stream().filter(kind).findFirst();
    }

    /** Asks again if anything has changed. */
    void update(ILaunchConfiguration configuration) throws CoreException {
        var state = Connections.named(Setting.CONNECTION.of(configuration)).map(Connection::state);
        List<Object> question = List.of(configuration.getAttributes(), state);
        if (question.equals(asked)) {
            return;
        }
        asked = question;
        if (asking != null) {
            asking.cancel();
        }
        ILaunchConfiguration frozen = configuration.copy(configuration.getName());
        asking = Background.quiet("Checking a job", () -> ask(question, frozen),
                error -> answer(question, new Preview(), Mistake.of(null, error.getMessage())));
        asking.schedule(TYPING_PAUSE_MILLIS);
    }

    private void ask(List<Object> question, ILaunchConfiguration configuration)
            throws CoreException, InterruptedException {
        try {
            var request = new JobRequest(configuration, true);
            // Being offline does not forbid Run, which connects.
            if (request.connection().state() != Connection.State.CONNECTED) {
                answer(question, new Preview(), null);
                return;
            }
            if (!request.canPreview()) {
                var note = new Diagnostic();
                note.severity = "note";
                note.message = "a field prompts for its value, so the job is checked when it is run";
                var unchecked = new Preview();
                unchecked.diagnostics = List.of(note);
                answer(question, unchecked, null);
                return;
            }
            JsonElement result = request.connection().insist("job.preview", request.params());
            Preview checked = Json.read(result, Preview.class);
            if (request.preparesFirst()) {
                checked.diagnostics =
                        checked.diagnostics.stream().filter(found -> !MENDED_BY_SYNC.contains(found.code)).toList();
            }
            answer(question, checked, null);
        } catch (ProxyException error) {
            var findings = new Preview();
            findings.diagnostics = error.diagnostics();
            answer(question, findings,
                    error.diagnostics().isEmpty() ? Mistake.of(error.field(), error.advice()) : null);
        }
    }

    private void answer(List<Object> question, Preview result, Mistake error) {
        Ui.later(() -> {
            if (question == asked) {
                asking = null;
                preview = result;
                refusal = error;
                listeners.forEach(Runnable::run);
            }
        });
    }

    void dispose() {
        asked = List.of();
        if (asking != null) {
            asking.cancel();
        }
    }
}

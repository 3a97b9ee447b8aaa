package rmproxy.eclipse.protocol;

import java.util.List;

public final class Preview {
    public String script = "";
    public List<String> submitCommand = List.of();
    public List<String> launchCommand = List.of();
    public List<Diagnostic> diagnostics = List.of();
}

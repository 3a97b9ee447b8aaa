package rmproxy.eclipse.dialog;

import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import rmproxy.eclipse.launch.Setting;

/** An error in a run configuration, and the setting that is at fault, which is null if no one is. */
record Mistake(Setting setting, String text) {
    /** How the daemon names the field at the start of a message. */
    private static final Pattern PREFIX = Pattern.compile("^(?:spec\\.([\\w.\\[\\]]+)|`([\\w.]+)`): ");
    private static final Map<String, Setting> OTHER_NAMES = Map.of("command", Setting.PATH, "script", Setting.PATH,
            "script_text", Setting.PATH, "script_args", Setting.ARGUMENTS, "memory_per_cpu", Setting.MEMORY);

    /** {@code field} is the daemon's name for it, such as "bluegene.mode", or null. */
    static Mistake of(String field, String message) {
        Matcher prefix = PREFIX.matcher(message);
        boolean isPrefixed = prefix.find();
        String path =
                field == null && isPrefixed ? Objects.requireNonNullElse(prefix.group(1), prefix.group(2)) : field;
        String name = path == null
                ? ""
                : path.replaceFirst("^(clusters\\.[^.]+\\.)?(bluegene\\.)?", "").split("[.\\[]", 2)[0];
        Setting setting = Stream.of(Setting.values()).filter(it -> it.field().equals(name)).findFirst()
                .orElse(OTHER_NAMES.get(name));
        return new Mistake(setting, isPrefixed && setting != null
                ? message.substring(prefix.end())
                : message.replaceFirst("^spec\\.", ""));
    }
}

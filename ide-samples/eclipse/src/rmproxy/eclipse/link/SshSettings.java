package rmproxy.eclipse.link;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/**
 * What the user's ssh configuration says about a host. A direct one has no jump host or proxy command. The overrides
 * are options that keep the user's settings from breaking our session, and our session from breaking theirs.
 */
record SshSettings(boolean isDirect, List<String> overrides) {
    /** For an ssh that would not say, and for this machine. */
    static final SshSettings UNKNOWN = new SshSettings(false, List.of());

    /**
     * Settings that would take our command, its input or its exit code away, each with its harmless value. They are
     * overridden only where they are set, since OpenSSH before 8.7 refuses their names.
     */
    private static final Map<String, String> DISRUPTIVE =
            Map.of("sessiontype", "default", "stdinnull", "no", "forkafterauthentication", "no");

    /** From what {@code ssh -G} prints. */
    static SshSettings read(String printed) {
        var all = new HashMap<String, String>();
        printed.lines().map(line -> line.split(" ", 2)).filter(pair -> pair.length == 2)
                .forEach(pair -> all.put(pair[0], pair[1]));
        if (!all.containsKey("controlmaster")) {
            return UNKNOWN;
        }
        Predicate<String> isSet = key -> !List.of("none", "no", "false").contains(all.getOrDefault(key, "none"));
        var overrides = new ArrayList<String>();
        DISRUPTIVE.forEach((key, harmless) -> {
            if (!all.getOrDefault(key, harmless).equals(harmless)) {
                overrides.add(key + "=" + harmless);
            }
        });
        // A master that does not persist would end with our session, and take the user's with it. Theirs is used.
        if (isSet.test("controlmaster") && !isSet.test("controlpersist")) {
            overrides.add("ControlMaster=no");
        } else if (all.get("controlmaster").equals("true")) {
            overrides.add("ControlMaster=auto");
        }
        return new SshSettings(!isSet.test("proxyjump") && !isSet.test("proxycommand"), overrides);
    }
}

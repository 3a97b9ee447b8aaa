package rmproxy.eclipse.project;

import com.google.gson.JsonPrimitive;
import java.io.StringReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.yaml.snakeyaml.Yaml;
import org.yaml.snakeyaml.error.MarkedYAMLException;
import org.yaml.snakeyaml.error.YAMLException;
import org.yaml.snakeyaml.nodes.MappingNode;
import org.yaml.snakeyaml.nodes.Node;
import org.yaml.snakeyaml.nodes.NodeTuple;
import org.yaml.snakeyaml.nodes.ScalarNode;
import org.yaml.snakeyaml.nodes.SequenceNode;
import org.yaml.snakeyaml.nodes.Tag;
import rmproxy.eclipse.protocol.ProxyException;

/** What a {@code .rmproxy.yaml} says. An empty host means this machine, and an empty cluster the default one. */
public record ProjectFile(String host, String cluster, String remote, List<String> exclude, boolean isFrozen,
        List<String> share, List<String> writable) {
    public static final String NAME = ".rmproxy.yaml";

    private static final List<String> KEYS =
            List.of("version", "host", "cluster", "remote", "exclude", "runs", "share", "writable");
    /** The file may be someone else's, and ssh pastes the host into the shell code of a ProxyCommand. */
    private static final String HOST_PART = "[\\w:][\\w.+:/-]*";

    public static ProjectFile parse(String text) throws ProxyException {
        Map<String, Node> fields = fields(text);
        if (!text(fields, "version", "1").equals("1")) {
            throw refusal("this plug-in reads only version 1", "update the plug-in");
        }
        for (String key : fields.keySet()) {
            if (!KEYS.contains(key)) {
                throw refusal("unknown key `" + key + "`", "the keys are " + String.join(", ", KEYS));
            }
        }
        String host = text(fields, "host", "");
        if (!host.isEmpty() && !host.matches(HOST_PART + "(@" + HOST_PART + ")*")) {
            throw refusal("`host` cannot be \"" + host + "\"",
                    "give [USER@]HOST or an alias, and put options in ~/.ssh/config");
        }
        String remote = text(fields, "remote", "");
        if (remote.isEmpty()) {
            throw refusal("`remote` is missing", "name the folder on the cluster, as in remote: ~/project");
        }
        String runs = text(fields, "runs", "shared");
        if (!runs.equals("frozen") && !runs.equals("shared")) {
            throw refusal("`runs` must be frozen or shared", null);
        }
        return new ProjectFile(host, text(fields, "cluster", ""), remote, patterns(fields, "exclude"),
                runs.equals("frozen"), patterns(fields, "share"), patterns(fields, "writable"));
    }

    /** The text of a new file. */
    public static String compose(String host, String remote, boolean isFrozen, List<String> exclude) {
        return (host.isEmpty() ? "" : "host: " + scalar(host) + "\n") + """
                remote: %s
                # With `frozen`, each job runs in its own copy of the remote folder, and its results come to runs/.
                runs: %s
                # What is not sent, beside what .gitignore matches:
                exclude: [%s]
                # Large inputs, which frozen runs use in place:
                # share: [data/]
                """.formatted(scalar(remote), isFrozen ? "frozen" : "shared",
                exclude.stream().map(ProjectFile::scalar).collect(Collectors.joining(", ")));
    }

    /** A text as YAML. It is quoted unless it is surely read as itself. */
    private static String scalar(String text) {
        boolean isPlain = text.matches("[A-Za-z~/][\\w~/.@-]*") && !text.matches("(?i)~|null|true|false");
        return isPlain ? text : new JsonPrimitive(text).toString();
    }

    /** Nodes and not objects, so that {@code remote: 010} stays as it was typed and no tag makes anything. */
    private static Map<String, Node> fields(String text) throws ProxyException {
        Node document;
        try {
            document = new Yaml().compose(new StringReader(text));
        } catch (MarkedYAMLException error) {
            throw refusal("line " + (error.getProblemMark().getLine() + 1) + ": " + error.getProblem(), null);
        } catch (YAMLException error) {
            throw refusal(error.getMessage(), null);
        }
        var fields = new HashMap<String, Node>();
        for (NodeTuple field : document instanceof MappingNode mapping ? mapping.getValue() : List.<NodeTuple>of()) {
            String key = field.getKeyNode() instanceof ScalarNode name ? name.getValue() : "?";
            if (fields.put(key, field.getValueNode()) != null) {
                throw refusal("`" + key + "` is given twice", null);
            }
        }
        return fields;
    }

    private static boolean isAbsent(Node value) {
        return value == null || value.getTag().equals(Tag.NULL);
    }

    private static String text(Map<String, Node> fields, String key, String otherwise) throws ProxyException {
        if (isAbsent(fields.get(key))) {
            return otherwise;
        }
        if (fields.get(key) instanceof ScalarNode value) {
            return value.getValue();
        }
        throw refusal("`" + key + "` must be one text", null);
    }

    private static List<String> patterns(Map<String, Node> fields, String key) throws ProxyException {
        if (isAbsent(fields.get(key))) {
            return List.of();
        }
        var mistake = refusal("`" + key + "` must be a list of patterns", "quote one that starts with ! or *");
        if (!(fields.get(key) instanceof SequenceNode list)) {
            throw mistake;
        }
        var patterns = new ArrayList<String>();
        for (Node item : list.getValue()) {
            if (!(item instanceof ScalarNode pattern) || !item.getTag().startsWith(Tag.PREFIX)) {
                throw mistake;
            }
            patterns.add(pattern.getValue());
        }
        return List.copyOf(patterns);
    }

    private static ProxyException refusal(String problem, String hint) {
        return new ProxyException(NAME + ": " + problem, hint);
    }
}

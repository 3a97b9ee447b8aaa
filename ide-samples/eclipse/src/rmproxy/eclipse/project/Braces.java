package rmproxy.eclipse.project;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import rmproxy.eclipse.protocol.ProxyException;

/** Alternatives in an ignore pattern, as in {@code *.{o,mod}}, which proxyctl knows and git does not. */
final class Braces {
    private static final int MOST_PATTERNS = 1000;
    /** An escape, a class or a character. */
    private static final Pattern TOKEN = Pattern.compile("(?s)\\\\.|\\[[!^]?+.[^]]*]|.");

    /** An open brace: the texts that lead up to it, and its alternatives so far. */
    private record Group(List<String> starts, List<String> choices) {
    }

    private Braces() {
    }

    /** Lines without alternatives that together mean the same. None if a brace has no partner. */
    static List<String> expand(String line) throws ProxyException {
        if (line.startsWith("#") || !line.contains("{") && !line.contains("}")) {
            return List.of(line);
        }
        String negation = line.startsWith("!") ? "!" : "";
        String pattern = line.substring(negation.length()).replaceFirst("(?<!\\\\) +$", "");
        String folder = pattern.endsWith("/") ? "/" : "";
        String glob = pattern.substring(0, pattern.length() - folder.length());
        // A slash in one alternative anchors them all.
        String anchor = glob.contains("/") ? "/" : "**/";
        return alternatives(glob.replaceFirst("^/", "")).stream().filter(it -> !it.isEmpty() && !it.endsWith("/"))
                .map(it -> negation + (it.startsWith("**/") ? "" : anchor) + it + folder).toList();
    }

    private static List<String> alternatives(String glob) throws ProxyException {
        var open = new ArrayDeque<Group>();
        List<String> texts = List.of("");
        for (String token : TOKEN.matcher(glob).results().map(MatchResult::group).toList()) {
            if (token.equals("{")) {
                open.push(new Group(texts, new ArrayList<>()));
                texts = List.of("");
            } else if (token.equals(",") && !open.isEmpty()) {
                open.peek().choices.addAll(texts);
                texts = List.of("");
            } else if (!token.equals("}")) {
                texts = texts.stream().map(text -> text + token).toList();
            } else if (open.isEmpty()) {
                return List.of();
            } else {
                Group group = open.pop();
                group.choices.addAll(texts);
                group.choices.removeIf(String::isEmpty);
                if ((long) group.starts.size() * group.choices.size() > MOST_PATTERNS) {
                    throw new ProxyException(glob + " has more than " + MOST_PATTERNS + " alternatives",
                            "write it with * or on several lines");
                }
                texts = group.choices.isEmpty()
                        ? group.starts
                        : group.starts.stream().flatMap(start -> group.choices.stream().map(start::concat)).toList();
            }
        }
        return open.isEmpty() ? texts : List.of();
    }
}

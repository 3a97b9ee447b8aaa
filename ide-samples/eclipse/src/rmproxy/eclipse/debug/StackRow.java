package rmproxy.eclipse.debug;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import rmproxy.eclipse.protocol.Stacks;

/** A row of the Stacks view: ranks, threads or a frame. It opens {@code frame}, which may be null. */
final class StackRow {
    final String name;
    final String place;
    final String remark;
    final Stacks.Frame frame;
    final List<StackRow> children;

    private StackRow(String name, String place, String remark, Stacks.Frame frame, List<StackRow> children) {
        this.name = name;
        this.place = place;
        this.remark = remark;
        this.frame = frame;
        this.children = children;
    }

    static List<StackRow> of(Stacks stacks) {
        return Stream.concat(stacks.groups.stream().map(it -> of(ranks(it.run, it.ranks), it)),
                stacks.unread.stream().map(it -> new StackRow(ranks(it.run, it.ranks), "not read: " + it.reason,
                        Objects.toString(it.hint, ""), null, List.of())))
                .toList();
    }

    private static StackRow of(String name, Stacks.Group group) {
        var children = new ArrayList<>(group.frames.stream().map(StackRow::of).toList());
        group.threads.forEach(threads -> children.add(of(
                threads.count + (threads.count == 1 ? " thread of " : " threads of ") + ranks(null, threads.ranks),
                threads)));
        Optional<Stacks.Frame> own = group.frames.stream().filter(StackRow::hasSource).findFirst();
        String call = group.frames.isEmpty() ? "" : group.frames.get(0).function;
        var remarks = new ArrayList<String>();
        group.activities.forEach(it -> remarks
                .add(words(it.activity) + (group.activities.size() > 1 ? " (" + ranks(null, it.ranks) + ")" : "")));
        if (group.host != null) {
            remarks.add((group.pid == null ? "" : "pid " + group.pid + " ") + "on " + group.host);
        }
        return new StackRow(name, call + own.map(it -> " at " + place(it)).orElse(""),
                String.join("; ", remarks), own.orElse(null), children);
    }

    private static StackRow of(Stacks.Frame frame) {
        return hasSource(frame)
                ? new StackRow(frame.function, place(frame), "", frame, List.of())
                : new StackRow(frame.function, Objects.toString(frame.library, ""), "", null, List.of());
    }

    private static boolean hasSource(Stacks.Frame frame) {
        return frame.file != null && frame.line != null;
    }

    private static String place(Stacks.Frame frame) {
        return frame.file.substring(frame.file.lastIndexOf('/') + 1) + ":" + frame.line;
    }

    private static String ranks(String run, String ranks) {
        String named = ranks.isEmpty() ? "a node" : (ranks.matches("\\d+") ? "rank " : "ranks ") + ranks;
        return run == null ? named : "run " + run + ", " + named;
    }

    private static String words(String activity) {
        return switch (activity) {
            case "waiting" -> "stuck? polling";
            case "blocked" -> "stuck? asleep";
            case "starved" -> "got no CPU";
            default -> activity;
        };
    }
}

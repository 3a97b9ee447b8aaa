package rmproxy.eclipse.debug;

import com.google.gson.JsonObject;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.eclipse.debug.core.DebugEvent;
import rmproxy.eclipse.protocol.ProxyException;

/** A job's groups of ranks, kept as the adapter's events say. One thread takes the events in turn. */
final class RankGroups {
    private record Heard(String name, Dap.Event event) {
    }

    private final JobTarget target;
    private final BlockingQueue<Heard> heard = new LinkedBlockingQueue<>();
    private volatile List<RankGroup> all = List.of();
    private boolean isStale;
    private boolean hasHadRanks;
    private String complaint;

    RankGroups(JobTarget target) {
        this.target = target;
    }

    List<RankGroup> all() {
        return all;
    }

    void hear(String name, JsonObject body) {
        heard.add(new Heard(name, Dap.read(body, Dap.Event.class)));
    }

    /** Returns when the session has ended. */
    void follow() {
        try {
            for (Heard next; !(next = heard.take()).name.equals("terminated");) {
                try {
                    take(next.name, next.event);
                    if (heard.isEmpty()) {
                        refresh();
                    }
                } catch (ProxyException movedOn) {
                    // The ranks have moved or ended since this event, and another says so.
                }
            }
            if (!hasHadRanks && complaint != null) {
                target.complain(complaint);
            }
        } catch (InterruptedException stopped) {
            // Eclipse is closing.
        } finally {
            replace(List.of());
            target.end();
        }
    }

    private void take(String name, Dap.Event event) throws ProxyException, InterruptedException {
        switch (name) {
            case "thread" -> isStale = true;
            case "continued" -> {
                isStale = true;
                all.stream().filter(it -> event.allThreadsContinued || it.id() == event.threadId)
                        .forEach(RankGroup::run);
            }
            case "stopped" -> {
                isStale = true;
                refresh();
                Optional<RankGroup> group = find(event.threadId).filter(RankGroup::isListedAsStopped);
                if (group.isPresent()) {
                    JsonObject stack = target.adapter.call("stackTrace", "threadId", event.threadId);
                    group.get().stop(event, Dap.list(stack, "stackFrames", Dap.Frame[].class));
                }
            }
            case "focus" -> target.chose(event.ranks);
            case "breakpoint" -> target.breakpoints.take(event.breakpoint);
            case "output" -> say(event);
            default -> {
                // The job's console tells of its end.
            }
        }
    }

    private void say(Dap.Event event) {
        if ("important".equals(event.category)) {
            complaint = event.output;
        } else if (event.output.matches("(?s)job \\S+: .*")) {
            // The console's title has the job's state.
            return;
        }
        target.say(event.output);
    }

    private Optional<RankGroup> find(int id) {
        return all.stream().filter(group -> group.id() == id).findFirst();
    }

    private void refresh() throws ProxyException, InterruptedException {
        if (isStale) {
            isStale = false;
            List<Dap.Entry> entries = Dap.list(target.adapter.call("threads"), "threads", Dap.Entry[].class);
            replace(entries.stream().map(entry -> find(entry.id).map(known -> known.update(entry))
                    .orElseGet(() -> new RankGroup(target, entry))).toList());
            target.relabel();
        }
    }

    private void replace(List<RankGroup> next) {
        List<RankGroup> before = all;
        all = next;
        hasHadRanks |= !next.isEmpty();
        before.stream().filter(group -> !next.contains(group)).forEach(RankGroup::end);
        next.stream().filter(group -> !before.contains(group)).forEach(RankGroup::fireCreationEvent);
        if (!next.equals(before)) {
            target.fireChangeEvent(DebugEvent.CONTENT);
        }
    }
}

package rmproxy.eclipse.debug;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.eclipse.debug.core.DebugEvent;
import org.eclipse.debug.core.model.IBreakpoint;
import org.eclipse.debug.core.model.IStackFrame;
import org.eclipse.debug.core.model.IThread;

/** Ranks that are at the same place, as one thread of the Debug view. A step moves all ranks, or the chosen ones. */
final class RankGroup extends RankElement implements IThread {
    private volatile Dap.Entry entry;
    /** Empty while the ranks run. */
    private volatile List<RankFrame> frames = List.of();
    private volatile String cause = "";
    /** The detail of a {@link DebugEvent} for the move that was last asked for here. */
    private volatile int move = DebugEvent.CLIENT_REQUEST;
    private volatile boolean isOver;
    /** The values that were shown at this stop and the one before, by their frames and names. */
    private volatile Map<String, String> values = new ConcurrentHashMap<>();
    private volatile Map<String, String> earlierValues = Map.of();

    RankGroup(JobTarget target, Dap.Entry entry) {
        super(target);
        this.entry = entry;
    }

    int id() {
        return entry.id;
    }

    /** Such as {@code 0-1,3}. */
    String ranks() {
        return entry.ranks;
    }

    boolean isListedAsStopped() {
        return entry.stopped;
    }

    RankGroup update(Dap.Entry newer) {
        boolean isRenamed = !newer.name.equals(entry.name);
        entry = newer;
        if (!newer.stopped) {
            run();
        }
        if (isRenamed) {
            fireChangeEvent(DebugEvent.STATE);
        }
        return this;
    }

    void run() {
        if (isSuspended()) {
            frames = List.of();
            fireResumeEvent(move);
        }
    }

    void stop(Dap.Event event, List<Dap.Frame> stack) {
        // Eclipse selects the top frame, so the calls into libraries above the user's own code become its remark.
        int own = IntStream.range(0, stack.size()).filter(level -> !"subtle".equals(stack.get(level).presentationHint))
                .findFirst().orElse(0);
        boolean hasCrashed = "exception".equals(event.reason);
        cause = hasCrashed
                ? Objects.toString(event.text, Objects.toString(event.description, "error"))
                : event.reason.contains("breakpoint") ? "breakpoint" : "";
        earlierValues = values;
        values = new ConcurrentHashMap<>();
        frames = IntStream.range(own, stack.size()).mapToObj(level -> new RankFrame(this, stack.get(level),
                level == own && own > 0 ? stack.get(own - 1).name : null)).toList();
        move = DebugEvent.CLIENT_REQUEST;
        fireSuspendEvent(!cause.isEmpty()
                ? DebugEvent.BREAKPOINT
                : event.reason.equals("step") ? DebugEvent.STEP_END : DebugEvent.CLIENT_REQUEST);
    }

    void end() {
        isOver = true;
        frames = List.of();
        fireTerminateEvent();
    }

    boolean has(RankFrame frame) {
        return frames.contains(frame);
    }

    /** Notes a value, and says whether it was another at the stop before. */
    boolean hasChanged(String path, String value) {
        values.put(path, value);
        return !earlierValues.getOrDefault(path, value).equals(value);
    }

    private void move(String command, int detail) {
        move = detail;
        target().order(command, "threadId", id());
    }

    @Override
    public String getName() {
        return entry.name + (isSuspended() && !cause.isEmpty() ? " (" + cause + ")" : "");
    }

    @Override
    public IStackFrame[] getStackFrames() {
        return frames.toArray(IStackFrame[]::new);
    }

    @Override
    public boolean hasStackFrames() {
        return isSuspended();
    }

    @Override
    public IStackFrame getTopStackFrame() {
        return frames.stream().findFirst().orElse(null);
    }

    @Override
    public int getPriority() {
        return 0;
    }

    @Override
    public IBreakpoint[] getBreakpoints() {
        return new IBreakpoint[0];
    }

    @Override
    public boolean isSuspended() {
        return !frames.isEmpty();
    }

    @Override
    public boolean canResume() {
        return !isOver && target().canResume();
    }

    @Override
    public boolean canSuspend() {
        return !isOver && target().canSuspend();
    }

    @Override
    public void resume() {
        move("continue", DebugEvent.CLIENT_REQUEST);
    }

    @Override
    public void suspend() {
        target().suspend();
    }

    @Override
    public boolean isStepping() {
        return !isSuspended() && move != DebugEvent.CLIENT_REQUEST;
    }

    @Override
    public boolean canStepInto() {
        return isSuspended();
    }

    @Override
    public boolean canStepOver() {
        return isSuspended();
    }

    @Override
    public boolean canStepReturn() {
        return frames.size() > 1;
    }

    @Override
    public void stepInto() {
        move("stepIn", DebugEvent.STEP_INTO);
    }

    @Override
    public void stepOver() {
        move("next", DebugEvent.STEP_OVER);
    }

    @Override
    public void stepReturn() {
        move("stepOut", DebugEvent.STEP_RETURN);
    }

    @Override
    public boolean canTerminate() {
        return target().canTerminate();
    }

    @Override
    public boolean isTerminated() {
        return isOver;
    }

    @Override
    public void terminate() {
        target().terminate();
    }
}

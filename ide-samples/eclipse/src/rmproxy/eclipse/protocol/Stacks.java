package rmproxy.eclipse.protocol;

import java.util.List;

/** Where a job's ranks are. Sets of ranks are texts such as {@code 0-1,3}, and frames start with the innermost. */
public final class Stacks {
    public List<Group> groups = List.of();
    public List<Unread> unread = List.of();

    /** Ranks with the same stack, or {@code count} of their other threads. */
    public static final class Group {
        public String run;
        public String ranks;
        public int count;
        public List<Frame> frames = List.of();
        public List<Activity> activities = List.of();
        public List<Group> threads = List.of();
        public String host;
        public Integer pid;
    }

    public static final class Frame {
        public String function;
        public String file;
        public Integer line;
        public String library;
    }

    public static final class Activity {
        public String activity;
        public String ranks;
    }

    public static final class Unread {
        public String run;
        public String ranks;
        public String reason;
        public String hint;
    }
}

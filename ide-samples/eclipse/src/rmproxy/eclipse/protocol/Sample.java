package rmproxy.eclipse.protocol;

import java.util.List;

/** What a running job uses at one moment. A CPU share of 100 is one core. */
public final class Sample {
    public List<Rank> ranks = List.of();
    public List<Host> nodes = List.of();
    public List<Waste> waste = List.of();

    public static final class Rank {
        public int rank;
        public String run;
        public String host;
        public String program;
        public double cpuPercent;
        public long rssBytes;
        public int threads;
        public String cores;
    }

    public static final class Host {
        public String host;
        public double cpuPercent;
        public long rssBytes;
        public Integer cpus;
        public Long memoryLimitBytes;
        public List<Gpu> gpus = List.of();
        public String problem;
    }

    public static final class Gpu {
        public int index;
        public Double busyPercent;
    }

    public static final class Waste {
        public String message;
        public String advice;
    }
}

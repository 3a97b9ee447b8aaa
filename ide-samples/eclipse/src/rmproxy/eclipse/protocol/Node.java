package rmproxy.eclipse.protocol;

import java.util.List;

public final class Node {
    public String name;
    public String state;
    public String reason;
    public Integer cpus;
    public Integer cpusAllocated;
    public Long memoryMib;
    public Integer gpus;
    public List<String> features = List.of();
    public List<String> queues = List.of();
    /** The references of the user's jobs on it. */
    public List<String> jobs = List.of();
}

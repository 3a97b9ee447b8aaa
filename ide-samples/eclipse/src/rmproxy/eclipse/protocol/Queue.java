package rmproxy.eclipse.protocol;

import com.google.gson.annotations.SerializedName;

/** A limit that is null is unlimited or unknown. */
public final class Queue {
    public String name;
    @SerializedName("default")
    public boolean isDefault;
    public boolean available;
    public Long maxTimeSeconds;
    public Integer maxNodes;
    public Integer nodes;
    public Integer nodesIdle;
    public Integer cpus;
    public Integer cpusIdle;
}

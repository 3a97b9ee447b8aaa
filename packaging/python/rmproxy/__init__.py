"""Submit jobs to a cluster and follow them, through `proxyctl connect`.

with rmproxy.connect("login") as cluster:
    jobs = [cluster.submit(["./solver", case], tasks=4, time="10m") for case in cases]
    for job in concurrent.futures.as_completed(jobs):
        print(job.result().state, job.output())
"""

from .cluster import Cluster, Job, connect
from .messages import Disconnected, Error, Spec, State, Status

__all__ = ["Cluster", "Disconnected", "Error", "Job", "Spec", "State", "Status", "connect"]

"""The imitated server: its names, its ids and its errors."""

import getpass
import os
import re
import sys
from dataclasses import dataclass
from typing import NoReturn

from batch_core import hosts
from batch_core.cluster import Cluster, Jobs
from batch_core.job import Job, Task

SERVER = "head.example"
# The nodes have these in turn.
FABRICS = ["ib", "ib", "eth", "opa"]
CPUS = 4
QUEUES = {"workq": "24:00:00", "small": "00:10:00"}
OWNER = f"{getpass.getuser()}@{SERVER}"


@dataclass
class Site:
    program: str
    is_torque: bool

    def complain(self, message: str) -> None:
        print(f"{self.program}: {message}", file=sys.stderr)

    def fail(self, code: int, message: str) -> NoReturn:
        self.complain(message)
        sys.exit(code)

    def connect(self, code: int = 162) -> Cluster:
        cluster = Cluster()
        if cluster.is_down():
            print("Connection refused", file=sys.stderr)
            self.fail(code, f"cannot connect to server {SERVER} (errno=15010)")
        return cluster


def nodes() -> dict[str, str]:
    """Each node's fabric."""
    return dict(zip(hosts.names(["node1", "node2", "node3", "node4"]), FABRICS, strict=False))


def job_id(job: Job, task: Task | None = None) -> str:
    brackets = f"[{task.index if task else ''}]" if job.is_array else ""
    return f"{job.id}{brackets}.{SERVER}"


def find(cluster: Cluster, jobs: Jobs, text: str) -> tuple[Job, int | None] | None:
    """As on the real ones, the number alone does not name an array."""
    match = re.fullmatch(rf"(\d+)(\[(\d*)\])?(\.{re.escape(SERVER)})?", text)
    job = jobs.get(int(match[1])) if match else None
    if not match or not job or job.is_array != bool(match[2]):
        return None
    index = int(match[3]) if match[3] else None
    is_gone = job.ended and not keeps_history(cluster)
    return (job, index) if job.select(index) and not is_gone else None


def keeps_history(cluster: Cluster) -> bool:
    return not (cluster.folder / "no-history").exists()


def lists_nothing(cluster: Cluster) -> bool:
    """Whether a list of all jobs is to be wrongly empty. Each time adds a line to the file that asks for it."""
    try:
        with open(cluster.folder / "empty-lists", "r+") as counted:
            counted.seek(0, os.SEEK_END)
            counted.write("empty\n")
    except FileNotFoundError:
        return False
    return True

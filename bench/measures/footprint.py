"""A fresh daemon whose one client follows the output of a quiet, running job, on real Slurm.

Memory is the peak resident size. The processor's share leaves out the scheduler's commands. The peer is a Python
process that has only imported both libraries.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from client import Client
from testbed import Login

from .probes import cpu_seconds, peak_mebibytes, process_status
from .setting import DAEMON_MEBIBYTES, DAEMON_THREADS, Row, Setting


@contextmanager
def following_a_job(login: Login) -> Iterator[int]:
    """Gives the daemon's pid once the job's first line has come."""
    with Client(login) as client:
        key = client.call("job.submit", spec={"command": ["sh", "-c", "echo started; sleep 3600"]})["key"]
        client.call("output.subscribe", job=key)
        assert client.item()["type"] == "chunk"
        yield client.daemon_pid()
        assert client.call("job.status", job=key)["state"] == "running"
        client.call("job.cancel", job=key)
    login.stop_daemon()


def measure(setting: Setting) -> list[Row]:
    login, threads = setting.bed.login("footprint"), 0
    with login.start(setting.peers / "bin/python", "-uc", "import psij, submitit; print(); input()") as python:
        assert python.stdout and python.stdout.readline()
        theirs = peak_mebibytes(python.pid)
        python.communicate(b"\n")
    with following_a_job(login) as daemon:
        began, used = time.monotonic(), cpu_seconds(daemon)
        while (seconds := time.monotonic() - began) < setting.sizes.window_seconds:
            threads = max(threads, process_status(daemon, "Threads"))
            time.sleep(0.1)
        share, ours = (cpu_seconds(daemon) - used) / seconds, peak_mebibytes(daemon)
    return [
        Row(
            "The daemon's memory while a client follows a job",
            f"{ours:.1f} MiB",
            f"Python with both libraries {theirs:.1f} MiB",
            f"{ours / theirs:.2f}x",
            f"at most {DAEMON_MEBIBYTES} MiB",
            ours <= DAEMON_MEBIBYTES,
        ),
        Row("Its threads", str(threads), target=f"at most {DAEMON_THREADS}", is_met=threads <= DAEMON_THREADS),
        Row("Its share of a core", f"{share:.3%}", target="at most 0.5%", is_met=share <= 0.005),
    ]

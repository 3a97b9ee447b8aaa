"""Runs one task to its end: `python3 -m batch_core.supervisor JOB POSITION`."""

import contextlib
import os
import signal
import subprocess
import sys
import time

from . import control
from .cluster import Cluster
from .job import Job, Task

CHECK_SECONDS = 0.2


def launch(cluster: Cluster, job: Job, task: Task) -> subprocess.Popen[bytes]:
    mode = "ab" if job.appends_output else "wb"
    with contextlib.ExitStack() as files:
        out, err = (
            (cluster.spool_path(job.id, task.index, "out"), cluster.spool_path(job.id, task.index, "err"))
            if job.spools_output
            else (task.stdout, task.stderr)
        )
        return subprocess.Popen(
            job.argv,
            cwd=job.cwd,
            env=job.env | task.env,
            stdin=files.enter_context(open(task.stdin, "rb")),
            stdout=files.enter_context(open(out, mode)),
            stderr=subprocess.STDOUT if task.stderr == task.stdout else files.enter_context(open(err, mode)),
            start_new_session=True,
        )


def watch(cluster: Cluster, job_id: int, position: int, process: subprocess.Popen[bytes]) -> int:
    sent, next_signal_at = 0, 0.0
    while True:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(CHECK_SECONDS)
        with cluster.session() as jobs:
            job, now = jobs[job_id], time.time()
            task = job.tasks[position]
            if job.time_limit_seconds and now > (task.started_at or now) + job.time_limit_seconds:
                control.end(task, "time_limit")
            signals = job.time_limit_signals if task.cause == "time_limit" else job.cancel_signals
            if task.cause and sent < len(signals) and now >= next_signal_at:
                control.send(task, signals[sent])
                sent, next_signal_at = sent + 1, now + job.grace_seconds


def deliver_output(cluster: Cluster, job: Job, task: Task) -> None:
    """As with the real ones, output that cannot be delivered is lost without a word."""
    for stream, path in (("out", task.stdout), ("err", task.stderr)):
        with contextlib.suppress(OSError):
            spooled = cluster.spool_path(job.id, task.index, stream).read_bytes()
            with open(path, "ab" if job.appends_output else "wb") as file:
                file.write(spooled)


def supervise(job_id: int, position: int) -> None:
    # An ignored signal would be inherited from whoever submitted, and a shell cannot trap it then.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    cluster = Cluster()
    with cluster.session() as jobs:
        job = jobs[job_id]
        task = job.tasks[position]
        try:
            process = launch(cluster, job, task)
        except OSError as error:
            print(f"job {job_id} did not start: {error}", file=sys.stderr)
            task.phase, task.cause, task.ended_at = "ended", "not_started", time.time()
            return
        task.pid = process.pid
        if task.phase == "suspended":
            control.send(task, "STOP")
    try:
        status = watch(cluster, job_id, position, process)
    finally:
        # Also when the folder has been removed, so that a test leaves nothing running.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    if job.spools_output:
        deliver_output(cluster, job, task)
    with cluster.session() as jobs:
        task = jobs[job_id].tasks[position]
        task.phase, task.cause, task.ended_at = "ended", task.cause or "exited", time.time()
        task.exit_code, task.signal = (status, None) if status >= 0 else (None, -status)


if __name__ == "__main__":
    supervise(int(sys.argv[1]), int(sys.argv[2]))

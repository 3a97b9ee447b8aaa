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
            (cluster.spool_path(job, task, "out"), cluster.spool_path(job, task, "err"))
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
            used = now - (task.started_at or now) - job.time_limit_lag_seconds
            if job.time_limit_seconds and used > job.time_limit_seconds:
                control.end(task, "time_limit")
            signals = job.time_limit_signals if task.cause == "time_limit" else job.cancel_signals
            if task.cause and sent < len(signals) and now >= next_signal_at:
                if task.cause == "time_limit" and job.time_limit_notice and not sent:
                    with open(
                        cluster.spool_path(job, task, "err") if job.spools_output else task.stderr, "a"
                    ) as errors:
                        print(job.time_limit_notice, file=errors)
                control.send(task, signals[sent])
                sent, next_signal_at = sent + 1, now + job.grace_seconds


def await_group(group: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    with contextlib.suppress(ProcessLookupError):
        while time.monotonic() < deadline:
            os.killpg(group, 0)
            time.sleep(CHECK_SECONDS)


def deliver_output(cluster: Cluster, job: Job, task: Task) -> None:
    """As with the real ones, output that cannot be delivered is lost without a word."""
    for path, stream in {task.stderr: "err", task.stdout: "out"}.items():
        with contextlib.suppress(OSError):
            spooled = cluster.spool_path(job, task, stream).read_bytes()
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
            if "PBS_NODEFILE" in job.env:
                os.utime(job.env["PBS_NODEFILE"])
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
        if status == -signal.SIGTERM and job.spares_children:
            await_group(process.pid, job.grace_seconds)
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

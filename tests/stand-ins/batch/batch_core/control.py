"""Changes to a task, to be made inside a session. Hold and release are `Task.held`."""

import contextlib
import os
import signal
import time

from .job import Cause, Task


def send(task: Task, name: str) -> None:
    """Signals all of a running task's processes. The name has no SIG."""
    if task.pid is not None and task.phase != "ended":
        with contextlib.suppress(ProcessLookupError):
            os.killpg(task.pid, signal.Signals[f"SIG{name}"])


def end(task: Task, cause: Cause = "cancelled") -> None:
    """A waiting task ends at once; a running one is killed by its supervisor."""
    task.cause = task.cause or cause
    if task.phase == "waiting":
        task.phase, task.ended_at = "ended", time.time()
    resume(task)


def suspend(task: Task) -> None:
    if task.phase == "running":
        send(task, "STOP")
        task.phase = "suspended"


def resume(task: Task) -> None:
    if task.phase == "suspended":
        send(task, "CONT")
        task.phase = "running"

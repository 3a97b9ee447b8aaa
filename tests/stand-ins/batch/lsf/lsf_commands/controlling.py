"""bkill, bstop, bresume and bmod."""

import os
import signal
from collections.abc import Callable

from batch_core import control
from batch_core.job import Task

from .client import QUEUES, connect, fail, parse, select, suffix


def change(names: list[str], done: str, action: Callable[[Task], None]) -> None:
    complaints = [] if names else ["Job ID or one of '-m', '-u' and '-q' must be specified"]
    with connect().session() as jobs:
        for name in names:
            found = select(jobs, name)
            unfinished = [(job, task) for job, task in found if task.phase != "ended"]
            if not unfinished:
                complaints.append(f"Job <{name}>: {'Job has already finished' if found else 'No matching job found'}")
            for job, task in unfinished:
                action(task)
                print(f"Job <{job.id}{suffix(task)}> is being {done}")
    if complaints:
        fail("\n".join(complaints))


def bkill(words: list[str]) -> None:
    options, names = parse(words, "", "-s")
    if "-s" not in options:
        change(names, "terminated", control.end)
    elif f"SIG{options['-s'][-1]}" in signal.Signals.__members__:
        change(names, "signaled", lambda task: control.send(task, options["-s"][-1]))
    else:
        fail(f"{options['-s'][-1]}: Illegal signal value")


def bstop(words: list[str]) -> None:
    def stop(task: Task) -> None:
        task.held = task.phase == "waiting"
        control.suspend(task)

    change(parse(words, "", "")[1], "stopped", stop)


def bresume(words: list[str]) -> None:
    def resume(task: Task) -> None:
        task.held = False
        control.resume(task)

    change(parse(words, "", "")[1], "resumed", resume)


def bmod(words: list[str]) -> None:
    options, (name,) = parse(words, "", "-W -q -J")
    given = {option: values[-1] for option, values in options.items()}
    with connect().session() as jobs:
        found = select(jobs, name) or fail(f"Job <{name}>: No matching job found")
        job = found[0][0]
        queue = given.get("-q", job.queue)
        if queue not in QUEUES:
            fail(f"{queue}: No such queue. Job not modified.")
        if "-W" in given:
            hours, _, minutes = given["-W"].rpartition(":")
            limit = int(hours or 0) * 60 + int(minutes)
            if limit > QUEUES[queue]:
                fail("RUNLIMIT: Cannot exceed queue's hard limit(s). Job not modified.")
            job.time_limit_seconds = limit * float(os.environ.get("STAND_IN_LSF_MINUTE", "60"))
            job.details["minutes"] = f"{limit}.0"
        job.name, job.queue = given.get("-J", job.name), queue
    print(f"Parameters of job <{name}> are being changed")

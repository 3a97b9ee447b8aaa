"""bkill, bstop and bresume."""

import signal
from collections.abc import Callable

from batch_core import control
from batch_core.job import Task

from .client import connect, fail, parse, select, suffix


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

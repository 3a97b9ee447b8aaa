"""qmove, and the options of qalter that change a job's walltime and name."""

import getopt

from . import submitting
from .site import QUEUES, Site, find


def seconds(clock: str) -> int:
    hours, minutes, rest = map(int, clock.split(":"))
    return (hours * 60 + minutes) * 60 + rest


def change(site: Site, name: str, options: dict[str, str]) -> None:
    cluster = site.connect()
    with cluster.session() as jobs:
        job, _ = find(cluster, jobs, name) or site.fail(153, f"Unknown Job Id {name}")
        if any(task.phase != "waiting" for task in job.tasks):
            site.fail(168, f"Request invalid for state of job {name}")
        queue = options.get("q", job.queue)
        submitting.check(site, options | {"q": queue})
        limit = seconds(options["l"].removeprefix("walltime=")) if "l" in options else job.time_limit_seconds
        if (limit or 0) > seconds(QUEUES[queue]):
            site.fail(188, "Job violates queue and/or server resource limits")
        job.name, job.queue, job.time_limit_seconds = options.get("N", job.name), queue, limit


def qalter(site: Site, args: list[str]) -> None:
    if args[0] not in ("-l", "-N"):
        submitting.qalter(site, args)
        return
    pairs, (name,) = getopt.getopt(args, "l:N:")
    change(site, name, {option[1]: value for option, value in pairs})


def qmove(site: Site, args: list[str]) -> None:
    queue, name = args
    change(site, name, {"q": queue})

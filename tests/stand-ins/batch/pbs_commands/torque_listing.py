"""qstat and pbsnodes as Torque 6 prints them."""

import getopt
import sys
from xml.sax.saxutils import escape

from batch_core.cluster import Jobs
from batch_core.job import Job, Task

from .attributes import Attributes, exit_status, of_job, of_queues, of_server, print_text
from .site import CPUS, SERVER, Site, find, job_id, keeps_history, lists_nothing, nodes

VERSION = "6.1.3"


def element(name: str, value: object) -> str:
    content = "".join(element(*item) for item in value.items()) if isinstance(value, dict) else escape(str(value))
    return f"<{name}>{content}</{name}>"


def row(jobs: Jobs, job: Job, task: Task) -> Attributes:
    attributes: Attributes = {"Job_Id": job_id(job, task), **of_job(jobs, job, task, "C")}
    earlier = sum(other.phase != "ended" for other in job.tasks[: job.tasks.index(task)])
    if attributes["job_state"] == "Q" and job.max_running and earlier >= job.max_running:
        attributes |= {"job_state": "H", "Hold_Types": "l"}
    attributes["Job_Name"] = f"{job.name}-{task.index}" if job.is_array else job.name
    attributes["Variable_List"] = ",".join(f"{name}={value}" for name, value in job.env.items())
    attributes["submit_args"] = job.details["arguments"]
    numbers = {
        "ctime": job.submitted_at,
        "Execution_Time": 4102358400 if job.is_postponed else None,
        "start_time": task.started_at,
        "comp_time": task.ended_at,
        "exit_status": exit_status(task, time_limit=-11),
    }
    return attributes | {name: int(number) for name, number in numbers.items() if number is not None}


def print_jobs(jobs: Jobs, named: list[tuple[Job, int | None] | None]) -> None:
    rows = [row(jobs, job, task) for job, index in filter(None, named) for task in job.select(index)]
    print(f'<?xml version="1.0"?>\n<Data>{"".join(element("Job", row) for row in rows)}</Data>')


def qstat(site: Site, args: list[str]) -> None:
    if args == ["--version"]:
        print(f"Version: {VERSION}\nCommit: 0", file=sys.stderr)
        return
    cluster = site.connect(111)
    match args:
        case ["-B", "-f"]:
            print_text("Server: ", {SERVER: of_server(VERSION) | {"keep_completed": 300 * keeps_history(cluster)}})
        case ["-Q", "-f"]:
            with cluster.session() as jobs:
                print_text("Queue: ", of_queues(jobs))
        case ["-t", "-x"]:
            with cluster.session() as jobs:
                print_jobs(
                    jobs, [] if lists_nothing(cluster) else [find(cluster, jobs, job_id(job)) for job in jobs.values()]
                )
        case ["-t", "-x", *ids]:
            with cluster.session() as jobs:
                named = {text: find(cluster, jobs, text) for text in ids}
                for found in filter(None, named.values()):
                    print_jobs(jobs, [found])
            unknown = [text for text, found in named.items() if not found]
            for text in unknown:
                site.complain(f"Unknown Job Id Error {text}")
            sys.exit(153 if unknown else 0)
        case _:
            raise getopt.GetoptError("conflicting options.")


def pbsnodes(site: Site, args: list[str]) -> None:
    site.connect(1)
    status = "physmem=2097152kb,loadave=0.00"
    listed: dict[str, Attributes] = {
        name: {"state": "free", "np": CPUS, "properties": fabric, "status": status} for name, fabric in nodes().items()
    }
    if args == ["-x"]:
        print(f"<Data>{''.join(element('Node', {'name': name, **node}) for name, node in listed.items())}</Data>")
    elif args and set(args) <= set(listed):
        print_text("", {name: listed[name] for name in args}, indent=5)
    else:
        raise getopt.GetoptError("Unknown node")

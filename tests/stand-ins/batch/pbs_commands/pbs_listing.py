"""qstat, qselect and pbsnodes as OpenPBS's development head prints them, with its traps."""

import getopt
import json
import sys
import time

from batch_core.cluster import Cluster, Jobs
from batch_core.job import Job, Task

from .attributes import Attributes, exit_status, of_job, of_queues, of_server, print_text
from .site import CPUS, OWNER, SERVER, Site, find, job_id, keeps_history, lists_nothing, nodes

VERSION = "23.06.06"
NO_HISTORY = "PBS is not configured to maintain job history"


def print_json(section: str, records: dict[str, Attributes]) -> None:
    head = {"timestamp": int(time.time()), "pbs_version": VERSION, "pbs_server": SERVER}
    print(json.dumps(head | ({section: records} if records else {}), indent="\t", separators=(",", ":\t")))


def substate(task: Task, holds: object) -> int:
    if task.phase == "ended":
        is_marked = task.cause == "cancelled" and not (Cluster().folder / "unmarked-deletes").exists()
        return 91 if is_marked else 92 if task.succeeded or task.cause == "dependency" else 93
    return 42 if task.started_at else {"n": 10, "u": 20}.get(str(holds), 22)


def task_row(jobs: Jobs, job: Job, task: Task) -> Attributes:
    row = of_job(jobs, job, task, "F" if job.ended else "X")
    row |= {"ctime": time.ctime(job.submitted_at), "substate": substate(task, row["Hold_Types"])}
    row["Variable_List"] = job.env
    if task.started_at:
        vnodes = "+".join(f"({host}:ncpus=1)" for host in job.details["hosts"].split())
        row |= {"stime": time.ctime(task.started_at), "run_count": 1, "exec_vnode": vnodes}
    if task.ended_at:
        row["history_timestamp"] = int(task.ended_at)
    if (status := exit_status(task, time_limit=-29)) is not None:
        row["Exit_status"] = status
    if not job.is_array:
        row["Submit_arguments"] = job.details["arguments"]
    elif row["job_state"] in ("H", "W"):
        row["job_state"] = "Q"
    began = [other.started_at for other in job.tasks if other.started_at]
    if began and not task.started_at:
        # An element that never ran has no record, and shows the attributes of its array.
        row |= {"stime": time.ctime(min(began)), "Exit_status": 1}
        row["comment"] = "Subjob finished" if task.ended_at else "Job Array Began"
    return row


def array_row(jobs: Jobs, job: Job) -> Attributes:
    waiting = [task for task in job.tasks if task.phase == "waiting"]
    row = of_job(jobs, job, (waiting or job.tasks)[0], "F")
    if not job.ended and row["job_state"] != "H" and any(task.started_at for task in job.tasks):
        row["job_state"] = "B"
    return row | {
        "ctime": time.ctime(job.submitted_at),
        "substate": substate((waiting or job.tasks)[0], row["Hold_Types"]),
        "Submit_arguments": job.details["arguments"],
        "array_indices_submitted": ",".join(str(task.index) for task in job.tasks),
        "array_indices_remaining": ",".join(str(task.index) for task in waiting) or "-",
    }


def rows(jobs: Jobs, job: Job, index: int | None, with_elements: bool) -> dict[str, Attributes]:
    is_whole_array = job.is_array and index is None
    tasks = job.select(index) if with_elements or not is_whole_array else []
    array = {job_id(job): array_row(jobs, job)} if is_whole_array else {}
    return array | {job_id(job, task): task_row(jobs, job, task) for task in tasks}


def list_jobs(site: Site, cluster: Cluster, options: dict[str, str], ids: list[str]) -> int:
    listed: dict[str, Attributes] = {}
    errors = []
    with cluster.session() as jobs:
        for text in ids:
            found = find(cluster, jobs, text)
            if "-x" in options and not keeps_history(cluster):
                errors.append((0, f"{NO_HISTORY} {text}"))
            elif not found:
                errors.append((153, f"Unknown Job Id {text}"))
            elif found[0].ended and "-x" not in options:
                errors.append((35, f"{text} Job has finished, use -x or -H to obtain historical job information"))
            elif not listed or "-E" in options or "-F" not in options:
                listed |= rows(jobs, *found, "-t" in options)
    if "-E" in options:
        errors = [] if listed else errors[-1:]
    if "-F" in options:
        print_json("Jobs", listed)
    else:
        print_text("Job Id: ", listed)
    for _, message in errors:
        site.complain(message)
    return errors[-1][0] if errors else 0


def qstat(site: Site, args: list[str]) -> None:
    if args == ["--version"]:
        print(f"pbs_version = {VERSION}")
        return
    pairs, ids = getopt.getopt(args, "BEfF:Qtwx")
    options = dict(pairs)
    is_about_jobs = "-B" not in options and "-Q" not in options
    is_legal_format = options.get("-F") == "json" if "-w" not in options else "-F" not in options
    if "-f" not in options or not is_legal_format or is_about_jobs != bool(ids):
        raise getopt.GetoptError("conflicting options.")
    if Cluster().is_down():
        print_json("", {})
    cluster = site.connect(255)
    if "-B" in options:
        more = {"job_history_enable": str(keeps_history(cluster)), "node_group_key": "fabric"}
        print_json("Server", {SERVER: {**of_server(VERSION), **more}})
    elif "-Q" in options:
        with cluster.session() as jobs:
            print_json("Queue", of_queues(jobs))
    else:
        sys.exit(list_jobs(site, cluster, options, ids))


def qselect(site: Site, args: list[str]) -> None:
    options, cluster = dict(getopt.getopt(args, "N:u:x")[0]), site.connect()
    if "-x" in options and not keeps_history(cluster):
        site.fail(0, NO_HISTORY)
    if lists_nothing(cluster):
        return
    with cluster.session() as jobs:
        for job in jobs.values():
            is_wanted = OWNER.startswith(f"{options['-u']}@") and options.get("-N", job.name) == job.name
            if is_wanted and ("-x" in options or not job.ended):
                print(job_id(job))


def pbsnodes(site: Site, args: list[str]) -> None:
    site.connect(1)
    listed: dict[str, Attributes] = {
        name: {
            "Mom": name,
            "state": "free",
            "resources_available": {"fabric": fabric, "mem": "2gb", "ncpus": f"{CPUS}"},
        }
        for name, fabric in nodes().items()
    }
    if args == ["-a", "-v", "-F", "json"]:
        print_json("nodes", listed)
    elif args[1:] and args[0] == "-v" and set(args[1:]) <= set(listed):
        print_text("", {name: listed[name] for name in args[1:]}, indent=5)
    else:
        raise getopt.GetoptError("Unknown node")

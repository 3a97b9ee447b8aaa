"""What both print of a job, a queue and the server."""

from batch_core.cluster import Jobs, is_met
from batch_core.job import Job, Task

from .site import OWNER, QUEUES, SERVER, job_id

Attributes = dict[str, str | int | dict[str, str]]


def holds(jobs: Jobs, job: Job, task: Task) -> str:
    waits = not all(is_met(dependency, jobs) for dependency in job.after)
    return ("s" if waits else "") + ("u" if task.held else "") or "n"


def depend(jobs: Jobs, job: Job) -> str:
    """The parents that the job still waits for, and the jobs that wait for it."""
    words = {"success": "ok", "failure": "notok", "ended": "any"}
    after = [(f"after{words[link.on]}", jobs[link.job]) for link in job.after if not is_met(link, jobs)]
    before = [(f"before{words[link.on]}", it) for it in jobs.values() for link in it.after if link.job == job.id]
    lists: dict[str, str] = {}
    for kind, other in after + [(kind, other) for kind, other in before if not other.ended]:
        lists[kind] = f"{lists.get(kind, kind)}:{job_id(other)}@{SERVER}"
    return ",".join(lists.values())


def of_job(jobs: Jobs, job: Job, task: Task, ended_letter: str) -> Attributes:
    waiting = "H" if holds(jobs, job, task) != "n" else "W" if job.is_postponed else "Q"
    limit = int(job.time_limit_seconds or 0)
    attributes: Attributes = {
        "Job_Name": job.name,
        "Job_Owner": OWNER,
        "job_state": {"waiting": waiting, "running": "R", "suspended": "S", "ended": ended_letter}[task.phase],
        "queue": job.queue,
        "Error_Path": f"{SERVER}:{task.stderr}",
        "Hold_Types": holds(jobs, job, task),
        "Output_Path": f"{SERVER}:{task.stdout}",
        "Resource_List": {"nodect": "1", "walltime": f"{limit // 3600:02}:{limit // 60 % 60:02}:{limit % 60:02}"},
    }
    if job.is_postponed:
        attributes["Execution_Time"] = "Thu Dec 31 00:00:00 2099"
    if links := depend(jobs, job):
        attributes["depend"] = links
    if task.started_at:
        attributes["exec_host"] = "+".join(f"{host}/0" for host in job.details["hosts"].split())
    return attributes


def exit_status(task: Task, time_limit: int) -> int | None:
    if task.phase != "ended" or not task.started_at:
        return None
    if task.cause in ("time_limit", "not_started"):
        return time_limit if task.cause == "time_limit" else -2
    return 256 + task.signal if task.signal else task.exit_code


def of_queues(jobs: Jobs) -> dict[str, Attributes]:
    def state_count(queue: str) -> str:
        waiting = [task for job in jobs.values() if job.queue == queue for task in job.tasks if task.phase == "waiting"]
        held = sum(task.held for task in waiting)
        return f"Transit:0 Queued:{len(waiting) - held} Held:{held} Waiting:0 "

    common: Attributes = {"queue_type": "Execution", "enabled": "True", "started": "True"}
    return {
        name: {**common, "resources_max": {"walltime": limit}, "state_count": state_count(name)}
        for name, limit in QUEUES.items()
    }


def of_server(version: str) -> Attributes:
    return {"server_state": "Active", "default_queue": "workq", "pbs_version": version}


def print_text(heading: str, records: dict[str, Attributes], indent: int = 4) -> None:
    for name, attributes in records.items():
        print(f"{heading}{name}")
        for key, value in attributes.items():
            group = {f"{key}.{part}": text for part, text in value.items()} if isinstance(value, dict) else {key: value}
            print("".join(f"{' ' * indent}{label} = {text}\n" for label, text in group.items()), end="")
        print()

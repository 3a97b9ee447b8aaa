"""The folder of jobs, and the decision which of them start."""

import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from . import control
from .job import Dependency, Job, Task

FOLDER_VARIABLE = "STAND_IN_BATCH_DIR"
FIRST_ID = 101

Jobs = dict[int, Job]


class Cluster:
    def __init__(self) -> None:
        if not os.path.isdir(os.environ.get(FOLDER_VARIABLE, "")):
            sys.exit(f"{FOLDER_VARIABLE} must name the folder in which the stand-in keeps its jobs")
        self.folder = Path(os.environ[FOLDER_VARIABLE]).resolve()

    @contextmanager
    def session(self) -> Iterator[Jobs]:
        """Every job there has been. Changes are saved, and ready tasks started, unless the block raises."""
        file = self.folder / "jobs.json"
        with open(self.folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            before = file.read_text() if file.exists() else "[]"
            jobs = {saved["id"]: Job.from_json(saved) for saved in json.loads(before)}
            yield jobs
            self._dispatch(jobs)
            after = json.dumps([asdict(job) for job in jobs.values()])
            if after != before:
                file.with_suffix(".new").write_text(after)
                file.with_suffix(".new").replace(file)

    def script_path(self, job_id: int) -> Path:
        return self.folder / f"{job_id}.script"

    def spool_path(self, job: Job, task: Task, stream: str) -> Path:
        (self.folder / "spool").mkdir(exist_ok=True)
        name = task.env.get("PBS_JOBID", f"{job.id}.{task.index}")
        return self.folder / "spool" / f"{name}.{'OU' if stream == 'out' or task.stderr == task.stdout else 'ER'}"

    def refusal(self) -> str | None:
        """The words with which the site's filter refuses every job."""
        file = self.folder / "refuse"
        return file.read_text().strip() if file.exists() else None

    def is_down(self) -> bool:
        return (self.folder / "down").exists()

    def has_forgotten(self, job: Job) -> bool:
        return job.ended and (self.folder / "forget").exists()

    def loses_reply(self) -> bool:
        """True once for each time that the fault is asked for."""
        try:
            (self.folder / "lose-reply").unlink()
        except FileNotFoundError:
            return False
        return True

    def _dispatch(self, jobs: Jobs) -> None:
        # Parents have lower ids, so one pass settles a whole chain.
        for job in jobs.values():
            met = [is_met(dependency, jobs) for dependency in job.after]
            running = sum(task.phase in ("running", "suspended") for task in job.tasks)
            for position, task in enumerate(job.tasks):
                if task.phase != "waiting":
                    continue
                is_kept_back = task.held or job.is_postponed
                if False in met and job.ends_if_orphaned:
                    control.end(task, "dependency")
                    if job.takes_dependents_along:
                        end_dependents(job, jobs)
                elif all(met) and not is_kept_back and (job.max_running is None or running < job.max_running):
                    self._start(job, position, task)
                    running += 1

    def _start(self, job: Job, position: int, task: Task) -> None:
        task.phase, task.started_at = "running", time.time()
        with open(self.folder / "supervisors.log", "a") as log:
            subprocess.Popen(
                [sys.executable, "-B", "-m", "batch_core.supervisor", str(job.id), str(position)],
                cwd=Path(__file__).resolve().parent.parent,
                env={FOLDER_VARIABLE: str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


def next_id(jobs: Jobs) -> int:
    return FIRST_ID + len(jobs)


def end_dependents(parent: Job, jobs: Jobs) -> None:
    """Ends the dependents of `parent`, and theirs, whatever their conditions."""
    for job in (jobs[number] for number in parent.dependents):
        if not job.ended:
            for task in job.tasks:
                control.end(task, "dependency")
            end_dependents(job, jobs)


def is_met(dependency: Dependency, jobs: Jobs) -> bool | None:
    """False if it never will be, and None if that is still open."""
    if jobs[dependency.job].strands_dependents:
        return None
    if jobs[dependency.job].passes_for_success:
        return dependency.on in ("success", "ended")
    tasks = jobs[dependency.job].select(dependency.index)
    if dependency.on == "started" and all(task.started_at for task in tasks):
        return True
    if dependency.on == "success" and any(task.phase == "ended" and not task.succeeded for task in tasks):
        return False
    if any(task.phase != "ended" for task in tasks):
        return None
    if dependency.on == "failure":
        counted = (task for task in tasks if task.started_at or not jobs[dependency.job].fails_only_by_running)
        return not all(task.succeeded for task in counted)
    return dependency.on != "started"

"""What the stand-in knows of a job. A job that is no array has one task, without an index."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

Phase = Literal["waiting", "running", "suspended", "ended"]
Cause = Literal["exited", "cancelled", "time_limit", "dependency", "not_started"]
Condition = Literal["started", "ended", "success", "failure"]


@dataclass
class Task:
    index: int | None = None
    # On top of the job's: the index variable, for one.
    env: dict[str, str] = field(default_factory=dict)
    stdin: str = "/dev/null"
    stdout: str = "/dev/null"
    stderr: str = "/dev/null"
    held: bool = False
    phase: Phase = "waiting"
    # Set as soon as the scheduler decides to end the task, which may then run on for the grace time.
    cause: Cause | None = None
    # One of these two is set once a task that started has ended.
    exit_code: int | None = None
    signal: int | None = None
    pid: int | None = None
    started_at: float | None = None
    ended_at: float | None = None

    @property
    def succeeded(self) -> bool:
        return self.cause == "exited" and self.exit_code == 0


@dataclass
class Dependency:
    job: int
    on: Condition
    # None stands for every task.
    index: int | None = None


@dataclass
class Job:
    id: int
    name: str
    queue: str
    # The script is at `Cluster.script_path(id)`.
    argv: list[str]
    cwd: str
    env: dict[str, str]
    tasks: list[Task]
    after: list[Dependency] = field(default_factory=list)
    # Whether a dependency that can never be met ends the job, or leaves it waiting.
    ends_if_orphaned: bool = True
    # Whether that also ends the jobs that depend on this one.
    takes_dependents_along: bool = False
    # Those jobs, by id. A job stays here when it is made to wait for another.
    dependents: list[int] = field(default_factory=list)
    # Its end is never announced, so the jobs that depend on it wait for ever.
    strands_dependents: bool = False
    # If it never starts, the jobs that need its failure are told that it did not fail.
    fails_only_by_running: bool = False
    # It was deleted before it started, and the jobs that depend on it are told that it succeeded.
    passes_for_success: bool = False
    # It has a start time far in the future. No other is imitated.
    is_postponed: bool = False
    max_running: int | None = None
    time_limit_seconds: float | None = None
    # Sent in turn, `grace_seconds` apart, to the task's process group.
    cancel_signals: list[str] = field(default_factory=lambda: ["TERM", "KILL"])
    time_limit_signals: list[str] = field(default_factory=lambda: ["TERM", "KILL"])
    grace_seconds: float = 2
    # When TERM has ended the task's first process, the others still get the grace time.
    spares_children: bool = False
    # How long a task is left to run past that.
    time_limit_lag_seconds: float = 0
    # At the time limit, this line is added to the task's error stream before the first signal.
    time_limit_notice: str = ""
    appends_output: bool = False
    # Output is kept at `Cluster.spool_path` and reaches its files only at the end.
    spools_output: bool = False
    submitted_at: float = field(default_factory=time.time)
    details: dict[str, str] = field(default_factory=dict)

    @property
    def is_array(self) -> bool:
        return self.tasks[0].index is not None

    @property
    def ended(self) -> bool:
        return all(task.phase == "ended" for task in self.tasks)

    def select(self, index: int | None) -> list[Task]:
        return [task for task in self.tasks if index in (None, task.index)]

    @staticmethod
    def from_json(saved: dict[str, Any]) -> "Job":
        tasks = [Task(**task) for task in saved["tasks"]]
        after = [Dependency(**dependency) for dependency in saved["after"]]
        return Job(**{**saved, "tasks": tasks, "after": after})

"""The protocol's specs, jobs and errors as Python types."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypedDict, Union

Path = Union[str, "os.PathLike[str]"]
State = Literal[
    "submitting", "queued", "held", "running", "suspended", "completed", "failed", "cancelled", "timeout", "lost"
]


class Spec(TypedDict, total=False):
    """The fields of a job spec beside `command`, as a YAML file has them."""

    script: Path
    script_text: str
    script_name: str
    script_args: Sequence[Path]
    name: str
    cwd: Path
    nodes: int
    tasks: int
    tasks_per_node: int
    cpus_per_task: int
    gpus_per_node: int
    gpus_per_task: int
    gpu_type: str
    time: str
    memory: str
    memory_per_cpu: str
    queue: str
    account: str
    qos: str
    reservation: str
    constraint: str
    exclusive: bool
    hold: bool
    env: Mapping[str, str]
    inherit_env: bool
    stdin: Path
    stdin_text: str
    stdout: Path
    stderr: Path
    array: str
    parameters: Path
    parameters_text: str
    checkpoint: Mapping[str, object]
    after: Sequence[Mapping[str, str]]
    outputs: Sequence[str]
    scheduler_args: Sequence[str]
    bluegene: Mapping[str, object]
    modules: Sequence[str]
    setup: Sequence[str]
    wrapper: Sequence[Path]
    launcher: str
    launcher_args: Sequence[str]
    bind: Literal["none", "core", "socket", "numa"]
    labels: bool
    elastic: bool
    backtrace: bool
    wait_for_debugger: str
    interconnect: str | Sequence[str]
    clusters: Mapping[str, Mapping[str, object]]


@dataclass(frozen=True)
class Status:
    """A job as the daemon described it. What is unknown is None, and `details` has all of the protocol's fields."""

    key: str | None
    id: str | None
    name: str
    state: State
    final: bool
    exit_code: int | None
    signal: int | None
    reason: str | None
    details: Mapping[str, Any] = field(repr=False, compare=False)

    @classmethod
    def of(cls, job: Mapping[str, Any]) -> Status:
        return cls(**{it.name: job[it.name] for it in fields(cls) if it.name != "details"}, details=job)

    @property
    def ok(self) -> bool:
        """Whether it completed. A job that was cancelled or ran out of time may still exit with 0."""
        return self.state == "completed"


class Error(Exception):
    """A request that failed. `kind` is the protocol's, such as "invalid_spec" or "unknown_job"."""

    def __init__(self, message: str, kind: str = "connection", hint: str | None = None) -> None:
        super().__init__(message, kind, hint)
        self.message, self.kind, self.hint = message, kind, hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message

    @classmethod
    def of(cls, error: Mapping[str, Any]) -> Error:
        data = error.get("data") or {}
        return cls(error["message"], data.get("kind", "internal"), data.get("hint"))


class Disconnected(Error):
    """The daemon cannot be reached, or the connection was closed. Jobs go on."""

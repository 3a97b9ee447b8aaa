"""A cluster, and its jobs as futures."""

from __future__ import annotations

import base64
import logging
import os
import threading
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from importlib import metadata
from typing import TYPE_CHECKING, Any, Literal

from .connection import Connection, Session
from .messages import Disconnected, Error, Path, Spec, Status

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

Stream = Literal["stdout", "stderr"]

log = logging.getLogger("rmproxy")


def connect(
    host: str | None = None,
    *,
    cluster: str | None = None,
    ssh: str | None = None,
    remote_path: str | None = None,
    proxyctl: Path | None = None,
) -> Cluster:
    """Logs in to `host`, or without one uses this machine.

    The arguments are the options of `proxyctl`, and have the same defaults from the environment. `proxyctl` is the
    program itself, by default the one that was installed with this module.
    """
    options = {"host": host, "ssh": ssh, "remote-path": remote_path}
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    connection = Connection([os.fspath(proxyctl or _installed_proxyctl()), "--json", *flags, "connect"])
    return Cluster(connection, (os.environ.get("RMPROXY_CLUSTER") if cluster is None else cluster) or None)


def _installed_proxyctl() -> str:
    """A notebook's kernel, for one, does not have its environment on the PATH."""
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("rmproxy") or []:
            if file.name == "proxyctl" and os.path.exists(path := str(file.locate())):
                return path
    return "proxyctl"


class Cluster:
    """Any number of jobs on one login. Its methods may be called from any thread.

    A `job` is named by its key or id, and an array's element as "4711[7]".
    """

    def __init__(self, connection: Connection, name: str | None) -> None:
        self._connection, self._name = connection, name
        self._lock = threading.Lock()
        self._unfinished: dict[str, Job] = {}
        self._is_watching = False
        self._warned: set[str] = set()

    def submit(
        self,
        command: Sequence[Path] | None = None,
        *,
        key: str | None = None,
        within: str | None = None,
        **spec: Unpack[Spec],
    ) -> Job:
        """Returns when the scheduler has the job. The same `key` and spec give the same job, and never a second one.

        `within` is an allocation to run it in.
        """
        if isinstance(command, str):
            raise TypeError(f"a command is a list of words, such as ['sh', '-c', {command!r}]")
        params: dict[str, object] = {"spec": {"command": command, **spec}, **({"in": within} if within else {})}
        key = key or f"py{uuid.uuid4().hex[:20]}"
        return self._follow(key, "job.submit", key=key, **params)

    def job(self, job: str) -> Job:
        """The future of a job that was submitted earlier, by this module or by `proxyctl`."""
        status = self.status(job)
        if status.key is None or status.details["index"] is not None:
            hint = "`status`, `output` and `cancel` take its name"
            raise Error(f"{job} is an array's element or was not submitted through rmproxy", "unsupported", hint)
        return self._follow(status.key, "job.status", job=status.key)

    def status(self, job: str) -> Status:
        """What the daemon knows now. It puts no load on the scheduler."""
        return Status.of(self._call("job.status", job=job))

    def cancel(self, job: str) -> Status:
        """Asks the scheduler to end the job, and does not wait for that."""
        return Status.of(self._call("job.cancel", job=job))

    def output(self, job: str, stream: Stream = "stdout", *, tail: int | None = None) -> str:
        """What the job has written so far, or its last `tail` lines. Bytes that are not UTF-8 become U+FFFD."""
        # The last lines of a job that has ended may still be on their way to the file.
        params = {"cluster": self._name, "job": job, "stream": stream, "tail": tail, "follow": self.status(job).final}

        def read(session: Session) -> bytearray:
            output, generation = bytearray(), None
            for item in session.subscribe("output", **params):
                if item["type"] == "chunk":
                    if item["generation"] != generation:  # The file was truncated or replaced.
                        output, generation = bytearray(), item["generation"]
                    output += item["text"].encode() if "text" in item else base64.b64decode(item["base64"])
                elif item.get("error"):
                    raise Error.of(item["error"])
            return output

        return self._connection.insist(read).decode(errors="replace")

    def close(self) -> None:
        """Jobs go on. The futures of those that have not ended fail with `Disconnected`."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: str, **params: object) -> Any:
        return self._connection.insist(lambda session: session.call(method, cluster=self._name, **params))

    def _follow(self, key: str, method: str, /, **params: object) -> Job:
        """Makes a call that describes the job. Its future is listed before, so that no event can pass unseen."""
        with self._lock:
            job = self._unfinished.setdefault(key, Job(self, key))
            job._requests += 1
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, name="rmproxy-events", daemon=True).start()
        try:
            described = self._call(method, **params)
            job._exists = True
            job._update(described)
            if method == "job.submit":
                self._warn(described["diagnostics"])
            return job
        finally:
            with self._lock:
                job._requests -= 1
            self._forget_if_over(job)

    def _warn(self, diagnostics: Sequence[Mapping[str, Any]]) -> None:
        """Logs each warning once. `warnings.warn` may raise, and the caller would then lose a job that exists."""
        for it in diagnostics:
            if it["severity"] != "note" and it["message"] not in self._warned:
                self._warned.add(it["message"])
                log.warning("%s%s", it["message"], f"\nhint: {it['hint']}" if it.get("hint") else "")

    def _forget_if_over(self, job: Job) -> None:
        with self._lock:
            if self._unfinished.get(job.key) is job and (job.done() or not (job._exists or job._requests)):
                del self._unfinished[job.key]

    def _watch(self) -> None:
        """One subscription serves all futures. Their callbacks run on this thread."""
        try:
            self._connection.insist(self._take_events)
        except Exception as error:  # noqa: BLE001 (whatever ends this thread must reach those who wait)
            with self._lock:
                jobs, self._unfinished, self._is_watching = self._unfinished, {}, False
            for job in jobs.values():
                job._fail(error)

    def _take_events(self, session: Session) -> None:
        for event in session.subscribe("events", cluster=self._name):
            if event["type"] == "job":
                self._take(event["job"])
            elif event["type"] == "withdrawn":
                self._check(event["key"])
            elif event["type"] == "snapshot":
                for described in event["jobs"]:
                    self._take(described)
                # It leaves out the jobs that ended a while ago.
                for key in self._unfinished.copy().keys() - {described["key"] for described in event["jobs"]}:
                    self._check(key)

    def _take(self, described: Mapping[str, Any]) -> None:
        if job := self._unfinished.get(described["key"]):
            job._update(described)
            self._forget_if_over(job)

    def _check(self, key: str) -> None:
        """Asks about a job that the events do not describe."""
        if not (job := self._unfinished.get(key)):
            return
        existed = job._exists
        try:
            self._take(self._call("job.status", job=key))
        except Disconnected:
            raise
        except Error as error:
            if existed:
                job._fail(error)
                self._forget_if_over(job)


class Job(Future[Status]):
    """A job, as a future whose result is its final `Status`, however it ended.

    `id` is the scheduler's name for it. It is None while it is unknown whether the scheduler has the job.
    """

    def __init__(self, cluster: Cluster, key: str) -> None:
        super().__init__()
        self.key = key
        self.id: str | None = None
        self._cluster = cluster
        # Whether the daemon is known to have it, and how many calls that would tell are under way.
        self._exists, self._requests = False, 0
        self.set_running_or_notify_cancel()

    def wait(self, timeout: float | None = None) -> Status:
        """Another name for `result`. After a timeout, the job goes on."""
        return self.result(timeout)

    def status(self) -> Status:
        return self._cluster.status(self.key)

    def output(self, stream: Stream = "stdout", *, tail: int | None = None) -> str:
        return self._cluster.output(self.key, stream, tail=tail)

    def cancel(self) -> bool:
        """Cancels it, whether it waits or runs. False if it had ended otherwise. The future is done once it is gone."""
        if self.done() and not self.exception():
            return self.cancelled()
        try:
            status = self._cluster.cancel(self.key)
        except Error as error:
            if error.kind != "invalid_state":
                raise
            if not (status := self.status()).final:
                raise
        return not status.final or status.state == "cancelled"

    def cancelled(self) -> bool:
        return self.done() and not self.exception() and self.result().state == "cancelled"

    def __repr__(self) -> str:
        state = "unfinished" if not self.done() else "unknown" if self.exception() else self.result().state
        return f"<Job {self.id or self.key} {state}>"

    def _update(self, described: Mapping[str, Any]) -> None:
        self.id = described["id"] or self.id
        if described["final"]:
            with suppress(InvalidStateError):  # A reply and an event may both tell of the end.
                self.set_result(Status.of(described))

    def _fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):
            self.set_exception(error)

"""Clients that submit, cancel and watch, and repeat whatever a fault cuts short."""

import select
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from client import Client, Disconnected, Json, Refused
from testbed import Login, wait_until

from .faults import Faults
from .plan import Ending, Mishap, Planned

SUBMITTERS = 6
RETRY_SECONDS = 120
SETTLE_SECONDS = 60
LONGEST_SUBMIT_SECONDS = 0.03
FORGOTTEN: Json = {"state": "forgotten", "final": True, "id": None, "exit_code": None}


def insist(node: Login, method: str, **params: object) -> Json:
    """Repeats a request until it gets an answer that no injected fault explains."""
    deadline = time.monotonic() + RETRY_SECONDS
    while True:
        try:
            with Client(node) as client:
                job: Json = client.call(method, **params)
                return job
        except (Disconnected, Refused) as error:
            if isinstance(error, Refused) and error.kind == "unknown_job":
                return FORGOTTEN
            is_injected = not isinstance(error, Refused) or error.kind in ("scheduler_refused", "scheduler_unavailable")
            if not is_injected or time.monotonic() > deadline:
                error.add_note(f"in {method} {params}")
                raise
        time.sleep(0.1)


class Clients:
    def __init__(self, faults: Faults) -> None:
        self.faults = faults
        self.nodes = faults.nodes
        # By key, each final state that any client was ever told, then each daemon's last word.
        self.reports: defaultdict[str, list[Json]] = defaultdict(list)

    def submit_all(self, jobs: list[Planned]) -> None:
        with ThreadPoolExecutor(SUBMITTERS) as pool:
            list(pool.map(self.see_through, jobs))

    def see_through(self, job: Planned) -> None:
        time.sleep(job.seconds)
        self.submit(job)
        if job.ending == Ending.CANCEL_RUNNING:
            with suppress(TimeoutError):  # It may never have reached Slurm.
                wait_until("the job to run", (self.faults.home / "runs" / job.key).exists, 15)
        if job.ending != Ending.EXIT:
            self.note(job.key, insist(self.nodes[job.moment < 0.5], "job.cancel", job=job.key))

    def submit(self, job: Planned) -> None:
        with suppress(Disconnected, Refused):
            if job.mishap == Mishap.RACE:
                self.race(job)
            elif job.mishap in (Mishap.KILL, Mishap.DROP):
                self.interrupt(job)
            elif job.mishap:
                self.faults.arm("sbatch", job.mishap.name)
        self.note(job.key, insist(self.nodes[job.node], "job.submit", key=job.key, spec=job.spec()))

    def race(self, job: Planned) -> None:
        with Client(self.nodes[0]) as first, Client(self.nodes[1]) as second:
            for client in first, second:
                client.daemon_pid()  # Both daemons are up before either hears of the key.
            for client in first, second:
                client.send("job.submit", key=job.key, spec=job.spec())
            self.faults.struck.append(Mishap.RACE.value)
            for client in first, second:
                self.note(job.key, client.reply())

    def interrupt(self, job: Planned) -> None:
        with Client(self.nodes[job.node]) as client:
            daemon = client.daemon_pid()
            client.send("job.submit", key=job.key, spec=job.spec())
            has_replied = select.select([client.replies], [], [], job.moment * LONGEST_SUBMIT_SECONDS)[0]
            if job.mishap == Mishap.KILL:
                self.faults.kill(daemon, "daemon killed just after a submit" if has_replied else Mishap.KILL.value)
            else:
                self.faults.struck.append(
                    "connection dropped with the reply unread" if has_replied else Mishap.DROP.value
                )

    def note(self, key: str, job: Json) -> None:
        if job["final"]:
            self.reports[key].append(job)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Keeps a subscriber on each node, so that an outcome that is wrong only for a while is caught too."""
        over = threading.Event()

        def watch(node: Login) -> None:
            while not over.is_set():
                with suppress(Disconnected), Client(node) as client:
                    client.call("events.subscribe")
                    client.patience = 0.5
                    while not over.is_set():
                        with suppress(TimeoutError):
                            event = client.item()
                            for job in [event["job"]] if "job" in event else event.get("jobs", []):
                                self.note(job["key"], job)

        with ThreadPoolExecutor() as pool:
            watchers = pool.map(watch, self.nodes)
            try:
                yield
            finally:
                over.set()
            list(watchers)

    def collect_outcomes(self, jobs: list[Planned]) -> None:
        """Asks both daemons about every key, and gives the unfinished ones time to settle."""
        deadline = time.monotonic() + SETTLE_SECONDS
        for node in self.nodes:
            with Client(node) as client:
                for job in jobs:
                    while not (found := status(client, job.key))["final"] and time.monotonic() < deadline:
                        time.sleep(0.2)
                    self.reports[job.key].append(found)


def status(client: Client, key: str) -> Json:
    try:
        job: Json = client.call("job.status", job=key)
    except Refused as error:
        if error.kind != "unknown_job":
            raise
        return FORGOTTEN
    return job

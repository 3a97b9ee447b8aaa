"""Ways to see what a process costs, from outside it."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from client import Client
from testbed import Login

SLURM_COMMANDS = ["sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue"]


def process_status(pid: int, field: str) -> int:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields[field].split()[0])


def peak_mebibytes(pid: int) -> float:
    return process_status(pid, "VmHWM") / 1024


@contextmanager
def most_threads(pid: int) -> Iterator[Callable[[], int]]:
    """Gives a function that tells the most threads seen so far. The kernel keeps no peak of them."""
    over, seen = threading.Event(), {process_status(pid, "Threads")}

    def watch() -> None:
        while not over.wait(0.05):
            seen.add(process_status(pid, "Threads"))

    with ThreadPoolExecutor() as pool:
        watcher = pool.submit(watch)
        try:
            yield lambda: max(seen)
        finally:
            over.set()
        watcher.result()


def cpu_seconds(pid: int) -> float:
    """Of all its threads, past ones too, without its children. /proc counts only hundredths."""
    return time.clock_gettime(~pid << 3 | 2)  # The clock that clock_getcpuclockid(3) gives.


class SchedulerCalls:
    """Puts wrappers on the login's PATH that note when each of Slurm's commands starts."""

    def __init__(self, login: Login) -> None:
        self.log = login.home / "calls"
        login.run("touch", self.log)
        for name in SLURM_COMMANDS:
            wrapper = login.folder("bin") / name
            wrapper.write_text(f'#!/bin/bash\necho "$EPOCHREALTIME" >>{self.log}\nexec /usr/bin/{name} "$@"\n')
            wrapper.chmod(0o755)

    def between(self, start: float, end: float) -> int:
        return sum(start <= float(line) <= end for line in self.log.read_text().split())


@contextmanager
def reading(*clients: Client) -> Iterator[None]:
    """Takes whatever the clients are sent, so that none is held back for being slow. It spoils their framing."""
    over = threading.Event()

    def read(client: Client) -> None:
        client.patience = 0.2
        while not over.is_set():
            with suppress(TimeoutError):
                client.read()

    with ThreadPoolExecutor(len(clients)) as pool:
        readers = pool.map(read, clients)
        try:
            yield
        finally:
            over.set()
        list(readers)

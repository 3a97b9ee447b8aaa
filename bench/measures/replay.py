"""A login whose scheduler is a stand-in, with many jobs cloned from two that the real daemon recorded."""

import os
import pwd
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from client import Client
from testbed import USER, Testbed, wait_until

from .setting import HELD

# A clone's key and id take the place of these.
ACTIVE, FINISHED = "template-active", "template-finished"
IDS = {ACTIVE: 10_000_000, FINISHED: 20_000_000}
COLUMNS = 15


@contextmanager
def as_the_user() -> Iterator[None]:
    os.seteuid(pwd.getpwnam(USER).pw_uid)
    try:
        yield
    finally:
        os.seteuid(0)


def clone(text: str, template: str, number: int) -> str:
    text = re.sub(rf"(?<![\w.]){IDS[template]}\b", str(IDS[template] + number), text)
    return text.replace(template, f"{template}-{number}")


class Replay:
    def __init__(self, bed: Testbed, home: str) -> None:
        self.login = bed.login(home, programs=Path(__file__).parent / "replayed")
        self.home = self.login.home
        self.state = self.home / ".local/state/rmproxy"
        self.counts = {ACTIVE: 1, FINISHED: 1}
        (self.home / "config").write_text(self.login.run("/usr/bin/scontrol", "show", "config"))
        header, now = "HEADER\t" * COLUMNS + "\n", int(time.time())
        columns = {
            FINISHED: f"COMPLETED\tNone\t{now}\t{now}\t{now}\tUNLIMITED\t1\tn1",
            ACTIVE: f"PENDING\tJobHeldUser\t{now}\tN/A\tN/A\tUNLIMITED\t1\t",
        }
        (self.home / "queue").write_text(header)
        with Client(self.login) as client:
            for key, state in (FINISHED, "completed"), (ACTIVE, "held"):
                (self.home / "next-id").write_text(f"{IDS[key]}\n")
                client.call("job.submit", key=key, spec=HELD)
                token = (self.home / "token").read_text().strip()
                self.row = f"{IDS[key]}\t{columns[key]}\tbatch\t{self.home}\t{token}\ttrue\t0\t0\t\n"
                (self.home / "queue").write_text(header + self.row)
                self.poll(client, key)
                assert (job := client.call("job.status", job=key))["state"] == state, job
        self.login.stop_daemon()
        [self.history] = (self.state / "history").iterdir()
        self.history_line = self.history.read_text()

    def polls(self) -> int:
        path = self.home / "polls"
        return path.stat().st_size if path.exists() else 0

    def poll(self, client: Client, key: str = ACTIVE) -> None:
        """Returns when the daemon has taken in a new answer of the scheduler."""

        def observed_at() -> object:
            # Not job.list, whose own cost grows with the history.
            [cluster] = client.call("cluster.list", cluster="slurm")["clusters"]
            return cluster["health"]["observed_at"]

        before = observed_at()
        wait_until("a poll", lambda: client.call("job.status", job=key, refresh=True) and observed_at() != before)

    def grow(self, active: int, finished: int) -> None:
        """Adds clones up to these totals, while no daemon runs."""
        new = {key: range(self.counts[key], total) for key, total in ((ACTIVE, active), (FINISHED, finished))}
        with as_the_user():
            for key, numbers in new.items():
                files = {path.name: path.read_text() for path in (self.state / "jobs" / key).iterdir()}
                for number in numbers:
                    folder = self.state / f"jobs/{key}-{number}"
                    folder.mkdir()
                    for name, text in files.items():
                        (folder / name).write_text(clone(text, key, number))
                    if key == ACTIVE:
                        (self.state / "active" / folder.name).hardlink_to(folder / "intent.json")
        with self.history.open("a") as history, (self.home / "queue").open("a") as queue:
            history.writelines(clone(self.history_line, FINISHED, number) for number in new[FINISHED])
            queue.writelines(clone(self.row, ACTIVE, number) for number in new[ACTIVE])
        self.counts = {ACTIVE: active, FINISHED: finished}
        self.login.run("sync", "--file-system", self.state)

    def check(self, client: Client) -> None:
        """Fails unless the daemon takes the clones for what they should be."""
        jobs = client.call("job.list", final=False, limit=10_000)["jobs"]
        assert len(jobs) == self.counts[ACTIVE], len(jobs)
        assert all(job["key"] and job["state"] == "held" for job in jobs)
        if last := self.counts[FINISHED] - 1:
            assert client.call("job.status", job=str(IDS[FINISHED] + last))["state"] == "completed"

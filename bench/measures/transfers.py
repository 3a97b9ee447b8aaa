"""`put`, `get` and `sync` beside `rsync -a`, on loopback and over the testbed's delayed link.

Both tools copy one source through one ControlMaster, each into a folder of its own and each timed from its start to
its exit. Who goes first alternates, and every copy is compared with the source. The daemon is running.
"""

import os
import shlex
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import median

from client import Client
from testbed import USER

from .probes import most_threads, peak_mebibytes
from .setting import (
    DAEMON_MEBIBYTES,
    DAEMON_THREADS,
    DISTANT,
    REST_SECONDS,
    Route,
    Row,
    Setting,
    duration,
    timed_in_shell,
)

COMMANDS = ("put", "get", "sync")
TARGET_RATIO = 1.1
FIRST_SYNC_TARGET_RATIO = 1.3
FILE_BYTES = 1_100_000


@dataclass(frozen=True)
class Case:
    """One row of the results."""

    title: str
    command: str
    route: Route


class Race:
    """A source folder, which the two tools copy again and again, and their times."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.login = setting, setting.remote
        self.source = self.login.folder("source")
        self.copies = self.login.home / "copies"
        self.times: dict[Case, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
        self.rounds = range(setting.sizes.transfer_rounds)
        self.fresh_starts = 0
        self.daemon_rows: list[Row] = []

    def fill(self, files: Iterable[tuple[str, bytes]], links: Iterable[tuple[str, str]] = ()) -> None:
        for name, content in files:
            (self.source / name).parent.mkdir(parents=True, exist_ok=True)
            (self.source / name).write_bytes(content)
        for name, target in links:
            (self.source / name).symlink_to(target)
        subprocess.run(["chown", "-R", USER, self.source], check=True)
        time.sleep(REST_SECONDS)

    def start_afresh(self) -> None:
        """Leaves neither tool a copy, a record or a cache of the source."""
        self.login.run("rm", "-rf", self.copies, self.source / ".rmproxy", self.source / ".rmproxy.yaml")
        self.fresh_starts += 1
        for copy in self.targets():
            self.login.run("mkdir", "-p", copy.parent)

    def targets(self) -> tuple[Path, Path]:
        folder = self.copies / str(self.fresh_starts)
        return folder / "by-proxyctl/source", folder / "by-rsync/source"

    def commands(self, command: str, route: Route) -> list[list[str | Path]]:
        ssh, (ours, theirs) = shlex.join(self.setting.ssh_to(route.host)), self.targets()
        proxyctl = ["proxyctl", "--ssh", ssh, "--host", route.host, command]
        rsync = [self.setting.rsync, "-a", "--exclude=.rmproxy*", "-e", ssh]
        if command == "get":
            return [[*proxyctl, self.source, ours.parent], [*rsync, f"{route.host}:{self.source}", theirs.parent]]
        upwards: list[str | Path] = [*rsync, self.source, f"{route.host}:{theirs.parent}"]
        if command == "put":
            return [[*proxyctl, self.source, ours.parent], upwards]
        if not (project := self.source / ".rmproxy.yaml").exists():
            project.write_text(f"remote: {ours}\n")
            shutil.chown(project, USER)
        return [["env", "-C", self.source, *line] for line in (proxyctl, upwards)]

    def prepare(self, command: str, route: Route) -> None:
        """Lets both make a first copy, which is not timed."""
        self.start_afresh()
        for line in self.commands(command, route):
            self.login.run(*line)

    def run(self, title: str, command: str, route: Route) -> None:
        times, lines = self.times[Case(title, command, route)], self.commands(command, route)
        first = len(times[0]) % 2
        for side in first, 1 - first:
            os.sync()  # Or one tool would wait for the disk to take the other's copy.
            times[side].extend(timed_in_shell(self.login, 1, *lines[side]))
        for copy in self.targets():
            self.login.run("diff", "-rq", "--exclude=.rmproxy", "--exclude=.rmproxy.yaml", self.source, copy)

    def each(self, commands: Iterable[str] = COMMANDS) -> list[tuple[str, Route]]:
        return [(command, route) for route in self.setting.routes for command in commands]

    def rows(self, target: Callable[[Route], float | None]) -> list[Row]:
        rows = []
        for case, times in self.times.items():
            (ours, theirs), limit = map(median, times), target(case.route)
            rows.append(
                Row(
                    f"`{case.command}`, {case.route.title}: {case.title}",
                    duration(ours),
                    f"`rsync` {duration(theirs)}",
                    f"{ours / theirs:.2f}x the time",
                    f"at most {limit}x" if limit else "",
                    ours / theirs <= limit if limit else None,
                )
            )
        return rows + self.daemon_rows


@contextmanager
def racing(setting: Setting) -> Iterator[Race]:
    """A race with a fresh daemon, whose footprint is noted at the end."""
    race = Race(setting)
    with Client(race.login) as client, most_threads(daemon := client.daemon_pid()) as threads:
        yield race
        memory = peak_mebibytes(daemon)
        race.daemon_rows.append(
            Row(
                "The daemon's peak after them",
                f"{memory:.1f} MiB, {threads()} threads",
                target=f"at most {DAEMON_MEBIBYTES} MiB and {DAEMON_THREADS} threads",
                is_met=memory <= DAEMON_MEBIBYTES and threads() <= DAEMON_THREADS,
            )
        )
    race.login.stop_daemon()
    race.login.run("rm", "-r", race.source, race.copies)


def when_distant(route: Route) -> float | None:
    """The target is for the delayed link, where people really work. Loopback shows the cost of the processor."""
    return TARGET_RATIO if route == DISTANT else None


def large_files(setting: Setting) -> list[Row]:
    count, chance = setting.sizes.large_files, Random(1)
    with racing(setting) as race:
        race.fill((f"field{number}.bin", chance.randbytes(FILE_BYTES)) for number in range(count))
        for command, route in race.each():
            for _ in race.rounds:
                race.start_afresh()
                race.run(f"{count} files of {FILE_BYTES / 1e6} MB", command, route)
                race.run("the same again", command, route)
    return race.rows(when_distant)


def tree(setting: Setting) -> list[Row]:
    """The links lead to files, so that a tool which copies a link as its file also gives the same bytes."""
    folders = [f"study{number // 10}/case{number}" for number in range(setting.sizes.folders)]
    with racing(setting) as race:
        inputs = ((f"{folder}/input", f"{folder}\n".encode() * 50) for folder in folders)
        race.fill([("mesh", b"0 0 0\n" * 100), *inputs], ((f"{folder}/mesh", "../../mesh") for folder in folders))
        for command, route in race.each():
            for _ in race.rounds:
                race.start_afresh()
                race.run(f"{len(folders)} folders, each with a file and a link", command, route)
    return race.rows(when_distant)


def delta(setting: Setting) -> list[Row]:
    megabytes, chance = setting.sizes.delta_megabytes, Random(1)
    content = bytearray(chance.randbytes(megabytes * 10**6))
    with racing(setting) as race:
        race.fill([("mesh.bin", bytes(content))])
        for command, route in race.each():
            race.prepare(command, route)
            for _ in race.rounds:
                for edit, replaced in ("changed", 1), ("inserted", 0):
                    time.sleep(1)  # rsync takes a file of the same size and second for unchanged.
                    place = chance.randrange(len(content))
                    content[place : place + replaced] = [content[place] ^ 0xFF]
                    (race.source / "mesh.bin").write_bytes(content)
                    race.run(f"one byte {edit} in {megabytes} MB", command, route)
    return race.rows(when_distant)


def first_sync(setting: Setting) -> list[Row]:
    count = setting.sizes.project_files
    names = (f"src/part{number // 100}/file{number}.c" for number in range(count))
    with racing(setting) as race:
        race.fill((name, f"/* {name} */\n".ljust(2_000).encode()) for name in names)
        for command, route in race.each(["sync"]):
            for _ in race.rounds:
                race.start_afresh()
                race.run(f"{count:,} small files for the first time", command, route)
    return race.rows(lambda _: FIRST_SYNC_TARGET_RATIO)

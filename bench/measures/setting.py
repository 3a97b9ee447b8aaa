"""What the measures start from, and the rows that they give."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rigs import Link
from testbed import USER, Login, Testbed, wait_until

PEERS = ["psij-python", "submitit"]
HELD = {"command": ["true"], "hold": True}
DAEMON_MEBIBYTES = 12
DAEMON_THREADS = 8
ROUND_TRIP_MILLISECONDS = 200
# Longer than the 2 s within which a sync takes a file's time for no proof, and hashes it.
REST_SECONDS = 3


@dataclass(frozen=True)
class Route:
    """A way to the testbed's sshd."""

    host: str
    title: str


LOOPBACK = Route("testbed", "loopback")
DISTANT = Route("distant", f"{ROUND_TRIP_MILLISECONDS} ms")
ROUTES = {"loopback": LOOPBACK, "distant": DISTANT}


@dataclass(frozen=True)
class Sizes:
    job_seconds: tuple[float, ...]
    samples: int
    burst: int
    clients: int
    jobs: int
    log_megabytes: int
    active: int
    finished: int
    window_seconds: float
    project_files: int
    large_files: int
    folders: int
    delta_megabytes: int
    transfer_rounds: int


# The jobs' lengths differ by no whole second, so that they meet each phase of a peer's polling.
# The window is longer than the default poll.interval.
FULL = Sizes((4.1, 6.3, 8.5, 10.7, 12.9), 100, 500, 50, 5_000, 200, 10_000, 100_000, 33, 10_000, 50, 100, 50, 3)
QUICK = Sizes((1.0,), 10, 20, 3, 30, 20, 100, 2_000, 3, 300, 3, 5, 3, 1)


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    is_met: bool | None = None

    def __str__(self) -> str:
        result = {True: "met", False: "**missed**", None: ""}[self.is_met]
        return f"| {self.measure} | {self.ours} | {self.theirs} | {self.ratio} | {self.target} | {result} |"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def timed_in_shell(login: Login, times: int, *command: str | Path) -> list[float]:
    """The seconds of each run. A shell starts and times them, because Python's own cost would count against them."""
    loop = 'for ((i = 0; i < $0; i++)); do a=$EPOCHREALTIME; "$@" >/dev/null || exit; echo $a $EPOCHREALTIME; done'
    lines = login.run("bash", "--norc", "-c", loop, str(times), *command).splitlines()
    return [float(end) - float(start) for start, end in map(str.split, lines)]


def empty_queue(login: Login) -> None:
    login.run("/usr/bin/scancel", "--quiet", f"--user={USER}")
    wait_until("an empty queue", lambda: not login.run("/usr/bin/squeue", "--noheader"))


class Setting:
    def __init__(self, bed: Testbed, sizes: Sizes, routes: list[Route]) -> None:
        self.bed = bed
        self.sizes = sizes
        self.routes = routes
        self.masters: dict[str, list[str]] = {}
        Link(bed).order(f"round-trip {ROUND_TRIP_MILLISECONDS}")
        self.remote = bed.remote_login()
        self.versions = [self.remote.run(program, "--version").strip() for program in ("proxyctl", "sbatch")]

    @property
    def ssh(self) -> list[str]:
        return self.ssh_to(LOOPBACK.host)

    def ssh_to(self, host: str) -> list[str]:
        """An ssh command, less the host, that goes through an open ControlMaster."""
        if host in self.masters:
            return self.masters[host]
        socket = self.remote.home / f"master-{host}"
        command = ["ssh", "-F", self.bed.env["TESTBED_SSH_CONFIG"], "-S", str(socket)]
        master = self.bed.cleanup.enter_context(self.remote.start(*command, "-MN", host))
        self.bed.cleanup.callback(master.terminate)
        wait_until("the ControlMaster", socket.exists)
        self.masters[host] = command
        return command

    @cached_property
    def rsync(self) -> str:
        if not (path := shutil.which("rsync", path=self.remote.env["PATH"])):
            sys.exit("error: this measure needs rsync, which `tests/testbed install` installs")
        self.versions.append(" ".join(self.remote.run(path, "--version").split()[:3:2]))
        return path

    @cached_property
    def peers(self) -> Path:
        """A venv with the peers' libraries, and with our programs that use them in `peers`."""
        venv = self.bed.folder / "venv"
        # The system's Python, because the user may not be able to read root's own.
        subprocess.run(["/usr/bin/python3", "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "--quiet", *PEERS], check=True)
        installed = subprocess.check_output([venv / "bin/pip", "freeze"], text=True).split()
        self.versions += [line.replace("==", " ") for line in installed if line.split("==")[0] in PEERS]
        shutil.copytree(Path(__file__).parent / "peers", venv / "peers")
        return venv

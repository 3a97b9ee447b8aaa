"""A laptop and a cluster with a faulty home each, the link between them, and one project."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from client import Client
from rigs import FaultyFs, Link
from testbed import Login, Testbed

from .audit import AuditedFile
from .plan import FOLDERS, SIZES, Accident, DiskMishap, Round, Side

ROUND_TRIP_MILLISECONDS = 10
# It only bounds a command that is stuck.
PATIENCE_SECONDS = 120
PROJECT_FILES = {
    ".rmproxy.yaml": "host: distant\ncluster: local\nremote: project\n",
    "job.yaml": f"command: ['true']\noutputs: [{FOLDERS[Side.CLUSTER]}]\n",
}


class Running:
    """A proxyctl in the laptop's project. It writes to a file, since a ControlMaster would keep a pipe open."""

    def __init__(self, laptop: Login, line: str, log: str) -> None:
        self.line, self.log = line, log
        script = f'exec env -C project proxyctl --ssh "ssh -F $TESTBED_SSH_CONFIG" {line} </dev/null >{log} 2>&1'
        self.process = laptop.start("sh", "-c", script)

    def ends_within(self, seconds: float) -> bool:
        """One that does not is killed."""
        with self.process:
            try:
                self.process.wait(seconds)
            except subprocess.TimeoutExpired:
                self.process.kill()
                return False
        return True

    def has_succeeded(self) -> bool:
        return self.process.returncode == 0

    def output(self) -> str:
        return Path(self.log).read_text(errors="replace").strip()

    def __str__(self) -> str:
        return f"`{self.line}` exited with {self.process.returncode} and said {self.output()!r}"


class Site:
    def __init__(self, bed: Testbed) -> None:
        self.logins = {Side.LAPTOP: bed.login("laptop"), Side.CLUSTER: bed.remote_login()}
        self.disks = {side: FaultyFs(bed, login.home) for side, login in self.logins.items()}
        self.link = Link(bed)
        self.link.order(f"round-trip {ROUND_TRIP_MILLISECONDS}")
        self.logs, self.commands = bed.env["TESTBED_WORK"], 0
        self.files = {side: self.make_folder(side) for side in Side}
        for name, text in PROJECT_FILES.items():
            self.logins[Side.LAPTOP].run("sh", "-c", f'printf %s "$0" >project/{name}', text)
        # Before the unmount, which would pull the state directory from under the daemon.
        bed.cleanup.callback(self.logins[Side.CLUSTER].stop_daemon)
        bed.cleanup.callback(self.run, "--host distant disconnect")

    def make_folder(self, side: Side) -> dict[str, AuditedFile]:
        (other,), files = set(Side) - {side}, {}
        for name, size in SIZES.items():
            path = f"project/{FOLDERS[side]}/{name}"
            self.logins[side].folder(os.path.dirname(path))
            source, copy = (self.disks[end].behind / path for end in (side, other))
            files[name] = AuditedFile(f"{FOLDERS[side]}/{name}", source, copy, size)
        return files

    def every_file(self) -> list[AuditedFile]:
        return [file for files in self.files.values() for file in files.values()]

    def start(self, line: str) -> Running:
        self.commands += 1
        return Running(self.logins[Side.LAPTOP], line, f"{self.logs}/command-{self.commands}.log")

    def run(self, line: str) -> Running:
        command = self.start(line)
        command.ends_within(PATIENCE_SECONDS)
        return command

    def daemon_pid(self) -> int:
        with Client(self.logins[Side.CLUSTER]) as client:
            return client.daemon_pid()


class Strike:
    """A round's mishap, from when it begins until it is lifted."""

    def __init__(self, site: Site, planned: Round) -> None:
        self.site, self.planned, self.mishap = site, planned, planned.mishap
        self.daemon = site.daemon_pid()
        self.began: float | None = None
        self.is_lifted = False
        self.earlier_strikes = 0
        # A fault that was only switched on does not count.
        self.has_struck = False

    def begin(self, running: list[Running]) -> None:
        self.began = time.monotonic()
        match self.mishap:
            case DiskMishap(fault, side, folder):
                self.earlier_strikes = self.site.disks[side].strikes(fault.value)
                self.site.disks[side].on(fault.value, f"/{folder}/", self.planned.room)
            case Accident() if running:
                self.has_struck = True
                self.cause(running[self.planned.seed % len(running)])

    def cause(self, victim: Running) -> None:
        match self.mishap:
            case Accident.CUT:
                self.site.link.order("cut")
            case Accident.STALL:
                self.site.link.order("stall")
            case Accident.KILL_DAEMON:
                with suppress(ProcessLookupError):
                    os.kill(self.daemon, signal.SIGKILL)
            case Accident.KILL_CLIENT:
                victim.process.kill()
            case Accident.INTERRUPT_CLIENT:
                victim.process.send_signal(signal.SIGINT)

    def lift(self) -> None:
        if self.began is None or self.is_lifted:
            return
        self.is_lifted = True
        match self.mishap:
            case DiskMishap(fault, side):
                self.site.disks[side].off(fault.value)
                self.has_struck = self.site.disks[side].strikes(fault.value) > self.earlier_strikes
            case Accident.STALL:
                self.site.link.order("cut")
                self.site.link.order("resume")

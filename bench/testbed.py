"""A private Slurm or sshd, and homes in which the user `testbed` runs things."""

import argparse
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCRIPT = str(ROOT / "tests/testbed")
USER = "testbed"


@dataclass(frozen=True)
class Login:
    """The user on one login node: a home, and a runtime folder with its own daemon."""

    home: Path
    env: dict[str, str]

    def start(self, *command: str | Path, quiet: bool = False) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if quiet else None,
            cwd=self.home,
            env=self.env,
            user=USER,
            group=pwd.getpwnam(USER).pw_gid,
            extra_groups=[],
        )

    def run(self, *command: str | Path) -> str:
        with self.start(*command) as process:
            output, _ = process.communicate()
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return output.decode()

    def folder(self, name: str) -> Path:
        """Makes a folder of the user's, below the home."""
        self.run("mkdir", "-p", name)
        return self.home / name

    def stop_daemon(self) -> None:
        self.run("proxyctl", "--json", "stop")


class Testbed:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder = folder
        self.cleanup = cleanup
        self.env = dict(line.split("=", 1) for line in (folder / "env").read_text().splitlines())

    def login(self, home: str, node: str = "a", programs: Path | None = None) -> Login:
        """Logins with one `home` share their state. A copy of `programs` comes first on the PATH."""
        path = self.folder / home
        path.mkdir(exist_ok=True)
        shutil.chown(path, USER)
        if programs:
            shutil.copytree(programs, path / "bin", dirs_exist_ok=True)
        private = {
            "HOME": str(path),
            "USER": USER,
            "PATH": f"{path}/bin:{self.folder}/bin:/usr/bin:/bin",
            "RMPROXY_RUNTIME_DIR": f"{self.folder}/work/{home}-{node}",
            "RMPROXY_SITE_PATH": f"{path}/site",
        }
        login = Login(path, self.env | private)
        self.cleanup.callback(login.stop_daemon)
        return login

    def remote_login(self) -> Login:
        """The login that the testbed's sshd gives."""
        login = self.login("home")
        exports = "".join(f"export {name}={login.env[name]}\n" for name in login.env.keys() - self.env.keys())
        (login.home / ".bashrc").write_text(exports + "cd\n")
        return login

    def controller_pid(self) -> int:
        return int((self.folder / "slurm/slurmctld.pid").read_text())


def wait_until(what: str, condition: Callable[[], object], seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.2)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--binary", type=Path, metavar="PATH", help="this proxyctl, instead of a static release build")
    parser.add_argument("--keep", action="store_true", help="keep the testbed's folder, with its logs and records")


def build() -> Path:
    target = subprocess.check_output(["rustc", "--print", "host-tuple"], cwd=ROOT, text=True).strip()
    command = ["cargo", "build", "--release", "--target", target, "--target-dir", "target"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"RUSTFLAGS": "-C target-feature=+crt-static"}, check=True)
    return ROOT / "target" / target / "release/proxyctl"


@contextmanager
def started(options: argparse.Namespace, *parts: str) -> Iterator[Testbed]:
    """`parts` are those of `tests/testbed up`."""
    if os.geteuid() != 0:
        sys.exit("error: starting the testbed needs root")
    binary = options.binary or build()
    if not binary.is_file():
        sys.exit(f"error: --binary: {binary} is not a file")
    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Not TMPDIR: sockets need a short path that every user can reach.
    folder = Path(tempfile.mkdtemp(prefix="rmb-", dir="/tmp"))
    with ExitStack() as cleanup:
        if options.keep:
            cleanup.callback(print, f"Kept {folder}", file=sys.stderr)
        subprocess.run([SCRIPT, "up", folder, *parts], check=True)
        if not options.keep:
            cleanup.callback(shutil.rmtree, folder)
        cleanup.callback(subprocess.check_call, [SCRIPT, "down", folder])
        (folder / "bin").mkdir()
        shutil.copy(binary, folder / "bin/proxyctl")
        yield Testbed(folder, cleanup)

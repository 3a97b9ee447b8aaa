"""From launch to the first breakpoint, beside PyPI's mdb. Both use Open MPI's mpirun and gdb on this machine."""

import socket
import subprocess
import time
from pathlib import Path
from statistics import median

from testbed import ROOT, Login

from .setting import Row, Setting, duration

RANKS = 8
SOURCE = ROOT / "tests/programs/relaxing.c"
# By default, mdb listens on the host's own address.
LOOPBACK = ["-h", "127.0.0.1"]


def read_until(process: subprocess.Popen[bytes], text: str, times: int = 1) -> None:
    assert process.stdout
    seen = b""
    while seen.count(text.encode()) < times:
        if not (more := process.stdout.read(4096)):
            raise RuntimeError(f"{process.args!r} ended before {text!r}: {seen.decode()}")
        seen += more


def ours(login: Login, line: int) -> float:
    """It includes starting the daemon, the job and the agent."""
    began = time.perf_counter()
    with login.start(
        "proxyctl", "--cluster", "here", "debug", "-n", str(RANKS), "--", "./relaxing", quiet=True
    ) as debug:
        assert debug.stdin
        debug.stdin.write(f"break relaxing.c:{line}\ncontinue\n".encode())
        read_until(debug, f"ranks 0-{RANKS - 1}   breakpoint 1 in")
        seconds = time.perf_counter() - began
        debug.communicate()
    login.stop_daemon()
    return seconds


def theirs(login: Login, line: int) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = [*LOOPBACK, "-p", str(probe.getsockname()[1])]
    program = ["-n", str(RANKS), "--mpi-command", "mpirun.openmpi --oversubscribe", "-t", "./relaxing"]
    program += ["--connection-attempts", "60"]
    began = time.perf_counter()
    with login.start("mdb", "launch", *address, *program, quiet=True) as server:
        try:
            read_until(server, "all debug clients connected")
            with login.start("mdb", "attach", *address, quiet=True) as shell:
                assert shell.stdin
                shell.stdin.write(f"command break relaxing.c:{line}\ncommand continue\n".encode())
                read_until(shell, "hit Breakpoint 2, ")
                seconds = time.perf_counter() - began
                shell.communicate(b"command kill\nquit\n")
        finally:
            server.terminate()
    return seconds


def install_mdb(setting: Setting) -> Path:
    venv = setting.bed.folder / "mdb"
    subprocess.run(["/usr/bin/python3", "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", "mdb-debugger==1.0.7"], check=True)
    installed = subprocess.check_output([venv / "bin/pip", "freeze"], text=True).split()
    setting.versions += [line.replace("==", " ") for line in installed if line.startswith("mdb")]
    return venv / "bin"


def first_breakpoint(setting: Setting) -> list[Row]:
    login = setting.bed.login("debugging")
    login.env.update(PATH=f"{login.env['PATH']}:{install_mdb(setting)}", PYTHONUNBUFFERED="1")
    (login.folder(".config/rmproxy/clusters") / "here.yaml").write_text(
        f"scheduler: local\nlocal: {{cores: {RANKS}}}\n"
    )
    (login.home / SOURCE.name).write_text(SOURCE.read_text())
    login.run("mpicc.openmpi", "-g", SOURCE.name, "-o", "relaxing")
    line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if "/* first */" in text)
    rounds = [(ours(login, line), theirs(login, line)) for _ in range(setting.sizes.transfer_rounds)]
    own, peer = (median(seconds) for seconds in zip(*rounds, strict=True))
    title, ratio = f"`debug` of {RANKS} ranks, from launch to the first breakpoint", peer / own
    return [Row(title, duration(own), f"mdb {duration(peer)}", f"{ratio:.1f}x faster", "2x faster", ratio >= 2)]

"""Inside a job, beside doing the same by hand with ssh and srun. Both sides take turns through one ControlMaster."""

import json
import os
import shlex
import socket
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from io import BufferedReader, RawIOBase
from statistics import median, quantiles
from typing import cast

from client import Client
from testbed import ROOT, wait_until

from .probes import SchedulerCalls, cpu_seconds, peak_mebibytes
from .setting import Row, Setting, duration, empty_queue, timed_in_shell
from .streaming import LINE

ROUNDS = 5
KEY_PAUSE = 0.01
ECHO_MARGIN = 0.020
AGENT_MEBIBYTES = 10
AGENT_SHARE = 0.005
RANKS_ON_A_NODE = 4


def proxyctl(setting: Setting, *words: str) -> list[str]:
    return ["proxyctl", "--ssh", shlex.join(setting.ssh), "--host", "testbed", *words]


@contextmanager
def allocation(setting: Setting) -> Iterator[str]:
    """The id of one with two nodes."""
    login = setting.remote
    yield login.run(*proxyctl(setting, "alloc", "-N", "2", "--tasks-per-node", str(RANKS_ON_A_NODE))).strip()
    empty_queue(login)
    login.stop_daemon()


def in_turns(setting: Setting, times: int, ours: list[str], theirs: list[str]) -> tuple[float, float]:
    both: tuple[list[float], list[float]] = ([], [])
    for _ in range(ROUNDS):
        for seconds, command in zip(both, (ours, theirs), strict=True):
            seconds += timed_in_shell(setting.remote, times, *command)
    return median(both[0]), median(both[1])


def compared(measure: str, ours: float, peer: str, theirs: float, target: float) -> Row:
    ratio = ours / theirs
    return Row(
        measure, duration(ours), f"{peer} {duration(theirs)}", f"{ratio:.2f}x", f"at most {target}x", ratio <= target
    )


def on_open_link(setting: Setting, job: str) -> float:
    seconds = []
    with Client(setting.remote, *setting.ssh, "testbed") as client:
        for number in range(setting.sizes.samples):
            began = time.perf_counter()
            client.call("channel.subscribe", channel=f"c{number}", open={"job": job, "program": {"command": ["true"]}})
            assert client.item()["exit_code"] == 0
            seconds.append(time.perf_counter() - began)
            client.call("channel.close", channel=f"c{number}")
    return median(seconds)


def commands(setting: Setting) -> list[Row]:
    login, times = setting.remote, setting.sizes.samples // ROUNDS
    (login.home / "hello.c").write_text((ROOT / "tests/programs/hello_mpi.c").read_text())
    login.run("mpicc.openmpi", "hello.c", "-o", "hello")
    calls = SchedulerCalls(login)
    with allocation(setting) as job:
        srun, exec_true = (
            [*setting.ssh, "testbed", "srun", f"--jobid={job}"],
            proxyctl(setting, "exec", job, "--", "true"),
        )
        began = time.time()
        timed_in_shell(login, times, *exec_true)
        count = calls.between(began, time.time())
        ours, theirs = in_turns(setting, times, exec_true, [*srun, "--overlap", "-N1", "-n1", "true"])
        rows = [
            compared("`exec JOB -- true`, with the agent running", ours, "`ssh srun --overlap`", theirs, 0.5),
            compared(
                "The same on an open link, as in an IDE",
                on_open_link(setting, job),
                "`ssh srun --overlap`",
                theirs,
                0.5,
            ),
            Row(f"Scheduler calls for {times} of them", str(count), target="none", is_met=count == 0),
        ]
        for launcher in "srun", "auto":
            run = proxyctl(setting, "run", "--in", job, "-N", "2", "-n", "4", "--launcher", launcher, "--", "./hello")
            ours, theirs = in_turns(setting, 2, run, [*srun, "--overlap", "--mpi=pmix", "-N2", "-n4", "./hello"])
            rows.append(compared(f"`run --in` of 4 MPI ranks, launcher `{launcher}`", ours, "`ssh srun`", theirs, 1.2))
    login.run("sh", "-c", "rm bin/s*")
    return rows


def slow_echo(keys: int, press: Callable[[], object], wait: Callable[[], object]) -> float:
    """The 99th percentile."""
    delays = []
    for _ in range(keys):
        time.sleep(KEY_PAUSE)
        began = time.perf_counter()
        press()
        wait()
        delays.append(time.perf_counter() - began)
    return quantiles(delays, n=100)[-1]


def our_echo(setting: Setting, job: str, keys: int) -> float:
    """The terminal and the log are on one JSON-RPC connection, as in an IDE."""
    with Client(setting.remote, *setting.ssh, "testbed") as client, ThreadPoolExecutor() as pool:
        echoed, is_over = threading.Semaphore(0), False
        program = {"command": ["cat"], "terminal": {"rows": 24, "columns": 80}}
        client.call("channel.subscribe", channel="keys", open={"program": program})

        def read() -> None:
            replies = BufferedReader(cast(RawIOBase, client.replies), 1 << 20)
            client.send("output.subscribe", job=job, stream="stdout", binary=True)
            while not is_over:
                line = replies.readline()
                if line.startswith(b"bytes "):
                    replies.read(int(line.split()[1]))
                elif b'"type":"data"' in line:
                    echoed.release()
                elif b'"type":"end"' in line:
                    client.send("output.subscribe", job=job, stream="stdout", binary=True)

        reading = pool.submit(read)
        key = b64encode(b"x").decode()
        slow = slow_echo(keys, lambda: client.send("channel.write", channel="keys", base64=key), echoed.acquire)
        is_over = True
        reading.result()
    return slow


def their_echo(setting: Setting, log: str, keys: int) -> float:
    login, ssh = setting.remote, [*setting.ssh, "testbed"]
    stream = f"exec {shlex.join([*ssh, f'while cat {log}; do :; done'])} >/dev/null"
    with login.start("sh", "-c", stream) as streaming, login.start(*setting.ssh, "-qtt", "testbed", "cat") as shell:
        assert shell.stdin and shell.stdout
        keyboard, screen = shell.stdin.fileno(), shell.stdout.fileno()
        os.write(keyboard, b"x")
        os.read(screen, 1)
        slow = slow_echo(keys, lambda: os.write(keyboard, b"x"), lambda: os.read(screen, 1))
        streaming.terminate()
        shell.terminate()
    return slow


def echo(setting: Setting) -> list[Row]:
    login, megabytes, keys = setting.remote, 5 * setting.sizes.log_megabytes, 5 * setting.sizes.samples
    with Client(login) as client:
        spec = {"command": ["sh", "-c", f"yes '{LINE}' | head -c {megabytes * 10**6}"]}
        job = client.call("job.wait", job=client.call("job.submit", spec=spec)["key"])
    login.run("sync", job["stdout"])
    ours, theirs = our_echo(setting, job["key"], keys), their_echo(setting, job["stdout"], keys)
    login.run("rm", job["stdout"])
    login.stop_daemon()
    measure = f"A keystroke's echo while a {megabytes:,} MB log streams, 99th percentile"
    target = f"within {duration(ECHO_MARGIN)}"
    return [Row(measure, duration(ours), f"`ssh -t` {duration(theirs)}", "", target, ours <= theirs + ECHO_MARGIN)]


def download(listener: socket.socket, port: int, megabytes: int) -> float:
    """The seconds in which the bytes of `listener` arrive through `port`."""

    def serve() -> None:
        with listener.accept()[0] as client:
            for _ in range(megabytes):
                client.sendall(megabyte)

    megabyte, buffer, received = os.urandom(10**6), bytearray(1 << 20), 0
    with ThreadPoolExecutor() as pool, socket.create_connection(("127.0.0.1", port)) as server:
        began = time.perf_counter()
        pool.submit(serve)
        while length := server.recv_into(buffer):
            received += length
        assert received == megabytes * 10**6
        return time.perf_counter() - began


def spare_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return int(spare.getsockname()[1])


@contextmanager
def two_hops(setting: Setting, port: int) -> Iterator[int]:
    """A port that leads to `port` the way that one reaches a node's loopback by hand: `ssh -L` through a jump host."""
    here, jump = spare_port(), shlex.join([*setting.ssh, "-W", "%h:%p", "testbed"])
    ssh = ["ssh", "-F", setting.bed.env["TESTBED_SSH_CONFIG"], "-o", f"ProxyCommand={jump}"]
    with setting.remote.start(*ssh, "-L", f"127.0.0.1:{here}:127.0.0.1:{port}", "testbed", "echo; cat") as session:
        assert session.stdout
        session.stdout.readline()
        yield here
        session.terminate()


def speeds(measure: str, ours: float, peer: str, theirs: float, target: float | None = None) -> Row:
    """Both are in MB/s."""
    row = Row(measure, f"{ours:.0f} MB/s", f"{peer} {theirs:.0f} MB/s", f"{ours / theirs:.2f}x")
    return row if target is None else replace(row, target=f"at least {target}x", is_met=ours / theirs >= target)


def step_speed(setting: Setting, job: str) -> float:
    """What a step carries with no part of rmproxy, in MB/s."""
    megabytes, login = setting.sizes.log_megabytes, setting.remote
    (login.home / "random").write_bytes(os.urandom(megabytes * 10**6))
    cat = ["srun", f"--jobid={job}", "--overlap", "-N1", "-n1", "cat", str(login.home / "random")]
    seconds = median(timed_in_shell(login, 3, *setting.ssh, "testbed", *cat))
    (login.home / "random").unlink()
    return megabytes / seconds


def tunnel(setting: Setting) -> list[Row]:
    """By each way in. The testbed's nodes share one loopback, where `ssh -L` ends after one hop, as on `local`."""
    login, megabytes, rows = setting.remote, setting.sizes.log_megabytes, []
    profile = login.folder(".config/rmproxy/clusters") / "tunnel.yaml"
    on_cluster = proxyctl(setting, "--cluster", profile.stem)
    by_ssh = {"enter": ["ssh", "-F", setting.bed.env["TESTBED_SSH_CONFIG"], "{host}", "{line}"]}
    ways: dict[str, dict[str, object]] = {
        "on `local`": {"scheduler": "local"},
        "through a Slurm step": {"scheduler": "slurm"},
        "through `ssh NODE`": {"scheduler": "slurm", "inside": by_ssh},
    }
    with socket.create_server(("127.0.0.1", 0)) as listener, two_hops(setting, listener.getsockname()[1]) as jumped:
        port, by_hand = listener.getsockname()[1], spare_port()
        login.run(*setting.ssh, "-O", "forward", "-L", f"127.0.0.1:{by_hand}:127.0.0.1:{port}", "testbed")
        for way, settings in ways.items():
            profile.write_text(json.dumps(settings))
            job = login.run(*on_cluster, "submit", "--", "sleep", "600").strip()
            with login.start(*on_cluster, "forward", job, f"0:{port}") as forward:
                assert forward.stdout
                here = int(forward.stdout.readline().split(b":")[2].strip(b"/\n"))
                turns = [[download(listener, end, megabytes) for end in (here, by_hand, jumped)] for _ in range(3)]
                forward.terminate()
            ours, one_hop, with_jump = (megabytes / median(seconds) for seconds in zip(*turns, strict=True))
            rows.append(speeds(f"A tunnel {way}", ours, "`ssh -L`", one_hop, 0.5))
            if "inside" in settings:
                rows.append(speeds("The same", ours, "`ssh -J` with `-L`", with_jump))
            elif settings["scheduler"] == "slurm":
                rows.append(speeds("The same", ours, "`ssh srun cat`", step_speed(setting, job)))
            login.run(*on_cluster, "cancel", job)
            empty_queue(login)
            login.stop_daemon()
    profile.unlink()
    return rows


def agent(setting: Setting) -> list[Row]:
    login, window = setting.remote, setting.sizes.window_seconds
    with allocation(setting) as job:
        ranks = str(2 * RANKS_ON_A_NODE)
        run = login.run(*proxyctl(setting, "submit", "--in", job, "-n", ranks, "--", "sleep", "600")).strip()
        wait_until("the run", lambda: "running" in login.run(*proxyctl(setting, "status", run)))
        pid = int(login.run(*proxyctl(setting, "exec", job, "--", "sh", "-c", "echo $PPID")))
        with login.start("sh", "-c", f"exec {shlex.join(proxyctl(setting, 'top', run))} >/dev/null") as top:
            before = cpu_seconds(pid)
            time.sleep(window)
            share, peak = (cpu_seconds(pid) - before) / window, peak_mebibytes(pid)
            assert top.poll() is None
            top.terminate()
    return [
        Row(
            f"The agent's memory while `top` watches its {RANKS_ON_A_NODE} ranks",
            f"{peak:.1f} MiB",
            target=f"at most {AGENT_MEBIBYTES} MiB",
            is_met=peak <= AGENT_MEBIBYTES,
        ),
        Row("Its share of a core", f"{share:.3%}", target=f"at most {AGENT_SHARE:.1%}", is_met=share <= AGENT_SHARE),
    ]

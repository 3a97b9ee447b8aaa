"""Requests over an open SSH link, beside the commands that they replace.

Our times include this client's own JSON and pipes. Both sides take turns, so that they meet the same machine and the
same queue. All jobs are held, so that none competes for the processor.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from client import Client

from .setting import HELD, Row, Setting, duration, empty_queue, timed_in_shell

ROUNDS = 5
BURSTS = 3
SBATCH = ["sbatch", "--hold", "--wrap", "true"]


def timed(client: Client, method: str, **params: object) -> float:
    began = time.perf_counter()
    client.call(method, **params)
    return time.perf_counter() - began


def submit_burst(client: Client, prefix: str, count: int) -> float:
    """Sends keyed submits without waiting, and gives the seconds until the last reply."""

    def send() -> None:
        for number in range(count):
            client.send("job.submit", key=f"{prefix}-{number}", spec=HELD)

    with ThreadPoolExecutor() as pool:
        began = time.perf_counter()
        sender = pool.submit(send)
        ids = {client.reply()["id"] for _ in range(count)}
        seconds = time.perf_counter() - began
        sender.result()
    assert len(ids - {None}) == count, "not every submit gave a job of its own"
    return seconds


def status(setting: Setting) -> list[Row]:
    login, each = setting.remote, setting.sizes.samples // ROUNDS
    ours, theirs, floor = [], [], []
    with Client(login, *setting.ssh, "testbed") as client:
        job = client.call("job.submit", spec=HELD)
        for _ in range(ROUNDS):
            ours += [timed(client, "job.status", job=job["key"]) for _ in range(each * 10)]
            theirs += timed_in_shell(login, each, *setting.ssh, "testbed", "squeue", "--jobs", job["id"])
    with login.start(*setting.ssh, "testbed", "cat") as echo:
        assert echo.stdin and echo.stdout
        for _ in ours:
            began = time.perf_counter()
            echo.stdin.write(b"\n")
            echo.stdout.read(1)
            floor.append(time.perf_counter() - began)
        echo.communicate()
    empty_queue(login)
    login.stop_daemon()
    ratio = median(theirs) / median(ours)
    return [
        Row(
            "One job's status over an open SSH link",
            f"{duration(median(ours))} (the link alone: {duration(median(floor))})",
            f"`ssh squeue` with ControlMaster {duration(median(theirs))}",
            f"{ratio:.1f}x faster",
            "40x faster",
            ratio >= 40,
        )
    ]


def submit(setting: Setting) -> list[Row]:
    login, each, burst = setting.remote, setting.sizes.samples // ROUNDS, setting.sizes.burst
    ours, theirs, our_bursts, their_bursts = [], [], [], []
    with Client(login, *setting.ssh, "testbed") as client:
        client.call("job.submit", spec=HELD)
        for turn in range(ROUNDS):
            ours += [timed(client, "job.submit", key=f"one-{turn}-{number}", spec=HELD) for number in range(each)]
            theirs += timed_in_shell(login, each, *SBATCH)
        for turn in range(BURSTS):
            their_bursts.append(sum(timed_in_shell(login, burst, *SBATCH)))
            our_bursts.append(submit_burst(client, f"burst-{turn}", burst))
    login.stop_daemon()
    empty_queue(login)

    def row(measure: str, peer: str, ours: float, theirs: float, most: float) -> Row:
        ratio = ours / theirs
        return Row(
            measure, duration(ours), f"{peer} {duration(theirs)}", f"{ratio:.2f}x", f"at most {most}x", ratio <= most
        )

    return [
        row("A durable submit over an open SSH link", "local `sbatch`", median(ours), median(theirs), 1.5),
        row(f"A burst of {burst} submits", "an `sbatch` loop", median(our_bursts), median(their_bursts), 1),
    ]

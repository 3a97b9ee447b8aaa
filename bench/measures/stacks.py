"""`stacks` beside `eu-stack`, the time that it holds a rank, and merging at a scale that the testbed lacks."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from testbed import ROOT, wait_until

from .inside import ROUNDS, proxyctl
from .setting import Row, Setting, duration, empty_queue, timed_in_shell

NODES, RANKS = 4, 16
# Turns scatter by a fifth, since the ranks leave the cores to chance.
TURNS = 51
FASTER = 4
LONGEST_HOLD = 0.020
MANY_RANKS = 100_000

# On each node, for its own ranks at once. The testbed's nodes share /proc.
BY_HAND = """#!/bin/sh
for pid in $(pgrep -x hang); do
    grep -qz "^SLURMD_NODENAME=$SLURMD_NODENAME$" /proc/$pid/environ && eu-stack -i -s -p $pid &
done
wait
"""

# It never sleeps, so whatever time it neither runs nor waits for a core, it is held. A virtual machine's host takes such
# time too, but only a hold makes the process give up its core.
STOPWATCH = """
import os, resource, time
def look():
    with open("/proc/self/schedstat") as file:
        return int(file.read().split()[1]) + time.thread_time_ns()
def stops():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
open("ready" + os.environ["SLURM_PROCID"], "w").close()
longest, earlier, before, then = 0, stops(), look(), time.monotonic_ns()
while not os.path.exists("enough"):
    count, middle, now, after = stops(), look(), time.monotonic_ns(), look()
    if stops() > earlier:
        longest = max(longest, now - then - (after - before))
    earlier, before, then = count, middle, now
print(longest / 1e9)
"""


@contextmanager
def hanging(setting: Setting) -> Iterator[str]:
    login = setting.remote
    (login.home / "hang.c").write_text((ROOT / "tests/programs/hanging_mpi.c").read_text())
    login.run("mpicc.openmpi", "-g", "hang.c", "-o", "hang")
    job = login.run(*proxyctl(setting, "submit", "-N", str(NODES), "-n", str(RANKS), "--", "./hang")).strip()

    def hangs() -> bool:
        with login.start(*proxyctl(setting, "stacks", job), quiet=True) as stacks:
            shown = stacks.communicate()[0].decode()
        return f"ranks 0,2-{RANKS - 1}   MPI_Barrier" in shown and "MPI_Recv" in shown

    try:
        wait_until("the ranks to hang", hangs)
        yield job
    finally:
        empty_queue(login)


def speed(setting: Setting) -> Row:
    login, ours, theirs = setting.remote, [], []
    (login.home / "by-hand").write_text(BY_HAND)
    with hanging(setting) as job:
        step = ["srun", f"--jobid={job}", "--overlap", f"-N{NODES}", f"-n{NODES}", "--mpi=none", "sh", "by-hand"]
        assert login.run(*setting.ssh, "testbed", *step).count("MPI_Barrier") >= RANKS - 1
        for _ in range(TURNS):
            # The agents end with their daemon. The new one has read the job by the time that it is asked.
            login.stop_daemon()
            login.run(*proxyctl(setting, "status", job))
            ours += timed_in_shell(login, 1, *proxyctl(setting, "--json", "stacks", job))
            theirs += timed_in_shell(login, 1, *setting.ssh, "testbed", *step)
    ratio = median(theirs) / median(ours)
    measure = f"Stacks of {RANKS} ranks on {NODES} nodes, agent not yet started"
    peer, target = f"`eu-stack` {duration(median(theirs))}", f"{FASTER}x faster"
    return Row(measure, duration(median(ours)), peer, f"{ratio:.1f}x faster", target, ratio >= FASTER)


def hold(setting: Setting) -> Row:
    login, looks = setting.remote, setting.sizes.samples // ROUNDS
    (login.home / "stopwatch.py").write_text(STOPWATCH)
    submit = proxyctl(setting, "submit", "-N2", "-n2", "--launcher", "srun", "--", "python3", "stopwatch.py")
    job = login.run(*submit).strip()
    wait_until("the ranks", lambda: len(list(login.home.glob("ready?"))) == 2)
    timed_in_shell(login, looks, *proxyctl(setting, "--json", "stacks", job))
    (login.home / "enough").touch()
    login.run(*proxyctl(setting, "wait", job))
    longest = max(map(float, login.run(*proxyctl(setting, "logs", job)).split()))
    login.stop_daemon()
    assert longest > 0, "the ranks have noticed no hold"
    measure = f"The longest that a Python rank is held, in {looks} runs of `stacks`"
    return Row(measure, duration(longest), target=f"under {duration(LONGEST_HOLD)}", is_met=longest < LONGEST_HOLD)


def measure(setting: Setting) -> list[Row]:
    return [speed(setting), hold(setting)]


def merged(ranks: int, stacks: int) -> tuple[float, int]:
    """The seconds that merging takes, and the bytes of its result."""
    command = [str(ROOT / "target/debug/examples/merge_ranks"), str(ranks), str(stacks)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(3)]
    assert runs[0]["groups"] == stacks
    return median(run["seconds"] for run in runs), runs[0]["bytes"]


def merging(_: Setting) -> list[Row]:
    # With both packages, the dependencies have the features that the tests have built them with.
    build = ["cargo", "build", "-q", "-p", "rmproxy-protocol", "-p", "proxyctl", "--example", "merge_ranks"]
    subprocess.run([*build, "--target-dir", "target"], cwd=ROOT, check=True)
    few = MANY_RANKS // 10
    (seconds, size), (few_seconds, few_size) = merged(MANY_RANKS, 10), merged(few, 10)
    time_ratio, size_ratio = seconds / few_seconds, size / few_size
    return [
        Row(
            f"Merging {MANY_RANKS:,} simulated ranks, in a build without optimisation",
            duration(seconds),
            f"{few:,} ranks {duration(few_seconds)}",
            f"{time_ratio:.1f}x",
            "linear: at most 12x",
            time_ratio <= 12,
        ),
        Row(
            "Their message, with 10 distinct stacks",
            f"{size:,} bytes",
            f"{few:,} ranks {few_size:,} bytes",
            f"{size_ratio:.2f}x",
            "at most 1.1x",
            size_ratio <= 1.1,
        ),
    ]

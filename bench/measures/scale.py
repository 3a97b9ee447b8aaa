"""Many active jobs on a replayed scheduler, in one home with few finished jobs and one with many, which take turns.

Start-up runs from `proxyctl connect` with no daemon until the status of an active job, with a warm page cache. A tick
is the daemon's processor time for each poll while a client subscribes to all events. Memory is the peak resident size
after those polls, so it includes the snapshot. All finished jobs are of one day, which is the worst case.
"""

import time
from statistics import median
from typing import NamedTuple

from client import Client

from .probes import cpu_seconds, peak_mebibytes
from .replay import ACTIVE, Replay
from .setting import Row, Setting, duration

FEW_FINISHED = 1_000
STARTS = 11
WATCHES = 3
POLLS = 3
# Two timings of the same work can differ by this much.
NOISE = 1.2


class Cost(NamedTuple):
    start: float
    tick: float
    mebibytes: float


def start_up(replay: Replay) -> float:
    began = time.perf_counter()
    with Client(replay.login) as client:
        client.call("job.status", job=ACTIVE)
        seconds = time.perf_counter() - began
    replay.login.stop_daemon()
    return seconds


def watch(replay: Replay) -> tuple[list[float], float]:
    """The processor time of some ticks, and the peak memory after them."""
    ticks = []
    with Client(replay.login) as client:
        daemon = client.daemon_pid()
        client.call("events.subscribe")
        assert len(client.item()["jobs"]) >= replay.counts[ACTIVE]
        for _ in range(1 + POLLS):
            used, polls = cpu_seconds(daemon), replay.polls()
            replay.poll(client)
            ticks.append((cpu_seconds(daemon) - used) / max(1, replay.polls() - polls))
        mebibytes = peak_mebibytes(daemon)
        replay.check(client)
    replay.login.stop_daemon()
    return ticks[1:], mebibytes


def costs(replays: list[Replay]) -> list[Cost]:
    starts = [[start_up(replay) for replay in replays] for _ in range(STARTS)]
    watches = [[watch(replay) for replay in replays] for _ in range(WATCHES)]
    return [
        Cost(
            median(turn[side] for turn in starts),
            median(tick for turn in watches for tick in turn[side][0]),
            max(turn[side][1] for turn in watches),
        )
        for side in range(len(replays))
    ]


def measure(setting: Setting) -> list[Row]:
    sizes = setting.sizes
    replays = [Replay(setting.bed, "few"), Replay(setting.bed, "many")]
    for replay, finished in zip(replays, (FEW_FINISHED, sizes.finished), strict=True):
        replay.grow(sizes.active, finished)
    few, many = costs(replays)
    baseline = f"with {FEW_FINISHED:,} finished:"

    def row(measure: str, ours: float, theirs: float) -> Row:
        ratio, target = ours / theirs, f"no more, within {NOISE - 1:.0%}"
        return Row(measure, duration(ours), f"{baseline} {duration(theirs)}", f"{ratio:.2f}x", target, ratio <= NOISE)

    return [
        Row(
            f"Memory with {sizes.active:,} active and {sizes.finished:,} finished jobs (replayed)",
            f"{many.mebibytes:.1f} MiB",
            f"{baseline} {few.mebibytes:.1f} MiB",
            target="at most 64 MiB",
            is_met=many.mebibytes <= 64,
        ),
        row("Start-up with them", many.start, few.start),
        row("Processor time of a tick with a poll", many.tick, few.tick),
    ]

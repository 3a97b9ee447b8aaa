"""Many active jobs, first with few finished ones and then with many, on a replayed scheduler.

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
STARTS = 5
POLLS = 3
# Two timings of the same work can differ by this much.
NOISE = 1.2


class Cost(NamedTuple):
    start: float
    tick: float
    mebibytes: float


def cost(replay: Replay) -> Cost:
    starts, ticks = [], []
    for _ in range(STARTS):
        began = time.perf_counter()
        with Client(replay.login) as client:
            client.call("job.status", job=ACTIVE)
            starts.append(time.perf_counter() - began)
        replay.login.stop_daemon()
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
    return Cost(median(starts), median(ticks[1:]), mebibytes)


def measure(setting: Setting) -> list[Row]:
    sizes, replay = setting.sizes, Replay(setting.bed, "scale")
    replay.grow(sizes.active, FEW_FINISHED)
    few = cost(replay)
    replay.grow(sizes.active, sizes.finished)
    many = cost(replay)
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

"""Whether costs grow with the size of a job: the largest arrays, the most waits and a huge script, on `local`.

An element's cost is the processor time of a few hundred of them, after which the array is cancelled. Memory is the
peak resident size, of a fresh daemon for each row.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from client import Client, Json
from testbed import Login

from .probes import cpu_seconds, peak_mebibytes
from .setting import Row, Setting, duration

SMALL = 1_000
WARM_UP = 50
# Two timings of the same work can differ by this much.
NOISE = 1.5
MOST_MEBIBYTES = 100
LINES = {
    "CRLF": "\r\n",
    "a no-break space in each directive": "#SBATCH --time\u00a010\n",
    "an unknown option in each directive": "#SBATCH --timme=10\n",
}


class ElementCost(NamedTuple):
    script: float
    daemon: float
    queue: float
    client: float


def table(rows: int) -> Json:
    text = "case,dt\n" + "".join(f"case{row},0.{row}\n" for row in range(rows))
    return {"command": ["true", "{case}"], "parameters_text": text}


def plain(elements: int) -> Json:
    return {"command": ["true"], "array": f"1-{elements}"}


@contextmanager
def submitted(login: Login, spec: Json) -> Iterator[tuple[Client, str]]:
    """A job on a fresh daemon. It is cancelled afterwards."""
    with Client(login) as client:
        key = client.call("job.submit", cluster="local", spec=spec)["key"]
        try:
            yield client, key
        finally:
            with Client(login) as other:
                other.call("job.cancel", job=key)
                other.call("job.wait", job=key)
    login.stop_daemon()
    # Or the next daemon would read them, and load the job.
    for report in (login.home / ".local/state/rmproxy/inbox").iterdir():
        report.unlink()


def queue_pid(login: Login) -> int:
    own = f"RMPROXY_RUNTIME_DIR={login.env['RMPROXY_RUNTIME_DIR']}".encode()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_queue = b"local-queue" in (process / "cmdline").read_bytes().split(b"\0")
            if is_queue and own in (process / "environ").read_bytes().split(b"\0"):
                return int(process.name)
    raise LookupError("no local queue runs")


def children_seconds(pid: int) -> float:
    """The processor time of the children that have ended, with theirs."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def element_cost(login: Login, spec: Json, sample: int) -> ElementCost:
    """While `proxyctl wait` follows the array."""
    with submitted(login, spec) as (client, key), login.start("proxyctl", "wait", key, quiet=True) as waiting:
        daemon, queue = client.daemon_pid(), queue_pid(login)

        def used_until(index: int) -> list[float]:
            client.call("job.wait", job=f"{key}[{index}]")
            ended = client.call("job.status", job=key)["array"]["counts"]["completed"]
            return [ended, children_seconds(queue), *map(cpu_seconds, (daemon, queue, waiting.pid))]

        before, after = used_until(WARM_UP), used_until(WARM_UP + sample)
        waiting.terminate()
    elements, *seconds = (end - start for start, end in zip(before, after, strict=True))
    return ElementCost(*(spent / elements for spent in seconds))


def elements(login: Login, large: int, sample: int) -> Iterator[Row]:
    for kind, spec in (("a table", table), ("a plain array", plain)):
        few, many = (element_cost(login, spec(size), sample) for size in (SMALL, large))
        places = ("its script", "the daemon", "the local queue", "`proxyctl wait`")
        for place, ours, theirs in zip(places, many, few, strict=True):
            yield Row(
                f"Processor time for an element of {kind} of {large:,}, in {place}",
                duration(ours),
                f"of {SMALL:,}: {duration(theirs)}",
                f"{ours / theirs:.2f}x",
                f"no more, within {NOISE - 1:.0%}",
                ours / theirs <= NOISE,
            )


def memory(measure: str, mebibytes: float, remark: str, most: int = MOST_MEBIBYTES) -> Row:
    return Row(measure, f"{mebibytes:.0f} MiB", remark, target=f"at most {most} MiB", is_met=mebibytes <= most)


def command(login: Login, measure: str, *arguments: str, most: int = MOST_MEBIBYTES) -> Row:
    """The larger of the peaks of a command and of its daemon."""
    with Client(login) as client:
        daemon = client.daemon_pid()
        used = cpu_seconds(daemon)
        with login.start("proxyctl", *arguments, quiet=True) as process:
            assert process.stdout
            printed = 0
            while chunk := process.stdout.read(1 << 16):
                printed += len(chunk)
            usage = os.wait4(process.pid, 0)[2]
        seconds = cpu_seconds(daemon) - used + usage.ru_utime + usage.ru_stime
        ours, theirs = usage.ru_maxrss / 1024, peak_mebibytes(daemon)
    remark = f"`proxyctl` {ours:.0f} MiB, daemon {theirs:.0f} MiB, {duration(seconds)}, {printed:,} bytes printed"
    return memory(measure, max(ours, theirs), remark, most)


def status(login: Login, large: int) -> Iterator[Row]:
    with submitted(login, plain(large) | {"hold": True}) as (_, key):
        yield command(login, f"`status` of an array of {large:,}", "status", key)
        yield command(login, "The same with `--json`, which lists them", "--json", "status", key, most=200)


def waits(login: Login, large: int, count: int) -> Iterator[Row]:
    """All are answered at once, by a cancel."""
    held = {"hold": True}
    for what, spec, name in (
        ("one job", {"command": ["true"]} | held, "{key}"),
        (f"an array of {large:,}", plain(large) | held, "{key}"),
        ("as many of its elements", plain(large) | held, "{key}[{index}]"),
    ):
        with submitted(login, spec) as (client, key):
            daemon = client.daemon_pid()
            used = cpu_seconds(daemon)
            for index in range(1, count + 1):
                client.send("job.wait", job=name.format(key=key, index=index))
            # Requests start in the order of their lines.
            client.daemon_pid()
            login.run("proxyctl", "--json", "cancel", key)
            assert all(client.reply()["state"] == "cancelled" for _ in range(count))
            remark = f"{duration(cpu_seconds(daemon) - used)} of processor time, with the cancel"
            yield memory(f"The daemon with {count:,} `job.wait` for {what}", peak_mebibytes(daemon), remark)


def scripts(login: Login, size: int) -> Iterator[Row]:
    for cause, line in LINES.items():
        (login.home / "job.sh").write_bytes(("#!/bin/sh\n" + line * (size // len(line.encode()))).encode())
        measure = f"`submit --dry-run` of a script of {size / 1e6:g} MB with {cause}"
        yield command(login, measure, "--cluster", "local", "submit", "--dry-run", "job.sh")
        login.stop_daemon()


def measure(setting: Setting) -> list[Row]:
    login, large = setting.bed.login("growth"), setting.sizes.finished
    return [
        *elements(login, large, setting.sizes.burst),
        *status(login, large),
        *waits(login, large, large // 10),
        *scripts(login, large * 30),
    ]

"""From a job's end until the client knows.

Each tool runs the same programs, which sleep and then write the time. Each job has its own home and client, and for
us its own daemon. The peers' jobs run together, after ours. Wrappers note the scheduler's commands.
"""

import shlex
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from typing import NamedTuple

from client import Client
from testbed import Login

from .probes import SchedulerCalls
from .setting import Row, Setting, duration

# Runs a program as a job, and gives the time at which it knew that the job had ended.
Tool = Callable[[Login, list[str]], float]


class Sample(NamedTuple):
    delay: float
    calls: int


def with_rmproxy(login: Login, program: list[str]) -> float:
    with Client(login) as client:
        job = client.call("job.wait", job=client.call("job.submit", spec={"command": program})["key"])
        known = time.time()
    assert job["state"] == "completed", job
    return known


def with_sbatch(login: Login, program: list[str]) -> float:
    login.run("sbatch", "--wait", "--wrap", shlex.join(program))
    return time.time()


def measure(setting: Setting) -> list[Row]:
    venv = setting.peers

    def with_library(name: str, login: Login, program: list[str]) -> float:
        return float(login.run(venv / "bin/python", venv / f"peers/with_{name}.py", *program))

    def sample(tool: Tool, login: Login, seconds: float) -> Sample:
        calls, stamp = SchedulerCalls(login), login.home / "ended"
        known = tool(login, ["/bin/bash", "-c", f"sleep {seconds}; date +%s.%N >{stamp}"])
        ended = float(stamp.read_text())
        login.stop_daemon()
        return Sample(known - ended, calls.between(ended, known))

    def together(tools: dict[str, Tool]) -> dict[str, list[Sample]]:
        lengths = setting.sizes.job_seconds
        with ThreadPoolExecutor(len(tools) * len(lengths)) as pool:
            runs = {}
            for name, tool in tools.items():
                logins = [setting.bed.login(f"{''.join(filter(str.isalpha, name))}-{length}") for length in lengths]
                runs[name] = pool.map(partial(sample, tool), logins, lengths)
            return {name: list(samples) for name, samples in runs.items()}

    ours = together({"rmproxy": with_rmproxy})["rmproxy"]
    libraries: dict[str, Tool] = {"submitit": partial(with_library, "submitit"), "PSI/J": partial(with_library, "psij")}
    peers = together(libraries | {"`sbatch --wait`": with_sbatch})
    delay, calls = median(one.delay for one in ours), sum(one.calls for one in ours)
    delays = {name: median(one.delay for one in samples) for name, samples in peers.items()}
    ratio = min(delays.values()) / delay
    return [
        Row(
            "From a command job's end until the client knows",
            duration(delay),
            ", ".join(f"{name} {duration(seconds)}" for name, seconds in delays.items()),
            f"{ratio:.1f}x sooner",
            "5x sooner than the best",
            ratio >= 5,
        ),
        Row(
            f"Scheduler calls in that time, for {len(ours)} jobs",
            str(calls),
            ", ".join(f"{name} {sum(one.calls for one in peers[name])}" for name in libraries),
            target="none",
            is_met=calls == 0,
        ),
    ]

"""Two login nodes that share a home, and the faults that strike them."""

import os
import random
import signal
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from client import Client, Disconnected
from testbed import Testbed

from .plan import Mishap, deck

PROFILE = """\
scheduler: slurm
default: true
command_timeout: 5s
poll: {interval: 3s, min_interval: 500ms, grace: 15s}
"""
FIRED = {mishap.name: mishap.value for mishap in Mishap} | {"FAIL": "squeue failed"}


class Faults:
    def __init__(self, bed: Testbed) -> None:
        self.controller = bed.controller_pid()
        self.nodes = [bed.login("chaos", node, Path(__file__).parent / "wrappers") for node in "ab"]
        self.home = self.nodes[0].home
        for name in "armed/sbatch", "armed/squeue", "fired", "runs":
            self.nodes[0].folder(name)
        (self.nodes[0].folder(".config/rmproxy/clusters") / "chaos.yaml").write_text(PROFILE)
        self.struck: list[str] = []

    def injected(self) -> Counter[str]:
        """The faults that took place. One that was only armed does not count."""
        return Counter(self.struck + [FIRED[fault.stem] for fault in (self.home / "fired").iterdir()])

    def arm(self, program: str, fault: str) -> None:
        (self.home / "armed" / program / f"{fault}.{uuid.uuid4()}").touch()

    def kill(self, daemon: int, kind: str) -> None:
        with suppress(ProcessLookupError):
            os.kill(daemon, signal.SIGKILL)
            self.struck.append(kind)

    @contextmanager
    def striking(self, chance: random.Random) -> Iterator[None]:
        """Injects the faults that belong to no submit, until the block ends."""
        over = threading.Event()

        def kill_daemon() -> None:
            with suppress(Disconnected), Client(chance.choice(self.nodes)) as client:
                self.kill(client.daemon_pid(), "daemon killed at a random time")

        def fail_squeue() -> None:
            self.arm("squeue", "FAIL")

        def freeze_controller() -> None:
            os.kill(self.controller, signal.SIGSTOP)
            try:
                self.struck.append("controller frozen")
                over.wait(chance.uniform(0.5, 3))
            finally:
                os.kill(self.controller, signal.SIGCONT)

        def strike() -> None:
            faults = deck([kill_daemon, fail_squeue, freeze_controller], chance)
            while not over.wait(chance.uniform(0.5, 2)):
                next(faults)()

        with ThreadPoolExecutor() as pool:
            striker = pool.submit(strike)
            try:
                yield
            finally:
                over.set()
            striker.result()

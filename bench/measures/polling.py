"""Scheduler calls in a window that starts with a submit, on real Slurm.

The jobs are held, and every client subscribes to all events. Wrappers note the scheduler's commands.
"""

import time
from contextlib import ExitStack

from client import Client

from .probes import SchedulerCalls, reading
from .requests import submit_burst
from .setting import HELD, Row, Setting

# For a poll that was due as the last client left.
SETTLE_SECONDS = 1


def measure(setting: Setting) -> list[Row]:
    sizes, login = setting.sizes, setting.bed.login("polling")
    calls = SchedulerCalls(login)

    def window() -> int:
        began = time.time()
        time.sleep(sizes.window_seconds)
        return calls.between(began, time.time())

    def watched(count: int) -> int:
        with ExitStack() as stack:
            clients = [stack.enter_context(Client(login)) for _ in range(count)]
            for client in clients:
                client.daemon_pid()
            clients[0].call("job.submit", spec=HELD)
            for client in clients:
                client.send("events.subscribe")
            for client in clients:
                client.reply()
            with reading(*clients):
                return window()

    one = watched(1)
    with Client(login) as client:
        submit_burst(client, "many", sizes.jobs - 2)
    many = watched(sizes.clients)
    time.sleep(SETTLE_SECONDS)
    unwatched = window()
    login.stop_daemon()
    title = f"Scheduler calls in {sizes.window_seconds} s for {sizes.jobs:,} jobs"
    return [
        Row(
            f"{title} and {sizes.clients} clients",
            str(many),
            f"one job and one client: {one}",
            "",
            "no more",
            0 < many <= one,
        ),
        Row(f"{title} and no client", str(unwatched), target="none", is_met=unwatched == 0),
    ]

"""The daemon's system calls on files in the home folder, which is the one that would be on Lustre.

strace follows its threads but not the commands that it runs. Waiting jobs are replayed, with a client that subscribes
to all events; the running job is real. A tick is how often the daemon looks for reports from jobs.
"""

import re
import signal
import subprocess
import time
from collections import Counter

from client import Client
from testbed import Login

from .footprint import following_a_job
from .probes import reading
from .replay import Replay
from .setting import Row, Setting

# BUSY_TICK in server/src/limits.rs.
TICK_SECONDS = 0.5
# A folder that has just changed is listed again for two seconds.
SETTLE_SECONDS = 3
# Whole periods of the slower tick.
LONGEST_SECONDS = 10


def count(setting: Setting, login: Login, daemon: int, situation: str) -> Row:
    log, seconds = login.home / "strace", min(setting.sizes.window_seconds, LONGEST_SECONDS)
    time.sleep(SETTLE_SECONDS)
    options = ["--follow-forks", "--detach-on=execve", "--decode-fds=path", "--string-limit=0", "--trace=%file,%desc"]
    with subprocess.Popen(
        ["strace", *options, f"--output={log}", f"--attach={daemon}"], stderr=subprocess.PIPE
    ) as strace:
        assert strace.stderr
        if b"attached" not in (said := strace.stderr.readline()):
            raise RuntimeError(said.decode())
        time.sleep(seconds)
        strace.send_signal(signal.SIGINT)
        strace.communicate()
    calls = Counter(re.findall(rf"^\d+ +(\w+)\(.*{re.escape(str(login.home))}[/>\"]", log.read_text(), re.MULTILINE))
    ticks = seconds / TICK_SECONDS
    kinds = ", ".join(f"{name} {number / ticks:.1f}" for name, number in calls.most_common(4))
    return Row(f"File-system calls per tick of {TICK_SECONDS} s, {situation}", f"{calls.total() / ticks:.1f} ({kinds})")


def measure(setting: Setting) -> list[Row]:
    replay, rows = Replay(setting.bed, "waiting"), []
    for jobs in 1, setting.sizes.jobs:
        replay.grow(active=jobs, finished=1)
        with Client(replay.login) as client:
            daemon = client.daemon_pid()
            replay.poll(client)
            replay.check(client)
            client.call("events.subscribe")
            with reading(client):
                rows.append(count(setting, replay.login, daemon, f"with {jobs:,} waiting"))
        replay.login.stop_daemon()
    login = setting.bed.login("following")
    with following_a_job(login) as daemon:
        return [*rows, count(setting, login, daemon, "following one running job")]

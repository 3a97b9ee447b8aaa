"""A finished job's log of text lines, from the page cache over SSH to /dev/null.

`proxyctl --host logs` and `ssh cat` take turns through one ControlMaster, each timed from its start to its exit.
Memory is constant if the daemon's peak grows little from a log of a tenth of the size to the whole one.
"""

import shlex
from statistics import median

from client import Client

from .probes import peak_mebibytes
from .setting import Row, Setting, timed_in_shell

ROUNDS = 5
GROWTH_MEBIBYTES = 2
LINE = "step 004711: residual 3.141593e-07, energy -1.234567e+03, dt 2.5e-04, 128 ranks"


def measure(setting: Setting) -> list[Row]:
    login, megabytes = setting.remote, setting.sizes.log_megabytes
    logs = ["proxyctl", "--ssh", shlex.join(setting.ssh), "--host", "testbed", "logs"]
    ours, theirs, peaks = [], [], []
    with Client(login) as client:
        for size in megabytes * 10**5, megabytes * 10**6:
            spec = {"command": ["sh", "-c", f"yes '{LINE}' | head -c {size}"]}
            job = client.call("job.wait", job=client.call("job.submit", spec=spec)["key"])
            assert login.run("stat", "--format=%s", job["stdout"]).strip() == str(size), job
            login.run("sh", "-c", f"{shlex.join([*logs, job['key']])} | cmp - {job['stdout']}")
            peaks.append(peak_mebibytes(client.daemon_pid()))
        for _ in range(ROUNDS):
            ours += timed_in_shell(login, 1, *logs, job["key"])
            theirs += timed_in_shell(login, 1, *setting.ssh, "testbed", "cat", job["stdout"])
    login.stop_daemon()
    ratio = median(theirs) / median(ours)
    return [
        Row(
            f"Streaming a {megabytes} MB log",
            f"{megabytes / median(ours):.0f} MB/s",
            f"`ssh cat` {megabytes / median(theirs):.0f} MB/s",
            f"{ratio:.2f}x",
            "at least 0.8x",
            ratio >= 0.8,
        ),
        Row(
            "The daemon's peak memory after it",
            f"{peaks[1]:.1f} MiB",
            f"after a tenth of it: {peaks[0]:.1f} MiB",
            target=f"constant, within {GROWTH_MEBIBYTES} MiB",
            is_met=peaks[1] - peaks[0] <= GROWTH_MEBIBYTES,
        ),
    ]

"""One changed file among many, in a tree of 2 KB files with a hundred to a folder and an ordinary .gitignore.

`proxyctl sync` and `rsync -a --delete`, with the same files left out, take turns through one ControlMaster, each into a
remote folder of its own and each timed from its start to its exit. Who goes first alternates. The daemon is running.
"""

import shlex
import shutil
import subprocess
import sys
import time
from statistics import median

from testbed import USER

from .setting import Row, Setting, duration, timed_in_shell

ROUNDS = 21
IGNORED = ["*.o", "*.mod", "build/", "__pycache__/"]
# Longer than the 2 s within which a sync takes a file's time for no proof, and hashes it.
REST_SECONDS = 3


def measure(setting: Setting) -> list[Row]:
    if not shutil.which("rsync"):
        sys.exit("error: the measure `sync` needs rsync, which `tests/testbed install` installs")
    login, count = setting.remote, setting.sizes.project_files
    setting.versions.append(" ".join(login.run("rsync", "--version").split()[:3:2]))
    project = login.folder("laptop")
    files = [project / f"src/part{number // 100}/file{number}.c" for number in range(count)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"/* {file.name} */\n".ljust(2_000))
    (project / ".rmproxy.yaml").write_text("host: testbed\nremote: by-proxyctl\n")
    (project / ".gitignore").write_text("\n".join(IGNORED))
    subprocess.run(["chown", "-R", USER, project], check=True)
    time.sleep(REST_SECONDS)

    ssh, inside = shlex.join(setting.ssh), ["env", "-C", str(project)]
    rsync = ["rsync", "-a", "--delete", "--filter=:- .gitignore", "--exclude=.rmproxy*"]
    commands = [[*inside, "proxyctl", "--ssh", ssh, "sync"], [*inside, *rsync, "-e", ssh, "./", "testbed:by-rsync"]]
    first = [timed_in_shell(login, 1, *command)[0] for command in commands]
    times: list[list[float]] = [[], []]
    for turn in range(ROUNDS):
        changed = files[turn * 487 % count]
        changed.write_text(f"{changed.read_text()}int edit{turn};\n")
        for side in turn % 2, 1 - turn % 2:
            times[side] += timed_in_shell(login, 1, *commands[side])
        for copy in "by-proxyctl", "by-rsync":
            login.run("cmp", changed, login.home / copy / changed.relative_to(project))
    login.run("diff", "-r", "by-proxyctl", "by-rsync")
    login.stop_daemon()
    ours, theirs = map(median, times)
    return [
        Row(
            f"Syncing one changed file among {count:,}",
            duration(ours),
            f"`rsync` {duration(theirs)}",
            f"{ours / theirs:.2f}x the time",
            "no slower",
            ours <= theirs,
        ),
        Row(
            "The first sync of them all, once",
            duration(first[0]),
            f"`rsync` {duration(first[1])}",
            f"{first[0] / first[1]:.2f}x the time",
        ),
    ]

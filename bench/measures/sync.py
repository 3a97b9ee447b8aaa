"""One changed file among many, in a tree of 2 KB files with a hundred to a folder and an ordinary .gitignore.

`proxyctl sync` and `rsync -a --delete`, with the same files left out, take turns through one ControlMaster, each into a
remote folder of its own and each timed from its start to its exit. Who goes first alternates. The daemon is running.
"""

import shlex
import subprocess
import time
from statistics import median

from testbed import USER

from .setting import REST_SECONDS, Row, Setting, duration, timed_in_shell

ROUNDS = 21
IGNORED = ["*.o", "*.mod", "build/", "__pycache__/"]


def measure(setting: Setting) -> list[Row]:
    login, count = setting.remote, setting.sizes.project_files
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
    rsync = [setting.rsync, "-a", "--delete", "--filter=:- .gitignore", "--exclude=.rmproxy*"]
    commands = [[*inside, "proxyctl", "--ssh", ssh, "sync"], [*inside, *rsync, "-e", ssh, "./", "testbed:by-rsync"]]
    for command in commands:
        login.run(*command)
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
    ]

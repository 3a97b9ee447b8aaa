"""What `runs: frozen` adds to a submit with one changed file, in a project of many small files and a large input.

The project has 2 KB files, a hundred to a folder, and on the cluster 1 GB under `share`. A frozen and a shared copy of it
take turns to `submit --hold` through one ControlMaster. The first submit, which fills the store, is not counted.
"""

import shlex
import subprocess
import time
from statistics import median

from testbed import USER

from .setting import REST_SECONDS, Row, Setting, duration, empty_queue, timed_in_shell

ROUNDS = 7


def measure(setting: Setting) -> list[Row]:
    login, count = setting.remote, setting.sizes.project_files
    megabytes, ssh = count // 10, shlex.join(setting.ssh)
    projects = {runs: login.folder(f"laptop-{runs}") for runs in ("frozen", "shared")}
    for runs, project in projects.items():
        for number in range(count):
            file = project / f"src/part{number // 100}/file{number}.c"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"/* {file.name} */\n".ljust(2_000))
        (project / ".rmproxy.yaml").write_text(f"host: testbed\nremote: {runs}\nruns: {runs}\nshare: [data/]\n")
        subprocess.run(["chown", "-R", USER, project], check=True)
        login.run("sh", "-c", f"mkdir -p {runs}/data && fallocate -l {megabytes}MB {runs}/data/mesh")
    time.sleep(REST_SECONDS)

    def submit(runs: str) -> float:
        command = ["env", "-C", str(projects[runs]), "proxyctl", "--ssh", ssh, "submit", "--hold", "--", "true"]
        return timed_in_shell(login, 1, *command)[0]

    def kilobytes() -> int:
        return int(login.run("du", "-sk", "frozen.runs").split()[0])

    for runs in projects:
        submit(runs)
    before = kilobytes()
    times: dict[str, list[float]] = {runs: [] for runs in projects}
    for turn in range(ROUNDS):
        for runs in sorted(projects, reverse=turn % 2 == 1):
            (projects[runs] / "src/part0/file0.c").write_text(f"int edit{turn};\n")
            times[runs].append(submit(runs))
    versions = login.run("sh", "-c", "grep -h edit frozen.runs/*/src/part0/file0.c | sort").split("\n")
    if [line for line in versions if line] != [f"int edit{turn};" for turn in range(ROUNDS)]:
        raise RuntimeError(f"the runs do not each have their own edit: {versions}")
    space = (kilobytes() - before) / ROUNDS / 1_000
    empty_queue(login)
    login.stop_daemon()
    frozen, shared = median(times["frozen"]), median(times["shared"])
    return [
        Row(
            f"A frozen submit of {count:,} files and {megabytes:,} MB of shared input, with one change",
            duration(frozen),
            f"in a shared folder {duration(shared)}",
            f"{frozen - shared:+.2f} s",
            "under 1 s more",
            frozen - shared < 1,
        ),
        Row("The space that each such run takes", f"{space:.1f} MB"),
    ]

"""bsub."""

import os
import re
import shlex
import sys
from collections import Counter
from typing import NoReturn

from batch_core import hosts
from batch_core.cluster import Cluster, Jobs, next_id
from batch_core.job import Condition, Dependency, Job, Task

from .client import HOST, PRODUCT, QUEUES, RESOURCES, Options, connect, fail, indices, parse

FLAGS = "-H -V -r -rn -ti -x"
WITH_VALUE = "-J -Jd -M -P -R -U -W -cwd -e -env -eo -gpu -i -n -o -oo -q -w"
FORMS = {
    "-n": r"[1-9]\d*",
    "-M": r"\d+([KMGT]B)?",
    "-W": r"(\d+:)?\d+",
    "-R": r"(\s*(select|same|span|rusage)\[[^][]+\])+\s*",
    "-gpu": r"num=\d+(/host|/task)?(:gmodel=\w+)?",
}
CONDITIONS: dict[str, Condition] = {"done": "success", "ended": "ended", "exit": "failure", "started": "started"}
MAX_JOB_ARRAY_SIZE = 1000


def refuse(why: str) -> NoReturn:
    fail(f"{why}. Job not submitted.")


def directives(script: str) -> Options:
    lines = re.findall(r"^[ \t]*#[ \t]*BSUB[ \t]*(-.*)", script, re.MULTILINE)
    return parse([word for line in lines for word in shlex.split(line, comments=True)], FLAGS, WITH_VALUE)[0]


def dependencies(expression: str, jobs: Jobs) -> list[Dependency]:
    found = []
    for term in filter(None, (term.strip() for term in expression.split("&&"))):
        # The core's "failure" is that of any task, as with numexit.
        term = re.sub(r"^numexit\((\d+),>0\)$", r"exit(\1)", re.sub(r"^\((.*)\)$", r"\1", term))
        match = re.fullmatch(r"(done|ended|exit|started)\((\d+)(?:\[(\d+)\])?\)", term)
        if not match or int(match[2]) not in jobs:
            refuse("Dependency condition invalid or never satisfied")
        found.append(Dependency(int(match[2]), CONDITIONS[match[1]], int(match[3]) if match[3] else None))
    return found


def environment(listed: str) -> dict[str, str]:
    names = [name.strip() for name in listed.split(",")]
    usual = {"PATH": "/usr/bin:/bin", "HOME": os.environ.get("HOME", "/")}
    return usual | {name: value for name, value in os.environ.items() if names[0] == "all" or name in names}


def check(options: Options) -> None:
    for name, form in FORMS.items():
        if not all(re.fullmatch(form, value) for value in options.get(name, [])):
            refuse("Bad resource requirement syntax" if name == "-R" else f"Bad argument for option {name}")
    requirement = " ".join(options.get("-R", []))
    for selection in re.findall(r"select\[(.*?)\]", requirement):
        if not set(re.findall(r"\w+", selection)) & set(RESOURCES):
            refuse("Bad resource requirement syntax")
    if requirement.count("span[") > 1:
        refuse("Bad resource requirement syntax")


def task(job_id: int, index: int | None, given: dict[str, str], cwd: str, held: bool) -> Task:
    def path(pattern: str) -> str:
        return os.path.join(cwd, pattern.replace("%J", str(job_id)).replace("%I", str(index or 0)))

    stdout = given.get("-oo") or given.get("-o", "/dev/null")
    return Task(
        index=index,
        env={"LSB_JOBID": str(job_id), "LSB_JOBINDEX": str(index or 0)},
        stdin=path(given.get("-i", "/dev/null")),
        stdout=path(stdout),
        stderr=path(given.get("-eo") or given.get("-e", stdout)),
        held=held,
    )


def allocate(slots: int, requirement: str) -> str:
    """Names and slots in turn. Hosts beyond the first are used only for `ptile`, and only if there are any."""
    ptile = re.search(r"ptile=(\d+)", requirement)
    each, names, given = int(ptile[1]) if ptile else slots, hosts.names([HOST]), Counter[str]()
    given.update(names[slot // each % len(names)] for slot in range(slots))
    return "".join(f"{name} {count} " for name, count in given.items())


def blaunch(words: list[str]) -> None:
    if words[0] not in os.environ["LSB_MCPU_HOSTS"].split():
        fail(f"blaunch: host <{words[0]}> is not in the job's allocation")
    hosts.run_on(words[0], ["/bin/sh", "-c", " ".join(words[1:])], dict(os.environ))


def bsub(words: list[str]) -> None:
    options, command = parse(words, FLAGS, WITH_VALUE)
    if "-V" in options:
        print(PRODUCT, file=sys.stderr)
        return
    # Directives count only in a script on standard input.
    script = " ".join(command) if command else sys.stdin.read()
    options = options if command else directives(script) | options
    if refusal := Cluster().refusal():
        print(refusal, file=sys.stderr)
        refuse("Request aborted by esub")
    check(options)
    given = {name: values[-1] for name, values in options.items() if values}
    queue = given.get("-q", next(iter(QUEUES)))
    if queue not in QUEUES:
        refuse(f"{queue}: No such queue")
    hours, _, minutes = given.get("-W", "0").rpartition(":")
    limit = int(hours or 0) * 60 + int(minutes)
    if limit > QUEUES[queue]:
        refuse("RUNLIMIT: Cannot exceed queue's hard limit(s)")
    name = re.fullmatch(r"([^][]+)(?:\[(.+)\](?:%(\d+))?)?", given.get("-J", "NONAME")) or refuse("Bad job name")
    elements = indices(name[2]) if name[2] else []
    if max(elements, default=0) > MAX_JOB_ARRAY_SIZE:
        refuse("Job array index too large")
    cwd, slots = os.path.abspath(given.get("-cwd", ".")), given.get("-n", "1")
    interpreter = script.splitlines()[0][2:].split(None, 1) if script.startswith("#!") else ["/bin/sh"]
    cluster = connect(". Job not submitted.")
    with cluster.session() as jobs:
        job_id = next_id(jobs)
        cluster.script_path(job_id).write_text(script)
        granted = allocate(int(slots), " ".join(options.get("-R", [])))
        place = {"LSB_MCPU_HOSTS": granted, "LSB_DJOB_NUMPROC": slots, "LSB_QUEUE": queue, "LS_SUBCWD": cwd}
        jobs[job_id] = Job(
            id=job_id,
            name=name[1],
            queue=queue,
            argv=[*interpreter, str(cluster.script_path(job_id))],
            cwd=cwd,
            env=environment(given.get("-env", "all")) | place,
            tasks=[task(job_id, index or None, given, cwd, "-H" in options) for index in elements or [0]],
            after=dependencies(given.get("-w", ""), jobs),
            ends_if_orphaned="-ti" in options,
            max_running=int(name[3]) if name[3] else None,
            time_limit_seconds=limit * float(os.environ.get("STAND_IN_LSF_MINUTE", "60")),
            cancel_signals=["INT", "TERM", "KILL"],
            time_limit_signals=["USR2", "INT", "TERM", "KILL"],
            appends_output="-oo" not in options,
            spools_output=True,
            details=given | {"minutes": f"{limit}.0" if limit else ""},
        )
    if cluster.loses_reply():
        refuse("Failed in an LSF library call: Communication time out")
    if "BSUB_QUIET" not in os.environ:
        print(f"Job <{job_id}> is submitted to {'' if '-q' in given else 'default '}queue <{queue}>.")

"""qsub."""

import getopt
import os
import re
import shlex
import sys
from pathlib import Path

from batch_core.cluster import Cluster, Jobs, next_id
from batch_core.job import Condition, Dependency, Job, Task

from .placing import node_file
from .site import FABRICS, QUEUES, SERVER, Site, find, job_id

CONDITIONS: dict[str, Condition] = {"afterok": "success", "afternotok": "failure", "afterany": "ended"}
CHUNKS = r"\d+(:((ncpus|mpiprocs|ompthreads|ngpus)=\d+|mem=\d+[kmg]b|fabric=\w+))*"
NODES = rf"\d+(:((ppn|gpus)=\d+|{'|'.join(FABRICS)}))*"
PLACE = "(free|pack|scatter|excl|group=fabric)"
PBS_RESOURCES = {"select": rf"{CHUNKS}(\+{CHUNKS})*", "place": f"{PLACE}(:{PLACE})*"}
TORQUE_RESOURCES = {"nodes": rf"{NODES}(\+{NODES})*", "procs": r"\d+", "mem": r"\d+[kmg]b", "pmem": r"\d+[kmg]b"}

# Single letters for options, and `-l` resources by their names.
Options = dict[str, str]


def parse(site: Site, words: list[str], options: Options) -> list[str]:
    """Adds to `options`, where a later one replaces an earlier one, and returns the operands."""
    pairs, operands = getopt.getopt(words, "a:A:e:hj:k:l:m:N:o:q:r:v:VW:" + ("F:nt:" if site.is_torque else "fJ:P:"))
    legal = (TORQUE_RESOURCES if site.is_torque else PBS_RESOURCES) | {"walltime": r"\d+:\d\d:\d\d"}
    for option, value in pairs:
        if option != "-l":
            options[option[1]] = value
            continue
        for name, _, amount in (item.partition("=") for item in value.split(",")):
            if name not in legal or not re.fullmatch(legal[name], amount):
                site.fail(187, f"Unknown resource: {name}")
            options[name] = amount
    return operands


def directives(site: Site, script: str) -> Options:
    options: Options = {}
    for line in map(str.strip, script.replace("\\\n", "").splitlines()):
        if line.startswith("#PBS") and parse(site, shlex.split(line[4:]), options):
            site.fail(1, f"directive error: {line[4:]}")
        if line and not line.startswith("#"):
            break
    return options


def check(site: Site, options: Options) -> None:
    patterns = {
        "N": r"[!-~]{1,256}" if site.is_torque else r"[A-Za-z0-9_+.-]{1,230}",
        "k": "n|[oe]{1,2}" if site.is_torque else "n|[oed]{1,3}",
        "a": r"\d{12}",
        "j": "oe|eo|n",
        "r": "y" if "J" in options else "[yn]",
        "t": r"\d+(-\d+)?(,\d+(-\d+)?)*(%\d+)?",
        "J": r"(\d+)-(?!\1\b)\d+(:\d+)?(%\d+)?",
        "W": r"depend=\S+",
    }
    for letter, pattern in patterns.items():
        if letter in options and not re.fullmatch(pattern, options[letter]):
            site.fail(2, f"illegal -{letter} value\nusage: qsub [options] [script]")
    if options["q"] not in QUEUES:
        site.fail(170, "Unknown queue")


def indices(ranges: str) -> list[int | None]:
    found: list[int | None] = []
    for first, last, step in re.findall(r"(\d+)-?(\d*):?(\d*)", ranges):
        found.extend(range(int(first), int(last or first) + 1, int(step or 1)))
    return found or [None]


def variables(site: Site, options: Options) -> dict[str, str]:
    given = {"PBS_O_HOME": os.environ["HOME"], "PBS_O_PATH": os.environ["PATH"], "PBS_O_WORKDIR": os.getcwd()}
    for name, has_value, value in (item.partition("=") for item in options.get("v", "").split(",") if item):
        if not has_value and name not in os.environ:
            site.fail(1, "cannot send environment with the job")
        given[name] = value if has_value else os.environ[name]
    return given | (dict(os.environ) if "V" in options else {}) | {"PBS_O_HOST": SERVER}


def dependencies(site: Site, cluster: Cluster, jobs: Jobs, depend: str) -> list[Dependency]:
    after = []
    for kind, *parents in (item.split(":") for item in depend.removeprefix("depend=").split(",") if item):
        for parent in parents if kind != "on" else []:
            found = find(cluster, jobs, parent)
            suffix = "array" if site.is_torque and "[]" in parent else ""
            on = CONDITIONS.get(kind.removesuffix(suffix)) if kind.endswith(suffix) else None
            if not found or not on or (found[1] is not None and not site.is_torque):
                site.fail(2, "illegal -W value")
            after.append(Dependency(found[0].id, on, found[1]))
    return after


def output_path(site: Site, options: Options, letter: str, number: int, index: int | None) -> str:
    letter = options["j"][0] if options.get("j", "n") != "n" else letter
    default = f"{options['N']}.{letter}{number}" + ("" if index is None or site.is_torque else f".{index}")
    keep = options.get("k", "n")
    path = f"{os.environ['HOME']}/{default}" if letter in keep and "d" not in keep else options.get(letter, default)
    brackets = "" if index is None else f"[{index}]"
    if site.is_torque:
        path = path.replace("$PBS_JOBID", f"{number}{brackets}.{SERVER}")
    if os.path.isdir(path):
        spooled = f"{number}{brackets}.{SERVER}.{'OU' if letter == 'o' else 'ER'}"
        path = os.path.join(path, default if site.is_torque else spooled)
    if site.is_torque and index is not None and path != "/dev/null":
        path += f"-{index}"
    return os.path.abspath(path.replace("^array_index^", str(index)))


def make_job(site: Site, cluster: Cluster, number: int, options: Options) -> Job:
    ranges, _, throttle = options.get("t", options.get("J", "")).partition("%")
    hours, minutes, seconds = map(int, options.get("walltime", QUEUES[options["q"]]).split(":"))
    hosts, listed = node_file(site, options), cluster.folder / "aux" / str(number)
    listed.parent.mkdir(exist_ok=True)
    listed.write_text("".join(f"{host}\n" for host in hosts or []))
    path = f"{cluster.folder}/node-bin:/usr/bin:/bin"
    login = {"HOME": os.environ["HOME"], "PATH": path, "STAND_IN_BATCH_DIR": str(cluster.folder)}
    limit = (hours * 60 + minutes) * 60 + seconds
    job = Job(
        id=number,
        name=options["N"],
        queue=options["q"],
        # The script is the child of a login shell, which traps nothing.
        argv=["/bin/sh", "-c", '"$0" "$@"; exit', str(cluster.script_path(number)), *options.get("F", "").split()],
        cwd=os.environ["HOME"],
        env=login | variables(site, options) | {"PBS_NODEFILE": str(listed), "PBS_QUEUE": options["q"]},
        tasks=[Task(index=index, held="h" in options) for index in indices(ranges)],
        spares_children=not site.is_torque,
        takes_dependents_along=not site.is_torque,
        fails_only_by_running=site.is_torque,
        is_postponed=options.get("a", "") >= "2099",
        max_running=0 if hosts is None else int(throttle) if throttle else None,
        time_limit_seconds=limit,
        time_limit_lag_seconds=3,
        time_limit_notice=f"=>> PBS: job killed: walltime {limit + 3} exceeded limit {limit}",
        spools_output=options.get("k", "n") == "n" and not (site.is_torque and options.get("o") == "/dev/null"),
        details={"arguments": " ".join(sys.argv[2:]), "hosts": " ".join(dict.fromkeys(hosts or []))},
    )
    for task in job.tasks:
        task.stdout, task.stderr = (output_path(site, options, letter, number, task.index) for letter in "oe")
        task.env = {"PBS_JOBID": job_id(job, task)} | ({"PBS_WALLTIME": str(limit)} if site.is_torque else {})
        if job.is_array:
            task.env["PBS_ARRAYID" if site.is_torque else "PBS_ARRAY_INDEX"] = str(task.index)
    return job


def qsub(site: Site, args: list[str]) -> None:
    given: Options = {}
    operands = parse(site, args, given)
    if len(operands) > 1:
        raise getopt.GetoptError("only one script")
    script = Path(operands[0]).read_bytes() if operands else sys.stdin.buffer.read()
    if b"\r\n" in script:
        site.fail(1, "script is written in DOS/Windows text format" if site.is_torque else "script contains cr, lf")
    defaults = {"N": Path(operands[0]).name if operands else "STDIN", "q": "workq"}
    options = defaults | directives(site, script.decode(errors="replace")) | given
    refusal = Cluster().refusal()
    if refusal and site.is_torque:
        print(refusal, file=sys.stderr)
        site.complain("Your job has been administratively rejected by the queueing system.")
        site.fail(1, "There may be a more detailed explanation prior to this notice.")
    cluster = site.connect()
    check(site, options)
    if refusal:
        site.fail(32, refusal)
    with cluster.session() as jobs:
        job = make_job(site, cluster, next_id(jobs), options)
        job.after = dependencies(site, cluster, jobs, options.get("W", ""))
        cluster.script_path(job.id).write_bytes(script)
        cluster.script_path(job.id).chmod(0o700)
        jobs[job.id] = job
        for link in job.after:
            jobs[link.job].dependents.append(job.id)
    if cluster.loses_reply():
        site.fail(183, "submit error (End of File)" if site.is_torque else "End of File")
    print(job_id(job))


def qalter(site: Site, args: list[str]) -> None:
    """Each condition in `-W depend` replaces that of its kind. Only Torque takes one without a job."""
    pairs, (name,) = getopt.getopt(args, "a:W:")
    options, cluster = dict(pairs), site.connect()
    if refusal := cluster.refusal():
        site.fail(32, refusal)
    with cluster.session() as jobs:
        job, index = find(cluster, jobs, name) or site.fail(153, f"Unknown Job Id {name}")
        if "-a" in options:
            job.is_postponed = options["-a"] >= "2099"
            return
        depend = options["-W"]
        if ":" not in depend:
            if not site.is_torque or depend != "depend=beforenotok":
                site.fail(2, "illegal -W value")
            for other in jobs.values():
                other.after = [link for link in other.after if link != Dependency(job.id, "failure", index)]
            return
        links = dependencies(site, cluster, jobs, depend.replace("before", "after"))
        if "before" in depend:
            kept = [it for it in job.dependents if any(link.on == "success" for link in jobs[it].after)]
            job.dependents = kept + [link.job for link in links]
        else:
            job.after = [old for old in job.after if all(old.on != new.on for new in links)] + links

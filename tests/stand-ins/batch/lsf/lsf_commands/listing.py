"""bjobs and bhist."""

import calendar
import getpass
import os
import sys
import time

from batch_core.job import Job, Task

from .client import HOST, connect, fail, parse, print_records, select, suffix

REASONS = {
    "cancelled": "TERM_OWNER: job killed by owner",
    "time_limit": "TERM_RUNLIMIT: job killed after reaching LSF run time limit",
    "dependency": "TERM_ORPHAN_SYSTEM: orphaned job terminated automatically by LSF",
}
SHOWS_YEAR = os.environ.get("LSB_DISPLAY_YEAR") == "Y"
WIDTH, INDENT = 79, 26 if SHOWS_YEAR else 21


def state(task: Task) -> str:
    return {
        "waiting": "PSUSP" if task.held else "PEND",
        "running": "RUN",
        "suspended": "USUSP",
        "ended": "DONE" if task.succeeded else "EXIT",
    }[task.phase]


def exit_code(task: Task) -> int | None:
    """LSF runs the script from a shell of its own, which turns a signal into a code."""
    return 128 + task.signal if task.signal else task.exit_code


def clock(form: str, seconds: float | None) -> str:
    return time.strftime(form, time.localtime(seconds)) if seconds else ""


def record(job: Job, task: Task) -> dict[str, str]:
    waits_for_job = state(task) == "PEND" and job.after
    return {
        "jobid": str(job.id),
        "jobindex": str(task.index or 0),
        "stat": state(task),
        "exit_code": str(exit_code(task) or ""),
        "exit_reason": REASONS.get(task.cause or "", "") if task.phase == "ended" else "",
        "pend_reason": "Job dependency condition not satisfied;" if waits_for_job else "",
        "queue": job.queue,
        "exec_host": ":".join([HOST] * int(job.details.get("-n", "1"))) if task.started_at else "",
        "submit_time": clock("%b %e %H:%M", job.submitted_at),
        "start_time": clock("%b %e %H:%M", task.started_at),
        "finish_time": clock("%b %e %H:%M L", task.ended_at),
        "runtimelimit": job.details["minutes"],
        "sub_cwd": job.cwd,
        "exec_cwd": job.cwd if task.started_at else "",
        "output_file": job.details.get("-oo") or job.details.get("-o", ""),
        "error_file": job.details.get("-eo") or job.details.get("-e", ""),
        "job_name": job.name + suffix(task),
        "job_description": job.details.get("-Jd", ""),
        **dict.fromkeys(["estimated_start_time", "dependency", "cpu_used", "max_mem", "slots"], ""),
    }


def bjobs(words: list[str]) -> None:
    options, names = parse(words, "-a -json", "-o -u")
    cluster = connect()
    with cluster.session() as jobs:
        found = [pair for name in names or map(str, jobs) for pair in select(jobs, name)]
    shows_ended = "-a" in options or names
    found = [(j, t) for j, t in found if not cluster.has_forgotten(j) and (shows_ended or t.phase != "ended")]
    if found:
        print_records("bjobs", "JOBS", options, [record(job, task) for job, task in found])
    elif names:
        fail(f"Job <{names[0]}> is not found")
    else:
        print("No job found" if shows_ended else "No unfinished job found", file=sys.stderr)


def print_wrapped(line: str) -> None:
    print(line[:WIDTH])
    for start in range(WIDTH, len(line), WIDTH - INDENT):
        print(" " * INDENT + line[start : start + WIDTH - INDENT])


def print_history(job: Job, task: Task) -> None:
    description = f", Job Description <{job.details['-Jd']}>" if "-Jd" in job.details else ""
    print()
    print_wrapped(
        f"Job <{job.id}{suffix(task)}>, Job Name <{job.name}{suffix(task)}>, User <{getpass.getuser()}>, "
        f"Project <{job.details.get('-P', 'default')}>, Command <{job.argv[-1]}>{description}"
    )
    ending = f"Exited with exit code {exit_code(task)}" if exit_code(task) else "Exited"
    events = [
        (job.submitted_at, f"Submitted from host <{HOST}>, to Queue <{job.queue}>, CWD <{job.cwd}>"),
        (task.started_at, f"Starting (Pid {task.pid})"),
        (task.ended_at, f"{'Done successfully' if task.succeeded else ending}. The CPU time used is 0.0 seconds"),
    ]
    if task.cause in REASONS:
        events.append((task.ended_at, f"Completed <exit>; {REASONS[task.cause]}"))
    for at, event in events:
        if at:
            print_wrapped(f"{clock('%a %b %e %H:%M:%S' + ' %Y' * SHOWS_YEAR, at)}: {event};")
    print("-" * (WIDTH - 1))


def bhist(words: list[str]) -> None:
    options, names = parse(words, "-a -l", "-n -S")
    if "-a" not in options or "-l" not in options:
        fail("bhist: the stand-in prints only -a -l")
    since = calendar.timegm(time.strptime(options["-S"][-1], "%Y/%m/%d/%H:%M,")) if "-S" in options else 0
    with connect().session() as jobs:
        found = [pair for name in names or map(str, jobs) for pair in select(jobs, name)]
    found = [(job, task) for job, task in found if job.submitted_at >= since]
    if not found:
        fail("No matching job found")
    for job, task in found:
        print_history(job, task)

"""What all of the commands do alike."""

import json
import os
import re
import sys
import time
from typing import NoReturn

from batch_core.cluster import Cluster, Jobs
from batch_core.job import Job, Task

PRODUCT = "IBM Spectrum LSF Stand-in 10.1.0.0, Jan 01 2020"
HOST = "localhost"
RESOURCES = ["mg", "ib"]
# With their longest run times in minutes. The first is the default.
QUEUES = {"normal": 1440, "short": 30}

Options = dict[str, list[str]]


def fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(255)


def parse(words: list[str], flags: str, with_value: str) -> tuple[Options, list[str]]:
    """Each option's values, and the words after the options."""
    options: Options = {}
    words = list(words)
    while words and words[0].startswith("-"):
        name = words.pop(0)
        if name in flags.split():
            options[name] = []
        elif name in with_value.split() and words:
            options.setdefault(name, []).append(words.pop(0))
        else:
            fail(f"{os.path.basename(sys.argv[0])}: illegal option -- {name[1:]}")
    return options, words


def connect(ending: str = "") -> Cluster:
    cluster, tries = Cluster(), 0
    while cluster.is_down():
        tries += 1
        if tries >= int(os.environ.get("LSB_NTRIES", sys.maxsize)):
            fail(f"LSF is down; try later{ending}")
        print("LSF is down. Please wait ...", file=sys.stderr, flush=True)
        time.sleep(0.1)
    return cluster


def indices(text: str) -> list[int]:
    found: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"([1-9]\d*)(?:-(\d+)(?::([1-9]\d*))?)?", part)
        if not match:
            fail("Bad job name. Job not submitted.")
        found += range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1))
    return found


def select(jobs: Jobs, name: str) -> list[tuple[Job, Task]]:
    """The tasks that `12` or `12[1-3]` stands for."""
    match = re.fullmatch(r"(\d+)(?:\[(.+)\])?", name)
    if not match:
        fail(f"{name}: Illegal job ID.")
    job = jobs.get(int(match[1]))
    wanted = indices(match[2]) if match[2] else None
    return [(job, task) for task in job.tasks if wanted is None or task.index in wanted] if job else []


def suffix(task: Task) -> str:
    return f"[{task.index}]" if task.index else ""


def print_records(command: str, count: str, options: Options, records: list[dict[str, str]]) -> None:
    if "-json" not in options or "-o" not in options:
        fail(f"{command}: the stand-in prints only -o FIELDS -json")
    fields = options["-o"][-1].split()
    if unknown := [field for field in fields for record in records if field not in record]:
        fail(f"<{unknown[0]}> in the format string is not a valid field name.")
    shown = [{field.upper(): record[field] for field in fields} for record in records]
    reply = {"COMMAND": command, count: len(shown), "RECORDS": shown}
    print(json.dumps(reply, indent=2, separators=(",", ":"), ensure_ascii=False).replace("/", "\\/"))

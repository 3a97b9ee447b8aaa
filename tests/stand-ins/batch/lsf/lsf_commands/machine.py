"""The commands that describe the cluster."""

import re

from .client import HOST, PRODUCT, QUEUES, RESOURCES, connect, parse, print_records
from .submitting import MAX_JOB_ARRAY_SIZE

SLOTS = 64


def lsid(words: list[str]) -> None:
    parse(words, "", "")
    connect()
    print(f"{PRODUCT}\n\nMy cluster name is stand-in\nMy master name is {HOST}")


def bparams(words: list[str]) -> None:
    parse(words, "-a", "")
    connect()
    print(f"\tMAX_JOB_ARRAY_SIZE = {MAX_JOB_ARRAY_SIZE}\n\tRESOURCE_RESERVE_PER_TASK = N")


def bqueues(words: list[str]) -> None:
    parse(words, "-l", "")
    connect()
    for position, (name, minutes) in enumerate(QUEUES.items()):
        print(f"\nQUEUE: {name}\n  -- For tests.{'' if position else '  This is the default queue.'}\n")
        print("PARAMETERS/STATISTICS\nPRIO NICE STATUS          MAX JL/U\n 30    0  Open:Active       -    -\n")
        print(f"MAXIMUM LIMITS:\n RUNLIMIT\n {minutes}.0 min of {HOST}")


def bhosts(words: list[str]) -> None:
    options, _ = parse(words, "-X -json", "-o")
    with connect().session() as jobs:
        used = sum(int(j.details.get("-n", "1")) for j in jobs.values() for t in j.tasks if t.phase == "running")
    host = {"host_name": HOST, "status": "ok", "max": str(SLOTS), "njobs": str(used), "ngpus": "4", "ngpus_alloc": "1"}
    print_records("bhosts", "HOSTS", options, [host])


def lshosts(words: list[str]) -> None:
    options, _ = parse(words, "-w", "-R")
    if all(set(re.findall(r"\w+", requirement)) & set(RESOURCES) for requirement in options.get("-R", [])):
        print("HOST_NAME      type    model  cpuf ncpus maxmem maxswp server RESOURCES")
        print(f"{HOST}    X86_64  Generic   1.0    {SLOTS}    16G     2G    Yes ({' '.join(RESOURCES)})")

"""qdel, qhold, qrls and qsig."""

import getopt
import os
import re
import sys
from itertools import pairwise

from batch_core import control
from batch_core.cluster import Jobs, end_dependents, is_met
from batch_core.job import Job

from .site import Site, find

Refusal = tuple[int, str]


def change_one(site: Site, jobs: Jobs, job: Job, index: int | None, signal: str) -> Refusal | None:
    tasks = [task for task in job.select(index) if task.phase != "ended"]
    if job.ended and not site.is_torque:
        return 35, "Job has finished"
    if site.program in ("qhold", "qrls") and index is not None and not site.is_torque:
        return 156, "Invalid request"
    if site.program == "qsig" and site.is_torque and job.is_array and index is None:
        return 153, "Unknown Job Id"
    if not tasks or (site.program == "qsig" and all(task.phase == "waiting" for task in tasks)):
        return 168, "Request invalid for state of job"
    if site.program == "qdel" and not site.is_torque and tasks[0].phase == "waiting":
        if not all(is_met(dependency, jobs) for dependency in job.after):
            end_dependents(job, jobs)
        job.strands_dependents = not job.is_array
    if site.program == "qdel" and site.is_torque and tasks[0].phase == "waiting":
        job.passes_for_success = not job.is_array
    for task in tasks:
        if site.program == "qdel":
            control.end(task)
        elif site.program == "qsig":
            control.send(task, signal.removeprefix("SIG"))
        else:
            task.held = site.program == "qhold"
    return None


def without_lost_elements(ids: list[str]) -> list[str]:
    """OpenPBS's qdel can lose the elements that come after a gap in the indices, without a word."""
    indices = [int(match[1]) for text in ids if (match := re.search(r"\[(\d+)\]", text))]
    if len(indices) < len(ids):
        return ids
    return [text for place, text in enumerate(ids) if indices[place] == indices[0] + place]


def change(site: Site, args: list[str]) -> None:
    """It goes on after an error, and exits with the code of the last."""
    options, ids = getopt.getopt(args, "s:" if site.program == "qsig" else "")
    if not ids:
        raise getopt.GetoptError("no job")
    if site.program == "qdel" and not site.is_torque:
        if any("[]" in first and "[" not in second for first, second in pairwise(ids)):
            os.abort()  # As OpenPBS's does when an array's id comes before a plain one.
        ids = without_lost_elements(ids)
    cluster, code, signal = site.connect(), 0, dict(options).get("-s", "TERM")
    with cluster.session() as jobs:
        for text in ids:
            found = find(cluster, jobs, text)
            refusal = change_one(site, jobs, *found, signal) if found else (153, "Unknown Job Id")
            if refusal:
                code = refusal[0]
                site.complain(f"{refusal[1]} {text}")
    sys.exit(code)

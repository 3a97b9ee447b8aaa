"""Compares what the clients were told with Slurm's accounting, and with the line that each run wrote."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from client import Json
from testbed import Login, wait_until

from .plan import Ending, Planned

UNFINISHED = ("pending", "running")


class Verdict(Enum):
    LOST = "lost"
    DOUBLED = "doubled"
    WRONG = "wrong"
    # Not a failure: to run at most once, a claimed key is never submitted again.
    NEVER_REACHED = "never reached Slurm"


FAILURES = (Verdict.LOST, Verdict.DOUBLED, Verdict.WRONG)


class Record(NamedTuple):
    id: str
    state: str
    exit_code: int


def await_empty_queue(login: Login) -> None:
    """Returns when Slurm has no job left, or has stopped getting through them."""

    def left() -> int:
        return len(login.run("/usr/bin/squeue", "--noheader").splitlines())

    with suppress(TimeoutError):
        while before := left():
            wait_until("a job to end", lambda: left() < before, 60)


def accounting(login: Login) -> dict[str, list[Record]]:
    """Slurm's jobs, by the key in their comment. Those without one are under the empty key."""
    fields = "--format=JobIDRaw,State,ExitCode,Comment"
    rows = login.run("sacct", "--duplicates", "--allocations", "--noheader", "--parsable2", "-Snow-7days", fields)
    records = defaultdict(list)
    for row in rows.splitlines():
        number, state, code, comment = row.split("|")
        token = re.search(r"rmproxy:([^:]+):\w+", comment)
        records[token[1] if token else ""].append(Record(number, state.split()[0].lower(), int(code.split(":")[0])))
    return records


def judge(job: Planned, records: list[Record], runs: list[str], reports: list[Json]) -> Verdict | None:
    if len(records) > 1 or len(runs) > 1:
        return Verdict.DOUBLED
    if not records and not runs and all(told["state"] == "lost" and told["id"] is None for told in reports):
        return Verdict.NEVER_REACHED
    if any(told["state"] in ("lost", "forgotten") or not told["final"] for told in reports):
        return Verdict.LOST
    if not records:
        return Verdict.WRONG
    record = records[0]
    if job.ending != Ending.EXIT:
        # Slurm's code for a cancelled job is not the program's, so only the state can be compared.
        is_right = record.state == "cancelled"
    else:
        codes = {record.exit_code, *(told["exit_code"] for told in reports)}
        is_right = codes == {job.exit_code} and runs == [record.id]
    agree = all((told["id"], told["state"]) == (record.id, record.state) for told in reports)
    return None if is_right and agree else Verdict.WRONG


def audit(login: Login, jobs: list[Planned], reports: Mapping[str, list[Json]]) -> dict[Verdict, list[str]]:
    def has_caught_up() -> bool:
        ended = {row.id for rows in accounting(login).values() for row in rows if row.state not in UNFINISHED}
        return ended.issuperset(login.run("/usr/bin/squeue", "--noheader", "--states=all", "--format=%i").split())

    with suppress(TimeoutError):
        wait_until("the accounting", has_caught_up, 30)
    records = accounting(login)
    findings: dict[Verdict, list[str]] = {verdict: [] for verdict in Verdict}
    for job in jobs:
        path = login.home / "runs" / job.key
        runs, own = path.read_text().split() if path.exists() else [], records.pop(job.key, [])
        heard = reports[job.key]
        if verdict := judge(job, own, runs, heard):
            outcomes = list(dict.fromkeys((told["id"], told["state"], told["exit_code"]) for told in heard))
            evidence = f"{job}\n  Slurm has {own}, it ran as {runs}, clients were told {outcomes}"
            findings[verdict].append(evidence if verdict in FAILURES else job.key)
    findings[Verdict.LOST] += [f"Slurm has {row} under no planned key" for rows in records.values() for row in rows]
    return findings

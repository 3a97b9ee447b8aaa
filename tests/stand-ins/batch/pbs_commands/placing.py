"""Which nodes a job gets, and the commands with which it reaches them. No node is ever busy."""

import getopt
import os
import re
import resource
from pathlib import Path

from batch_core import hosts

from .site import CPUS, Site, nodes


def node_file(site: Site, options: dict[str, str]) -> list[str] | None:
    """A name for each of PBS's ranks, or Torque's CPUs. None if the job can never start."""
    if "procs" in options:
        # pbs_sched does not know it.
        return None
    is_apart = site.is_torque or "scatter" in options.get("place", "")
    # Nothing keeps PBS from taking a group that the job did not want.
    group = list(nodes().values())[-1] if "group=" in options.get("place", "") else None
    free, lines = dict.fromkeys(nodes(), CPUS), []
    terms = options.get("nodes", options.get("select", "1")).split("+")
    if site.is_torque and len(terms) > 1 and sum(map(int, re.findall(r"ppn=(\d+)", options["nodes"]))) <= CPUS:
        # The server puts two of them on one node, where the job hangs.
        return None
    for term in terms:
        count, *items = term.split(":")
        sizes = {name: int(number) for name, number in re.findall(r"(\w+)=(\d+)\b", term)}
        wanted = {item.removeprefix("fabric=") for item in items if "=" not in item or item.startswith("fabric=")}
        cpus = sizes.get("ppn", sizes.get("ncpus", 1))
        for _ in range(int(count)):
            fitting = (name for name, fabric in nodes().items() if wanted <= {fabric} and group in (None, fabric))
            host = next((name for name in fitting if free[name] >= cpus), None)
            if host is None:
                return None
            free[host] = 0 if is_apart else free[host] - cpus
            lines += [host] * sizes.get("ppn", sizes.get("mpiprocs", 1))
    return lines


def own_hosts() -> list[str]:
    return Path(os.environ["PBS_NODEFILE"]).read_text().split()


def pbs_tmrsh(site: Site, args: list[str]) -> None:
    if args[0] not in own_hosts():
        site.fail(255, f'host "{args[0]}" is not a node in job <{os.environ["PBS_JOBID"]}>')
    # The command gets neither the script's variables nor its PATH.
    kept = {name: value for name, value in os.environ.items() if name.startswith("PBS_") or name == "HOME"}
    # Nor its umask and limits.
    os.umask(0o077)
    hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
    resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, hard))
    hosts.run_on(args[0], args[1:], kept | {"PATH": "/bin:/usr/bin"})


def pbsdsh(site: Site, args: list[str]) -> None:
    options, command = getopt.getopt(args, "on:")
    pbs_tmrsh(site, [own_hosts()[int(dict(options)["-n"])], *command])

"""The imitated hosts, which are all this machine."""

import os
from typing import NoReturn

from .cluster import Cluster


def names(usual: list[str]) -> list[str]:
    file = Cluster().folder / "hosts"
    return file.read_text().split() if file.exists() else usual


def run_on(host: str, argv: list[str], env: dict[str, str]) -> NoReturn:
    """STAND_IN_HOST tells the command where it is."""
    # As it starts, a daemon of Open MPI empties the folder that it would share with the other hosts' daemons.
    temporary = Cluster().folder / "tmp" / host
    temporary.mkdir(parents=True, exist_ok=True)
    os.execvpe(argv[0], argv, env | {"STAND_IN_HOST": host, "TMPDIR": str(temporary)})

"""The imitated hosts, which are all this machine."""

import os
from typing import NoReturn

from .cluster import Cluster


def names(usual: list[str]) -> list[str]:
    file = Cluster().folder / "hosts"
    return file.read_text().split() if file.exists() else usual


def run_on(host: str, argv: list[str], env: dict[str, str]) -> NoReturn:
    """STAND_IN_HOST tells the command where it is."""
    os.execvpe(argv[0], argv, env | {"STAND_IN_HOST": host})

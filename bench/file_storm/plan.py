"""What each round of file work changes, which commands carry the changes, and what goes wrong meanwhile."""

import math
import random
from dataclasses import dataclass
from enum import Enum

from storm.plan import deck


class Side(Enum):
    LAPTOP = "the laptop"
    CLUSTER = "the cluster"


# The folder whose files each side writes. The other side only receives them.
FOLDERS = {Side.LAPTOP: "inputs", Side.CLUSTER: "results"}
JOB = "results"
# The commands that carry a side's files to the other.
COMMANDS = {
    Side.LAPTOP: ["sync", "sync", "put inputs"],
    Side.CLUSTER: [f"fetch {JOB}", f"fetch --force {JOB}", "get results"],
}
# Each folder's files, by their usual size. They lie on both sides of the sizes at which a transfer changes its ways.
SIZES = {"tiny": 40, "deep/er/small": 3_000, "medium": 300_000, "large": 1_500_000, "huge": 5_000_000, "log": 1_200_000}
GROWING_FILE = "log"
REWRITTEN_FILE = "huge"


class Edit(Enum):
    NONE = "none"
    REPLACE = "replace"
    CHANGE_BYTE = "change a byte"
    INSERT = "insert"
    APPEND = "append"
    TRUNCATE = "truncate"
    EMPTY = "empty"
    DELETE_COPY = "delete the copy"


class DiskFault(Enum):
    """The values are the names that faultfs knows."""

    QUOTA = "quota"
    FULL = "full"
    HANG = "hang"
    STALE = "stale"
    STALE_ONCE = "stale-once"
    NO_LINKS = "no-links"


class Accident(Enum):
    CUT = "the link dropped"
    STALL = "the link stalled, and then dropped"
    KILL_DAEMON = "daemon killed during a transfer"
    KILL_CLIENT = "client killed"
    INTERRUPT_CLIENT = "client interrupted"


@dataclass(frozen=True)
class DiskMishap:
    fault: DiskFault
    side: Side
    # Below that side's home.
    folder: str = "project"

    def __str__(self) -> str:
        return f"{self.fault.value} in {self.folder} on {self.side.value}"


MISHAPS: list[DiskMishap | Accident | None] = [
    *(DiskMishap(fault, side) for fault in DiskFault for side in Side),
    *(DiskMishap(fault, Side.CLUSTER, ".local/state") for fault in (DiskFault.QUOTA, DiskFault.FULL, DiskFault.HANG)),
    *Accident,
    None,
    None,
]


@dataclass(frozen=True)
class Command:
    line: str
    source: Side
    # From 0 to 1: how far into the round it starts.
    moment: float


@dataclass(frozen=True)
class Round:
    number: int
    # For the bytes and places of its edits.
    seed: int
    edits: dict[tuple[Side, str], Edit]
    commands: list[Command]
    mishap: DiskMishap | Accident | None
    # From 0 to 1: how far into the round the mishap comes.
    moment: float
    # How long it lasts, if the commands do.
    seconds: float
    # The size beyond which a full disk lets no file grow.
    room: int
    # Whether the sources of GROWING_FILE grow, and those of REWRITTEN_FILE change in place, while the commands run.
    grows: bool
    rewrites: bool

    def __str__(self) -> str:
        mishap = self.mishap.value if isinstance(self.mishap, Accident) else self.mishap or "no fault"
        meanwhile = ", files grow" * self.grows + ", files are rewritten" * self.rewrites
        return f"round {self.number} ({'; '.join(command.line for command in self.commands)}: {mishap}{meanwhile})"


def timing(mishap: DiskMishap | Accident | None, chance: random.Random) -> tuple[float, float]:
    """The moment and the seconds. A fault that lets commands reach their files is often there from start to end."""
    lets_start = isinstance(mishap, DiskMishap) and mishap.fault not in (DiskFault.HANG, DiskFault.STALE)
    return (0, math.inf) if lets_start and chance.random() < 0.6 else (chance.random() ** 2, chance.uniform(0.1, 1))


def draw(count: int, chance: random.Random) -> list[Round]:
    mishaps, edits = deck(MISHAPS, chance), deck([*Edit, *[Edit.REPLACE] * 4], chance)
    rounds = []
    for number in range(count):
        mishap = next(mishaps)
        moment, seconds = timing(mishap, chance)
        commands = [
            Command(line, side, chance.choice([0, chance.random() / 2]))
            for side in Side
            for line in chance.choices(COMMANDS[side], k=chance.randint(1, 3))
        ]
        rounds.append(
            Round(
                number=number,
                seed=chance.getrandbits(64),
                edits={(side, name): next(edits) for side in Side for name in SIZES},
                commands=commands,
                mishap=mishap,
                moment=moment,
                seconds=seconds,
                room=chance.choice([0, 100, 200_000, 2_000_000]),
                grows=chance.random() < 0.3,
                rewrites=chance.random() < 0.2,
            )
        )
    return rounds

"""What each job does, and what happens to its submit."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

from client import Json

T = TypeVar("T")


class Mishap(Enum):
    KILL = "daemon killed during a submit"
    DROP = "connection dropped before the reply"
    RACE = "one key sent to two daemons at once"
    # The wrapper of sbatch knows these by name.
    TIMEOUT = "sbatch queued the job and timed out"
    HANG = "sbatch queued the job and hung"
    REFUSE = "sbatch refused the job"


class Ending(Enum):
    EXIT = "exit"
    CANCEL_AT_ONCE = "cancel at once"
    CANCEL_RUNNING = "cancel once it runs"


@dataclass(frozen=True)
class Planned:
    key: str
    is_script: bool
    ending: Ending
    traps_term: bool
    exit_code: int
    seconds: float
    node: int
    mishap: Mishap | None
    # From 0 to 1: how far into the submit a kill or a drop comes.
    moment: float

    def spec(self) -> Json:
        steps = ["trap 'exit 0' TERM"] if self.traps_term else []
        seconds = self.seconds if self.ending == Ending.EXIT else 3600
        steps += [f'echo "$SLURM_JOB_ID" >>runs/{self.key}', f"sleep {seconds:.2f} & wait", f"exit {self.exit_code}"]
        program = "\n".join(steps)
        return {"script_text": f"#!/bin/sh\n{program}\n"} if self.is_script else {"command": ["sh", "-c", program]}


def deck(cards: Sequence[T], chance: random.Random) -> Iterator[T]:
    """Deals every card before it repeats one, so that a short round has them all."""
    return itertools.chain.from_iterable(chance.sample(cards, len(cards)) for _ in itertools.count())


def draw(count: int, chance: random.Random) -> list[Planned]:
    mishaps = deck([*Mishap, Mishap.KILL, Mishap.DROP, Mishap.RACE, *[None] * 11], chance)
    endings = deck([*Ending, Ending.CANCEL_RUNNING, *[Ending.EXIT] * 11], chance)
    return [
        Planned(
            key=f"chaos-{number}",
            is_script=chance.random() < 0.5,
            ending=next(endings),
            traps_term=chance.random() < 0.5,
            exit_code=chance.choice([0, 0, 0, 1, 2, 7, 42, 127]),
            seconds=chance.random(),
            node=chance.randrange(2),
            mishap=next(mishaps),
            moment=chance.random(),
        )
        for number in range(count)
    ]

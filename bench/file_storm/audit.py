"""Knows every version that a file has had, and judges by their hashes what is found in its two places."""

import hashlib
import os
import random
import shutil
from enum import Enum
from pathlib import Path

from testbed import USER

from .plan import Edit


class Verdict(Enum):
    # Success was reported for other bytes, or a copy holds anything but a whole version.
    WRONG = "wrong files"
    # A copy is gone, a failure left neither the old nor a new one, or the source is no longer as its writer left it.
    LOST = "lost files"
    # A command does not end or does not succeed, although the faults are over.
    STUCK = "stuck commands"


Finding = tuple[Verdict, str]


def read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def fingerprint(content: bytes | None) -> str:
    return "nothing" if content is None else f"{len(content):,} bytes, SHA-256 {hashlib.sha256(content).hexdigest()}"


class AuditedFile:
    """A source that only the audit writes, and its copy on the other side, which only proxyctl writes."""

    def __init__(self, name: str, source: Path, copy: Path, usual_size: int) -> None:
        self.name, self.source, self.copy, self.usual_size = name, source, copy, usual_size
        self.content = b""
        # The copy at the start of the round, and what the source has held since.
        self.old = fingerprint(None)
        self.versions: list[str] = []
        # While the source grows, each of its beginnings from this length on is a version.
        self.grown_from: int | None = None
        self.last_seen: tuple[int, ...] = ()

    def begin_round(self, edit: Edit, chance: random.Random) -> None:
        old, place = self.content, chance.randrange(len(self.content) or 1)
        match edit if old else Edit.REPLACE:
            case Edit.REPLACE:
                self.content = chance.randbytes(int(self.usual_size * chance.choice([1, chance.uniform(0.5, 1.2)])))
            case Edit.CHANGE_BYTE:
                self.content = old[:place] + bytes([old[place] ^ 0xFF]) + old[place + 1 :]
            case Edit.INSERT:
                self.content = old[:place] + chance.randbytes(chance.randint(1, 5_000)) + old[place:]
            case Edit.APPEND:
                self.content = old + chance.randbytes(place // 4 + 1)
            case Edit.TRUNCATE:
                self.content = old[:place]
            case Edit.EMPTY:
                self.content = b""
            case Edit.DELETE_COPY:
                self.copy.unlink(missing_ok=True)
        if read(self.source) != self.content:
            self.source.write_bytes(self.content)
            shutil.chown(self.source, USER)
        self.old, self.last_seen = fingerprint(read(self.copy)), ()
        self.settle()

    def settle(self) -> None:
        """From now on, only the source's present content counts as a success."""
        self.versions, self.grown_from = [fingerprint(self.content)], None

    def grow(self, more: bytes) -> None:
        if self.grown_from is None:
            self.grown_from = len(self.content)
        self.content += more
        with self.source.open("ab") as file:
            file.write(more)

    def rewrite(self) -> None:
        """Changes the first byte and then the last. A reader between them may get a pair that the file never held."""
        for place in (0, len(self.content) - 1) if self.content else ():
            byte = bytes([(self.content[place] + 1) % 256])
            self.content = self.content[:place] + byte + self.content[place + 1 :]
            self.versions.append(fingerprint(self.content))
            with self.source.open("r+b") as file:
                os.pwrite(file.fileno(), byte, place)

    def judge_copy(self, must_be_new: bool) -> Finding | None:
        content = read(self.copy)
        found = fingerprint(content)
        if found in self.versions or (found == self.old and not must_be_new):
            return None
        if content is None:
            return Verdict.WRONG if found == self.old else Verdict.LOST, f"the copy of {self.name} is missing"
        if self.grown_from is not None and len(content) >= self.grown_from and self.content.startswith(content):
            return None
        if found == self.old:
            return Verdict.WRONG, f"the copy of {self.name} is still the old one"
        return Verdict.WRONG, f"the copy of {self.name} has {found}; the source has {self.versions[-1]}"

    def judge_copy_if_changed(self) -> Finding | None:
        """For looking often while transfers run: a reader must never meet half a file, or none."""
        try:
            status = self.copy.stat()
            seen: tuple[int, ...] = (status.st_ino, status.st_size, status.st_ctime_ns)
        except FileNotFoundError:
            seen = (0,)
        before, self.last_seen = self.last_seen, seen
        return self.judge_copy(must_be_new=False) if seen != before else None

    def judge_source(self) -> Finding | None:
        found, written = fingerprint(read(self.source)), fingerprint(self.content)
        return None if found == written else (Verdict.LOST, f"the source {self.name} had {written}, and has {found}")

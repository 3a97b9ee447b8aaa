"""Plays the rounds: edits, concurrent commands under a mishap, and then a fetch and a sync in peace."""

import random
import time
from collections import Counter
from statistics import median

from .audit import Finding, Verdict
from .plan import GROWING_FILE, JOB, REWRITTEN_FILE, Accident, Command, Edit, Round, Side
from .site import PATIENCE_SECONDS, Running, Site, Strike

LOOK_SECONDS = 0.01


class Rounds:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.injected: Counter[str] = Counter()
        self.outcomes: Counter[str] = Counter()
        # The first evidence for each round, verdict and file or command.
        self.findings: dict[tuple[int, Verdict, str], str] = {}
        # Commands that failed or met a conflict although no fault struck. They harm no file, so they fail no audit.
        self.refusals: list[str] = []
        # How long the commands of each round took, so that the next mishap comes while they are at work.
        self.durations = [0.5]
        for file in site.every_file():
            file.begin_round(Edit.REPLACE, random.Random(file.name))
        for line in f"run --key {JOB} job.yaml", "sync":
            if not (command := site.run(line)).has_succeeded():
                raise RuntimeError(str(command))

    def note(self, planned: Round, subject: str, when: object, finding: Finding | None) -> None:
        if finding:
            self.findings.setdefault((planned.number, finding[0], subject), f"{planned}\n  {when}: {finding[1]}")

    def play(self, planned: Round) -> None:
        chance = random.Random(planned.seed)
        for (side, name), edit in planned.edits.items():
            self.site.files[side][name].begin_round(edit, chance)
        strike = Strike(self.site, planned)
        try:
            failed = self.storm(planned, strike, chance)
        finally:
            strike.lift()
        if strike.has_struck:
            self.injected[planned.mishap.value if isinstance(planned.mishap, Accident) else str(planned.mishap)] += 1
        elif not planned.rewrites:
            self.refusals += [f"{planned}\n  {command}" for command in failed]
        self.injected.update(["files grew"] * planned.grows + ["files were rewritten in place"] * planned.rewrites)
        self.judge_all(planned, "after the commands", must_be_new=False)
        self.recover(planned)

    def storm(self, planned: Round, strike: Strike, chance: random.Random) -> list[Running]:
        """Runs the commands and watches the copies until all have ended. Gives those that failed."""
        began, usual = time.monotonic(), median(self.durations) * 0.8
        waiting, failed = list(planned.commands), []
        running: dict[Running, Command] = {}
        if planned.moment == 0:
            strike.begin([])
        while waiting or running:
            now = time.monotonic()
            progress = (now - began) / usual
            for command in [command for command in waiting if command.moment <= progress]:
                waiting.remove(command)
                running[self.site.start(command.line)] = command
            if strike.began is None and progress >= planned.moment:
                strike.begin(list(running))
            if strike.began is not None and now >= strike.began + planned.seconds:
                strike.lift()
            self.write_meanwhile(planned, progress, chance)
            for file in self.site.every_file():
                self.note(planned, file.name, "while the commands ran", file.judge_copy_if_changed())
            for one in [one for one in running if one.process.poll() is not None or now > began + PATIENCE_SECONDS]:
                if not self.judge_end(planned, one, running.pop(one).source):
                    failed.append(one)
            time.sleep(LOOK_SECONDS)
        self.durations.append(time.monotonic() - began)
        return failed

    def write_meanwhile(self, planned: Round, progress: float, chance: random.Random) -> None:
        """The rewriting stops, so that a command that tries again can succeed. The growing does not."""
        for files in self.site.files.values():
            if planned.grows:
                files[GROWING_FILE].grow(chance.randbytes(500))
            if planned.rewrites and progress < 1 and chance.random() < 0.2:
                files[REWRITTEN_FILE].rewrite()

    def judge_end(self, planned: Round, command: Running, source: Side) -> bool:
        """Gives whether it succeeded."""
        if not command.ends_within(0):
            self.note(planned, command.line, f"after {PATIENCE_SECONDS} s", (Verdict.STUCK, str(command)))
        has_succeeded = command.has_succeeded()
        self.outcomes[f"{command.line.split()[0]} {'succeeded' if has_succeeded else 'failed'}"] += 1
        for file in self.site.files[source].values():
            if finding := file.judge_copy(must_be_new=has_succeeded):
                self.note(planned, file.name, command, (finding[0] if has_succeeded else Verdict.LOST, finding[1]))
        return has_succeeded

    def judge_all(self, planned: Round, when: str, must_be_new: bool) -> None:
        for file in self.site.every_file():
            self.note(planned, file.name, when, file.judge_copy(must_be_new))
            self.note(planned, file.name, when, file.judge_source())

    def recover(self, planned: Round) -> None:
        """Whatever the round left behind, a user must be able to bring both sides in step again."""
        for file in self.site.every_file():
            file.settle()
        last = self.site.run(f"fetch --force {JOB}")
        if last.has_succeeded():
            # Without --force first: this is the sync that would send a damaged copy back unasked.
            last = self.site.run("sync")
            if not last.has_succeeded() or "warning:" in last.output():
                self.refusals.append(f"{planned}\n  afterwards, {last}")
                last = self.site.run("sync --force")
        if last.has_succeeded():
            self.judge_all(planned, "after a fetch and a sync in peace", must_be_new=True)
        else:
            self.note(planned, "recovery", "afterwards", (Verdict.STUCK, str(last)))

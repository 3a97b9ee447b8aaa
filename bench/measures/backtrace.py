"""What `--backtrace` costs a job that does not crash."""

from statistics import median

from testbed import ROOT, Login

from .setting import QUICK, Row, Setting, duration, timed_in_shell

LIMIT = 0.01
# Steps of the program, and pairs of runs. A pair scatters by 3%, so it takes this many to tell 1%.
FULL_SIZE, QUICK_SIZE = (10_000, 57), (200, 3)


def in_pairs(login: Login, job: str, steps: int, count: int) -> list[tuple[float, float]]:
    """The seconds with `--backtrace`, and without. The two kinds of run take turns to go first."""
    pairs = []
    for turn in range(count):
        seconds = {}
        for is_traced in turn % 2 == 0, turn % 2 == 1:
            run = ["proxyctl", "run", "--in", job, "-N", "2", *["--backtrace"] * is_traced]
            (seconds[is_traced],) = timed_in_shell(login, 1, *run, "--", "./stepping", str(steps))
        pairs.append((seconds[True], seconds[False]))
    return pairs


def cost(setting: Setting) -> list[Row]:
    """Two MPI ranks on two nodes, so that both tracers look for the alarm. Each rank has a core of its own."""
    login, (steps, rounds) = setting.remote, QUICK_SIZE if setting.sizes is QUICK else FULL_SIZE
    (login.home / "stepping.c").write_text((ROOT / "tests/programs/stepping_mpi.c").read_text())
    login.run("mpicc.openmpi", "-O2", "-g", "stepping.c", "-o", "stepping")
    job = login.run("proxyctl", "alloc", "-N", "2").strip()
    # The first run also starts the agent.
    in_pairs(login, job, 0, 1)
    empty, pairs = in_pairs(login, job, 0, rounds), in_pairs(login, job, steps, rounds)
    login.run("proxyctl", "cancel", job)
    login.stop_daemon()
    ratios, fixed = [traced / plain for traced, plain in pairs], median(traced - plain for traced, plain in empty)
    spread = f"{median(ratios):.3f}x (pairs from {min(ratios):.3f} to {max(ratios):.3f})"
    measure, target = "`run --backtrace` of 2 MPI ranks that do not crash", f"under {LIMIT:.0%} more"
    return [
        Row(measure, *medians(pairs), spread, target, median(ratios) < 1 + LIMIT),
        Row("The same, of ranks that end at once", *medians(empty), f"{fixed * 1000:+.0f} ms"),
    ]


def medians(pairs: list[tuple[float, float]]) -> tuple[str, str]:
    traced, plain = (duration(median(side)) for side in zip(*pairs, strict=True))
    return traced, f"without it {plain}"

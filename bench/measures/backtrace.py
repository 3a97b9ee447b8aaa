"""What `--backtrace` costs a job that does not crash."""

from statistics import median

from testbed import ROOT

from .setting import QUICK, Row, Setting, duration, timed_in_shell

LIMIT = 0.01
# Steps of the program, and pairs of runs.
FULL_SIZE, QUICK_SIZE = (800, 7), (200, 1)


def cost(setting: Setting) -> list[Row]:
    """Two MPI ranks on two nodes, so that both tracers look for the alarm. The two kinds of run take turns."""
    login, (steps, rounds) = setting.remote, QUICK_SIZE if setting.sizes is QUICK else FULL_SIZE
    (login.home / "stepping.c").write_text((ROOT / "tests/programs/stepping_mpi.c").read_text())
    login.run("mpicc.openmpi", "-O2", "-g", "stepping.c", "-o", "stepping")
    job = login.run("proxyctl", "alloc", "-N", "2").strip()
    pairs = []
    for turn in range(rounds):
        seconds = {}
        for is_traced in turn % 2 == 0, turn % 2 == 1:
            run = ["proxyctl", "run", "--in", job, "-N", "2", *["--backtrace"] * is_traced]
            (seconds[is_traced],) = timed_in_shell(login, 1, *run, "--", "./stepping", str(steps))
        pairs.append((seconds[True], seconds[False]))
    login.run("proxyctl", "cancel", job)
    login.stop_daemon()
    ours, theirs = (median(side) for side in zip(*pairs, strict=True))
    ratio = median(traced / plain for traced, plain in pairs)
    measure = "`run --backtrace` of 2 MPI ranks that do not crash"
    peer, target = f"without it {duration(theirs)}", f"under {LIMIT:.0%} more"
    return [Row(measure, duration(ours), peer, f"{ratio:.3f}x", target, ratio < 1 + LIMIT)]

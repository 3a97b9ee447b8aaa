"""Rank 1 waits for a message that nobody sends, and the others in a barrier. Each has a thread that sleeps."""

import threading
import time

from mpi4py import MPI  # type: ignore[import-not-found]


def exchange(_: int) -> None:
    MPI.COMM_WORLD.recv(source=0)  # at: receive


def finish_step() -> None:
    MPI.COMM_WORLD.Barrier()  # at: barrier


def monitor() -> None:
    time.sleep(300)


threading.Thread(target=monitor, daemon=True).start()
if MPI.COMM_WORLD.rank == 1:
    list(map(exchange, [0]))
finish_step()

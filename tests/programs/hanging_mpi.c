// Rank 1 waits for a message that nobody sends, and the others in a barrier. With "loop", all pass barriers for ever.
#include <mpi.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) static int exchange(void) {
    static int value;
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // at: receive
    return value;
}

static inline void finish_step(void) {
    MPI_Barrier(MPI_COMM_WORLD); // at: barrier
}

int main(int argc, char **argv) {
    int rank;
    alarm(300);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc > 1 && !strcmp(argv[1], "loop"))
        for (long step = 0; step < 1L << 60; step++) MPI_Barrier(MPI_COMM_WORLD);
    else if (rank == 1)
        exchange();
    else
        finish_step();
    return MPI_Finalize();
}

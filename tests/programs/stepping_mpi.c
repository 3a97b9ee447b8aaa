/* Computes and reduces in turns, for as many steps as its argument says. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

/* The testbed's nodes are one machine, and each gives its rank the first core. Ranks that poll there take turns by ticks. */
static void take_own_core(int rank) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(rank, &cores);
    if (sched_setaffinity(0, sizeof cores, &cores)) {
        perror("each rank needs a core of its own");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int count, char **words) {
    int rank;
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    take_own_core(rank);
    double value = 1;
    for (int step = atoi(words[1]); step > 0; step--) {
        for (int round = 0; round < 200000; round++) value = value * 0.999999 + 1e-6;
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    printf("%f\n", value);
    return MPI_Finalize();
}

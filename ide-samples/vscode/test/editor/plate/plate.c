/* A program to debug. With `crash`, rank 1 fails an assertion; with `hang`, the ranks wait for a file `go`. */
#include <assert.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static double relax(int rank, int step) {
    double residual = rank == 2 ? NAN : step + rank / 2.0;
    double scaled = 2 * residual; /* first */
    scaled += step;               /* second */
    return scaled;                /* third */
}

static void exchange(void) {
    while (access("go", F_OK) != 0) sleep(1); /* odd */
}

static void finish_step(void) {
    while (access("go", F_OK) != 0) sleep(1); /* usual */
}

int main(int argc, char **argv) {
    int rank;
    const char *mode = argc > 1 ? argv[1] : "";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("rank %d begins\n", rank);
    fflush(stdout);
    if (strcmp(mode, "hang") == 0) {
        if (rank == 2) exchange();
        else finish_step();
    }
    assert(strcmp(mode, "crash") != 0 || rank != 1); /* crash */
    MPI_Barrier(MPI_COMM_WORLD);
    relax(rank, 1);
    return MPI_Finalize();
}

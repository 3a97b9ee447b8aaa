/* A program to step through. With `crash`, rank 1 dies; with `wait`, the ranks idle until there is a file `go`. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct grid {
    int rank;
    double cells[250];
};

static double relax(struct grid *grid, int step) {
    double residual = grid->rank == 2 ? NAN : step + grid->rank / 2.0; /* first */
    grid->cells[200 + step] = residual;                                /* second */
    return residual;
}

static void idle(int rank) {
    while (access("go", F_OK) != 0) {
        usleep(20000);
    }
    printf("rank %d goes on\n", rank);
    fflush(stdout);
}

int main(int argc, char **argv) {
    struct grid grid = {0};
    const char *mode = argc > 1 ? argv[1] : "";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &grid.rank);
    printf("rank %d \033]0;title\007\033[2Jbegins\n", grid.rank);
    fflush(stdout);
    if (strcmp(mode, "wait") == 0) {
        idle(grid.rank);
    }
    for (int step = 0; step < 3; step++) {
        relax(&grid, step); /* call */
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (strcmp(mode, "crash") == 0 && grid.rank == 1) {
        *(volatile int *)0 = 1; /* crash */
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}

#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

/* Each step waits for its file, so that a test decides when output appears. */
static void await(int step) {
    char name[32];
    snprintf(name, sizeof name, "step-%d", step);
    while (access(name, F_OK) != 0) usleep(50000);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("rank %d of %d is \033[32mready\033[0m\n", rank, size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) fprintf(stderr, "the mesh is coarse\n");
    for (int step = 1; step <= 3; step++) {
        await(step);
        if (rank == 0) printf("step %d: residual %.0e\n", step, 1e-2 / (step * step));
    }
    if (rank == 0) {
        FILE *result = fopen("result.csv", "w");
        fprintf(result, "ranks,%d\n", size);
        fclose(result);
    }
    return MPI_Finalize();
}

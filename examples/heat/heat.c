/* A cold rod whose ends are held at 100 degrees. Each rank has one piece of it.
 * It has one mistake on purpose, which docs/tutorial.md finds. */
#include <mpi.h>
#include <stdio.h>

enum { CELLS = 2, STEPS = 80 };

/* u[1] to u[CELLS] are this rank's cells. u[0] and u[CELLS + 1] are what lies to their left and right. */
static void exchange(double *u, int rank, int size) {
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, left, 0, &u[CELLS + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&u[CELLS], 1, MPI_DOUBLE, right, 0, &u[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) u[0] = 100;
    if (rank == size) u[CELLS + 1] = 100;
}

static void relax(double *u) {
    for (int i = 1; i <= CELLS; i++) u[i] = (u[i - 1] + u[i + 1]) / 2;
}

static void save(const double *rod, int cells) {
    FILE *file = fopen("rod.csv", "w");
    if (!file) {
        perror("rod.csv");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int i = 0; i < cells; i++) fprintf(file, "%d,%.0f\n", i, rod[i]);
    fclose(file);
    printf("left end %.0f, right end %.0f\n", rod[0], rod[cells - 1]);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    double u[CELLS + 2] = {0}, rod[CELLS * size];
    for (int step = 0; step < STEPS; step++) {
        exchange(u, rank, size);
        relax(u);
    }
    MPI_Gather(&u[1], CELLS, MPI_DOUBLE, rod, CELLS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (rank == 0) save(rod, CELLS * size);
    MPI_Finalize();
    return 0;
}

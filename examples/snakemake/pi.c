/* pi CASE RESULT: integrates 4 / (1 + x^2) from 0 to 1, over as many intervals as the file CASE says. */
#include <mpi.h>
#include <stdio.h>

static void fail(const char *path) {
    fprintf(stderr, "pi: cannot use %s\n", path);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

int main(int argc, char **argv) {
    int rank, size;
    long intervals = 0;
    double part = 0, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc != 3) fail("these arguments");
    FILE *input = fopen(argv[1], "r");
    if (!input || fscanf(input, "%ld", &intervals) != 1) fail(argv[1]);
    for (long i = rank; i < intervals; i += size) {
        double x = (i + 0.5) / intervals;
        part += 4 / (1 + x * x) / intervals;
    }
    MPI_Reduce(&part, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        FILE *output = fopen(argv[2], "w");
        if (!output || fprintf(output, "%6ld intervals: %.10f\n", intervals, sum) < 0 || fclose(output)) fail(argv[2]);
    }
    MPI_Finalize();
    return 0;
}

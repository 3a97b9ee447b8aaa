/* Computes and reduces in turns, for as many steps as its argument says. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **words) {
    MPI_Init(&count, &words);
    double value = 1;
    for (int step = atoi(words[1]); step > 0; step--) {
        for (int round = 0; round < 200000; round++) value = value * 0.999999 + 1e-6;
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    printf("%f\n", value);
    return MPI_Finalize();
}

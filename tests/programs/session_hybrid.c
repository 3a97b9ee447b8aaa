/* For the debugger's tests, which find lines by their "at:" comments. */
#include <mpi.h>
#include <omp.h>

int twice(int);

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    int answer = twice(21); // at: call
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) MPI_Barrier(MPI_COMM_WORLD); // at: worker
    MPI_Finalize();
    return answer != 42;
}

/* Runs until each rank has had USR1, and counts that in the file "saved". With as many saves as its argument, it is done. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t asked;

static void ask(int number) { asked = number; }

int main(int argc, char **argv) {
    int rank, size, saves = 0;
    signal(SIGUSR1, ask);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    FILE *file = fopen("saved", "r");
    if (file && fscanf(file, "%d", &saves) != 1) return 2;
    if (saves < atoi(argv[1])) {
        while (!asked) usleep(20000);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            if (!(file = fopen("saved", "w"))) return 2;
            fprintf(file, "%d\n", saves + 1);
            fclose(file);
            printf("%d ranks saved\n", size);
        }
    } else if (rank == 0) {
        printf("%d ranks finished\n", size);
    }
    MPI_Finalize();
    return 0;
}

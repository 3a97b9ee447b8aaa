/* For the debugger's tests. The argument names a scene. Tests find lines by their "at:" comments. */
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int rank, size, calls;
volatile long rounds;

int count(void) { return ++calls; }

int hang(void) {
    for (;;) pause();
}

static int exchange(int value) {
    int sum = 0; // at: exchange
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); // at: reduce
    return sum; // at: reduced
}

static void steps(void) {
    int sum = exchange(rank); // at: call
    printf("sum %d\n", sum); // at: print
    MPI_Barrier(MPI_COMM_WORLD); // at: barrier
    MPI_Request request; int done = 0; MPI_Ibarrier(MPI_COMM_WORLD, &request); // at: request
    while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE); // at: poll
    int (*twice)(int) = (int (*)(int))dlsym(dlopen("./plugin.so", RTLD_NOW), "twice");
    if (rank == 1) *(volatile int *)0 = twice(sum); // at: crash
    MPI_Barrier(MPI_COMM_WORLD); // at: last
}

static void rest(void) {
    usleep(1000); // at: rest
}

/* Tells its pid, and works until the file "go" appears. */
static void loop(void) {
    char name[32];
    snprintf(name, sizeof name, "pid-%d", rank);
    FILE *file = fopen(name, "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    for (; access("go", F_OK); rounds++) rest();
    printf("done\n"); // at: done
}

int main(int argc, char **argv) {
    sigset_t all; // Before MPI starts its threads.
    sigfillset(&all); // at: entry
    if (!strcmp(argv[1], "deaf")) sigprocmask(SIG_BLOCK, &all, NULL);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    strcmp(argv[1], "steps") ? loop() : steps(); // at: scene
    MPI_Finalize();
    return 0;
}

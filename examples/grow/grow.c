/* A master that grows its job, spawns a worker on each new node, collects their answers and shrinks.
 *
 *   mpicc grow.c -o grow
 *   proxyctl run --elastic -t 10m -- ./grow [NODES [DEPTH [ROUNDS]]]
 *
 * With a DEPTH above 1, each worker is a master itself. docs/growing.md explains the rest.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char here[MPI_MAX_PROCESSOR_NAME];

static void fail(const char *what) {
    fprintf(stderr, "%s: %s failed\n", here, what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Starts one worker on `host`, and returns the way to it. */
static MPI_Comm spawn(char *program, const char *host, int nodes, int depth) {
    char nodes_text[16], depth_text[16], *arguments[] = {nodes_text, depth_text, NULL};
    MPI_Comm worker;
    MPI_Info where;
    snprintf(nodes_text, sizeof nodes_text, "%d", nodes);
    snprintf(depth_text, sizeof depth_text, "%d", depth);
    MPI_Info_create(&where);
    MPI_Info_set(where, "host", host);
#ifdef OPEN_MPI
    MPI_Info_set(where, "add-host", host); /* Open MPI refuses a host that it was not told of. */
#endif
    MPI_Comm_spawn(program, arguments, 1, where, 0, MPI_COMM_SELF, &worker, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&where);
    return worker;
}

/* Returns the number of workers that ran below this process. */
static int lead(char *program, int nodes, int depth) {
    char command[128], allocation[65], hosts[4096];
    snprintf(command, sizeof command, "proxyctl grow -N %d --timeout 5m", nodes);
    FILE *grow = popen(command, "r");
    if (!grow || fscanf(grow, "%64s %4095s", allocation, hosts) != 2) fail(command);
    pclose(grow);

    int count = 0, total = 0;
    MPI_Comm *workers = malloc(nodes * sizeof *workers);
    char *rest = hosts;
    for (char *host; count < nodes && (host = strtok_r(rest, ",", &rest));) {
        printf("%s was granted %s\n", here, host);
        workers[count++] = spawn(program, host, nodes, depth - 1);
    }
    for (int i = 0; i < count; i++) {
        char name[MPI_MAX_PROCESSOR_NAME];
        int below;
        MPI_Recv(name, sizeof name, MPI_CHAR, 0, 0, workers[i], MPI_STATUS_IGNORE);
        MPI_Recv(&below, 1, MPI_INT, 0, 0, workers[i], MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&workers[i]);
        printf("%s heard from a worker on %s\n", here, name);
        total += 1 + below;
    }
    free(workers);
    fflush(stdout);

    snprintf(command, sizeof command, "proxyctl shrink %s >/dev/null", allocation);
    if (system(command) != 0) fail(command);
    return total;
}

int main(int argc, char **argv) {
    int length, rank, total = 0;
    MPI_Comm master;
    MPI_Init(&argc, &argv);
    MPI_Get_processor_name(here, &length);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_parent(&master);
    int nodes = argc > 1 ? atoi(argv[1]) : 1, depth = argc > 2 ? atoi(argv[2]) : 1;
    int rounds = argc > 3 ? atoi(argv[3]) : 1;

    for (int round = 0; rank == 0 && depth > 0 && round < rounds; round++) total += lead(argv[0], nodes, depth);
    if (master != MPI_COMM_NULL) {
        MPI_Send(here, sizeof here, MPI_CHAR, 0, 0, master);
        MPI_Send(&total, 1, MPI_INT, 0, 0, master);
        MPI_Comm_disconnect(&master);
    } else if (rank == 0) {
        printf("workers in all: %d\n", total);
    }
    MPI_Finalize();
    return 0;
}

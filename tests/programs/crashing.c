/* Fails in the way that its first argument names, on the rank that the second names. The others wait.
 * A comment `at: WAY` marks the line that must be reported. With -DWITH_MPI it is an MPI program.
 * Without a second argument, its last rank fails. */
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static int *volatile nowhere;
static volatile int zero;
static sigjmp_buf escape;

static void *store(void *unused) {
    *nowhere = 1; /* at: crash segv thread handler_exits handler_aborts */
    return unused;
}

static int recurse(int depth) { volatile char room[512]; room[0] = depth; return zero ? 0 : recurse(depth + 1) + room[0]; } /* at: overflow */

static void jump(int signal) { siglongjmp(escape, signal); }
static void leave(int signal) { _exit(signal + 50); }
static void give_up(int signal) { (void)signal; abort(); }
static void echo(int signal) { (void)!write(1, signal == SIGUSR1 ? "usr1\n" : "usr2\n", 5); }

static void recover(void) {
    signal(SIGSEGV, jump);
    for (volatile int round = 0; round < 100; round++)
        if (!sigsetjmp(escape, 1)) store(NULL);
}

/* Runs a program to which ptrace(2) is forbidden, as in some containers. */
static void forbid_ptrace(char **command) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, rules};
    if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        execv(command[0], command);
    abort();
}

static void wait_for_ever(void) {
    for (;;) pause(); /* at: waiting */
}

static void *rest(void *unused) {
    for (;;) pause();
    return unused;
}

/* Leaves SIGTERM to another thread, as the kernel does when the main one is busy with a signal. */
static void wait_deaf(void) {
    pthread_t thread;
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    if (!pthread_create(&thread, NULL, rest, NULL) && !pthread_sigmask(SIG_BLOCK, &term, NULL)) wait_for_ever();
}

#define WAY(name) (!strcmp(way, name))

static void fail(const char *way) {
    pthread_t thread;
    if (WAY("handler_exits")) signal(SIGSEGV, leave);
    if (WAY("handler_aborts")) signal(SIGSEGV, give_up);
    if (WAY("segv") || WAY("handler_exits") || WAY("handler_aborts")) store(NULL);
    if (WAY("thread") && !pthread_create(&thread, NULL, store, NULL)) pthread_join(thread, NULL);
    if (WAY("recovers") || WAY("recovers_first")) recover();
    assert(!WAY("assert") && !WAY("recovers_first")); /* at: assert recovers_first */
    if (WAY("fpe")) zero = getpid() / zero + raise(SIGFPE); /* at: fpe */
    if (WAY("overflow")) recurse(0);
    if (WAY("kill")) raise(SIGKILL); /* at: kill */
    if (WAY("hang")) wait_for_ever();
    if (WAY("deaf")) wait_deaf();
    if (WAY("epoll")) {
        /* The child's SIGCHLD is ignored, so it must not end the wait. */
        struct epoll_event event;
        if (!fork()) _exit(usleep(50000));
        exit(epoll_wait(epoll_create1(0), &event, 1, 300));
    }
    if (WAY("echo")) {
        signal(SIGUSR1, echo);
        signal(SIGUSR2, echo);
        (void)!write(1, "ready\n", 6);
        while (access("go", F_OK)) usleep(10000);
        store(NULL);
    }
#ifdef WITH_MPI
    if (WAY("deadlock")) MPI_Barrier(MPI_COMM_WORLD);
    if (WAY("mpi_abort")) MPI_Abort(MPI_COMM_WORLD, 3); /* at: mpi_abort */
#endif
}

int main(int count, char **words) {
    if (!strcmp(words[1], "forbid")) forbid_ptrace(words + 2);
    int culprit = count > 2 ? atoi(words[2]) : 0, rank = getenv("RMPROXY_RANK") ? atoi(getenv("RMPROXY_RANK")) : 0;
#ifdef WITH_MPI
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (count < 3) culprit = size - 1;
    if (rank != culprit) MPI_Ssend(NULL, 0, MPI_INT, culprit, 0, MPI_COMM_WORLD); /* at: sending */
    /* It fails only when all the others are in that call, which nothing answers. */
    for (int other = 0; other < size; other++)
        if (other != culprit) MPI_Probe(other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    fail(words[1]);
    MPI_Finalize();
#else
    if (rank == culprit) fail(words[1]);
    else wait_for_ever();
#endif
    return 0;
}

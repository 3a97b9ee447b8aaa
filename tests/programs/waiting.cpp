// Waits in the way that its argument names. It fails if a look at it disturbs it.
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define KEPT __attribute__((noinline))
static volatile long counter;
static std::atomic<long> received;

namespace heat {
template <typename T, int N> struct Grid {
    __attribute__((always_inline)) void rest() {
        sleep(300); // at: rest
    }
    KEPT void step(const std::vector<T> &) {
        rest(); // at: step
        counter = 1;
    }
};
}

KEPT static void compute() { for (;;) counter = counter + 1; }

KEPT static void in_parallel() {
#pragma omp parallel num_threads(4)
    {
        if (omp_get_thread_num() >= 2) compute();
    }
    counter = 1;
}

// Any stop makes it fail with EINTR.
KEPT static void await_event() {
    epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1); // at: event
    abort();
}

// A stop would cut it short.
KEPT static void *fill_pipe(void *) {
    static char bytes[1 << 20];
    int ends[2];
    if (!pipe(ends) && write(ends[1], bytes, sizeof bytes)) counter = 1;
    abort();
}

// The parent of vfork cannot be stopped, like one whose file system hangs.
KEPT static void await_child() {
    if (!vfork()) _exit(sleep(300)); // at: child
    counter = 1;
}

KEPT static void descend(int depth) {
    volatile char large[4096];
    large[0] = 0;
    if (depth) descend(depth - 1); else sleep(300);
    counter = large[0];
}

KEPT static void in_handler(int) { sleep(300); counter = 1; }

// Real-time signals queue, so each must arrive. The waits between them are so short that a stop can meet them anywhere.
// Only a tracer that is killed at that moment may leave one interrupted.
KEPT static int count_signals() {
    signal(SIGRTMIN, [](int) { received++; });
    int poller = epoll_create1(0);
    long sent = 0;
    for (epoll_event event; access("go", F_OK); sent++) {
        raise(SIGRTMIN);
        if (sent % 64 == 0 && epoll_wait(poller, &event, 1, 1) && access("killing", F_OK)) return 2;
    }
    return sent != received;
}

int main(int, char **argv) {
    std::string way = argv[1];
    pthread_t thread;
    alarm(300);
    if (way == "hidden") prctl(PR_SET_DUMPABLE, 0);
    if (way == "busy") compute();
    if (way == "threads") in_parallel();
    if (way == "event" && !pthread_create(&thread, nullptr, fill_pipe, nullptr)) await_event();
    if (way == "child") await_child();
    if (way == "deep") descend(500);
    if (way == "handler" && signal(SIGURG, in_handler) != SIG_ERR) raise(SIGURG);
    if (way == "signals") return count_signals();
    heat::Grid<double, 3>().step({});
}

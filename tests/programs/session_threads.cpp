// For the debugger's tests, which find lines by their "at:" comments.
#include <omp.h>
#include <vector>

static int down(int depth) { return down(depth + 1) + 1; } // at: down

int main(int argc, char **) {
    std::vector<int> cells(2); // at: entry
    cells.push_back(7); // at: push
#pragma omp parallel num_threads(2) // at: parallel
    if (omp_get_thread_num() == 1) {
        cells[0] = 1; // at: worker
        cells[1] = 2; // at: second
    }
    return argc > 1 ? down(0) : cells.at(9); // at: throw
}

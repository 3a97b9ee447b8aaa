// The last rank ends with an exception that the C++ library throws, once the others wait for it.
#include <mpi.h>
#include <vector>

int main(int count, char **words) {
    MPI_Init(&count, &words);
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank != size - 1) MPI_Ssend(nullptr, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD); // at: sending
    for (int other = 0; other < size - 1; other++) MPI_Probe(other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return std::vector<int>(1).at(size); // at: crash
}

! The last rank writes through a null pointer, once the others wait for it. gfortran's handler raises the signal again.
program crashing
  use mpi
  integer, pointer :: nowhere => null()
  integer :: rank, ranks, other, error, values(1)
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  if (rank /= ranks - 1) call MPI_Ssend(rank, 1, MPI_INTEGER, ranks - 1, 0, MPI_COMM_WORLD, error) ! at: sending
  do other = 0, ranks - 2
    call MPI_Probe(other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end do
  if (command_argument_count() == 0) values(ranks) = 1 ! at: bounds
  nowhere = 1 ! at: crash
end program

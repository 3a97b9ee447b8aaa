! Rank 1 waits for a message that nobody sends, and the others in a barrier, each through another of MPI's bindings.
module halo
contains
  subroutine exchange()
    use mpi_f08
    integer :: value
    call MPI_Recv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! at: receive
  end subroutine
end module

subroutine finish_step()
  use mpi
  integer :: error
  call MPI_Barrier(MPI_COMM_WORLD, error) ! at: barrier
end subroutine

program heat
  use halo
  use mpi
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 1) call exchange()
  call finish_step()
  call MPI_Finalize(error)
end program

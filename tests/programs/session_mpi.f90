! For the debugger's tests, which find lines by their "at:" comments.
subroutine meet()
  use mpi
  implicit none
  integer :: failure
  call MPI_Barrier(MPI_COMM_WORLD, failure) ! at: barrier
end subroutine

program relay ! at: entry
  use mpi
  implicit none
  integer :: failure, rank
  call MPI_Init(failure)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, failure)
  call meet() ! at: call
  print *, 'met' ! at: after
  call MPI_Finalize(failure)
end program

! For the debugger's tests, which find lines by their "at:" comments.
subroutine meet()
  use mpi
  implicit none
  integer :: failure
  call MPI_Barrier(MPI_COMM_WORLD, failure) ! at: barrier
end subroutine

program relay
  use mpi
  implicit none
  integer :: failure
  call MPI_Init(failure) ! at: entry
  call meet() ! at: call
  call MPI_Finalize(failure) ! at: after
end program

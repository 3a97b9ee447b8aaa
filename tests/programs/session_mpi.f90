! For the debugger's tests, which find lines by their "at:" comments.
program relay ! at: entry
  use mpi
  implicit none
  integer :: rank, failure
  call MPI_Init(failure)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, failure)
  call meet() ! at: call
  call MPI_Finalize(failure) ! at: after
contains
  subroutine meet()
    call MPI_Barrier(MPI_COMM_WORLD, failure) ! at: barrier
  end subroutine ! at: met
end program

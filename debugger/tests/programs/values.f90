! Values of every kind that a debugger unfolds.
subroutine stop()
end

program values
  type point
    real :: x = 1
    integer, allocatable :: k(:)
  end type
  real(8), allocatable :: u(:,:), big(:,:,:), later(:)
  type(point), target :: points(2)
  type(point), pointer :: p
  character(len=4) :: word = 'hi'
  complex :: z = (1, 2)
  allocate(u(0:2,2), big(200,200,200))
  u = reshape([1, 2, 3, 4, 5, 6], [3, 2])
  big = 0
  big(200,200,200) = 9
  points(2)%k = [7, 8]
  p => points(2)
  call stop()
  later = [1]
  print *, u, word, z, p%x, later
end

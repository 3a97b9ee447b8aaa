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
  real :: long(300,0:299), zero = 0
  integer :: i, size = 4
  complex :: z = (1, 2)
  allocate(u(0:2,2), big(200,200,50))
  u = reshape([1, 2, 3, 4, 5, 6], [3, 2])
  big = 0
  big(200,200,50) = 9
  points(2)%k = [7, 8]
  p => points(2)
  long = reshape([(i / 10.0, i = 1, 90000)], [300, 300])
  long(7,250) = zero / zero
  call stop()
  later = [1]
  print *, u, word, z, p%x, later, size
end

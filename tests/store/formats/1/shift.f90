program shift
  implicit none
  integer, parameter :: n = 2048
  real(8), save :: a(n, n)
  integer :: i, j
  a = 1.5d0
  !$loopwright loop=shift
  do i = 1, n
    do j = 1, n
      a(i, j) = 2 * a(i, j) + i
    end do
  end do
  print *, sum(a)
end program

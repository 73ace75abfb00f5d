program solve
  implicit none
  real(8) :: l(-3:43, -3:43), x(-3:43, 29)
  integer :: i, j, k, last
  last = merge(2, 43, command_argument_count() > 0)
  l = reshape([(1d0 / (40 + mod(i, 13)), i = 1, size(l))], shape(l))
  x = reshape([(1d0 / i, i = 1, size(x))], shape(x))
  !$loopwright loop=forward
  do i = -3, last
    do j = 1, 29
      do k = -3, i - 1
        x(i, j) = x(i, j) - l(i, k) * x(k, j)
      end do
    end do
  end do
  print '(z16)', x
  print *, i, j, k
end program

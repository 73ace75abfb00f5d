module products
  implicit none
contains
  subroutine multiply(n, a, b, c)
    integer, intent(in) :: n
    double precision, intent(in) :: a(n, n), b(n, n)
    double precision, intent(out) :: c(n, n)
    integer :: i, j, k
    !$loopwright loop=product
    do i = 1, n
      do j = 1, n
        c(i, j) = 0
        do k = 1, n
          c(i, j) = c(i, j) + a(i, k) * b(k, j)
        end do
      end do
    end do
  end subroutine

  ! The race stores its matrices by rows, which swaps the factors.
  subroutine by_rows(n, a, b, c) bind(c, name='matmul')
    use iso_c_binding
    integer(c_int), value :: n
    real(c_double) :: a(*), b(*), c(*)
    call multiply(n, b, a, c)
  end subroutine
end module

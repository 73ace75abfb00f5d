program main
  use products
  implicit none
  double precision, allocatable :: a(:, :), b(:, :), c(:, :)
  character(16) :: argument
  integer :: n, i
  call get_command_argument(1, argument)
  read (argument, *) n
  a = reshape([(mod(i, 97) / 97d0, i = 1, n * n)], [n, n])
  b = reshape([(mod(i, 89) / 89d0, i = 1, n * n)], [n, n])
  allocate (c(n, n))
  call multiply(n, a, b, c)
  print *, sum(c)
end program

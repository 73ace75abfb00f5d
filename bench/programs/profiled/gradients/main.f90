! Arguments: the vertices of a cell, the equations and the dimensions. Prints the kernel's seconds, and a hash of its results.
program main
  implicit none
  integer, parameter :: cells = 500
  integer :: sizes(3), k
  integer(8) :: hash
  integer(8), allocatable :: bits(:)
  character(8) :: word
  real(8) :: start, finish
  real(8), allocatable :: normal(:), unknown(:), volume(:), gradient(:)
  do k = 1, 3
    call get_command_argument(k, word)
    read (word, *) sizes(k)
  end do
  normal = [(1d0 / (1 + mod(k, 17)), k = 1, sizes(3) * sizes(1) * cells)]
  unknown = [(1d0 / (3 + mod(k, 29)), k = 1, sizes(2) * sizes(1) * cells)]
  volume = [(1d0 / (2 + mod(k, 7)), k = 1, cells)]
  allocate (gradient(sizes(2) * sizes(3) * cells))
  call cpu_time(start)
  do k = 1, 3000
    call gradients(cells, sizes(1), sizes(2), sizes(3), normal, unknown, volume, gradient)
  end do
  call cpu_time(finish)
  bits = transfer(gradient, [0_8])
  hash = 0
  do k = 1, size(bits)
    hash = ieor(ishftc(hash, 7), bits(k))
  end do
  print '(f9.6, /, i0)', finish - start, hash
end program

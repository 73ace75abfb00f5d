! The gradient of each equation's unknown in each cell of a mesh. The inner loops have 3 to 5 trips.
subroutine gradients(cells, vertices, equations, dimensions, normal, unknown, volume, gradient)
  implicit none
  integer, intent(in) :: cells, vertices, equations, dimensions
  real(8), intent(in) :: normal(dimensions, vertices, cells), unknown(equations, vertices, cells), volume(cells)
  real(8), intent(out) :: gradient(equations, dimensions, cells)
  integer :: c, d, e, v
  do c = 1, cells
    do d = 1, dimensions
      do e = 1, equations
        gradient(e, d, c) = 0
      end do
      do v = 1, vertices
        do e = 1, equations
          gradient(e, d, c) = gradient(e, d, c) + normal(d, v, c) * unknown(e, v, c)
        end do
      end do
      do e = 1, equations
        gradient(e, d, c) = gradient(e, d, c) * volume(c)
      end do
    end do
  end do
end subroutine

! What random Fortran kernels share. call_t is the harness's struct call.
module shared
use, intrinsic :: iso_c_binding, only: c_int, c_ptr, c_size_t, c_double
implicit none
integer, parameter :: BLOCK = 4, SHIFT = 1, FIXED_ROW = 48, dp = kind(0d0)
type, bind(c) :: call_t
integer(c_int) :: n, m, side, flag, inc, ran, ld(6)
integer(c_size_t) :: count(6)
type(c_ptr) :: data(6), order, alpha
real(c_double) :: results(16)
end type
contains
pure function blend(x, y) result(z)
real(dp), intent(in) :: x, y
real(dp) :: z
if (x > y) then
z = x - y
else
z = 0.5_dp * x + y
end if
end function
pure integer function least(x, y)
integer, intent(in) :: x, y
least = y
if (x < y) least = x
end function
elemental integer function mix(x, y)
integer, intent(in) :: x, y
mix = mod(ieor(x, y / 8), 1000) * 5 + y
end function
end module

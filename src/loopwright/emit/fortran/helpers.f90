! Functions that variants call. Each module is copied into a file that needs it, with that file's prefix for lw_.
module lw_helpers
implicit none
private
public :: lw__address, lw__floor, lw__times, lw__thread, lw__threads
contains
! Only a target has an address, and a dummy argument may be one.
pure function lw__address(x) result(at)
use, intrinsic :: iso_c_binding, only: c_loc
class(*), intent(in), target :: x
integer(8) :: at
at = 0
select type (x)
type is (real(8)); at = transfer(c_loc(x), at)
type is (real(4)); at = transfer(c_loc(x), at)
type is (integer(4)); at = transfer(c_loc(x), at)
type is (integer(8)); at = transfer(c_loc(x), at)
type is (complex(8)); at = transfer(c_loc(x), at)
type is (complex(4)); at = transfer(c_loc(x), at)
type is (integer(2)); at = transfer(c_loc(x), at)
type is (integer(1)); at = transfer(c_loc(x), at)
end select
end function
pure integer(8) function lw__floor(a, b)
integer(8), value :: a, b
lw__floor = merge(a - b + 1, a, a < 0) / b
end function
! A product that sticks near 2**58, so that sums of a few cannot overflow.
pure integer(8) function lw__times(a, b)
integer(8), value :: a, b
lw__times = merge(2_8**58, -2_8**58, a < 0 .eqv. b < 0)
if (max(abs(a), abs(b)) < 2_8**29) then
lw__times = a * b
else if (abs(a) <= 2_8**58 / max(abs(b), 1_8)) then
lw__times = a * b
end if
end function
integer(8) function lw__threads()
!$ integer(4), external :: omp_get_max_threads
lw__threads = 1
!$ lw__threads = omp_get_max_threads()
end function
integer(8) function lw__thread()
!$ integer(4), external :: omp_get_thread_num
lw__thread = 0
!$ lw__thread = omp_get_thread_num()
end function
end module

! Apart from the rest, since flang warns of c_loc on most kinds of logical.
module lw_helpers_logical
implicit none
contains
pure function lw__logical_address(x) result(at)
use, intrinsic :: iso_c_binding, only: c_loc
class(*), intent(in), target :: x
integer(8) :: at
at = 0
select type (x)
type is (logical(4)); at = transfer(c_loc(x), at)
type is (logical(1)); at = transfer(c_loc(x), at)
type is (logical(2)); at = transfer(c_loc(x), at)
type is (logical(8)); at = transfer(c_loc(x), at)
end select
end function
end module

! The cores, or the bytes of a level of the cache; 0 if that is not known. The numbers are those of Linux's sysconf.
module lw_helpers_machine
implicit none
contains
integer(8) function lw__machine(level)
use, intrinsic :: iso_c_binding, only: c_int, c_long
integer(8), value :: level
integer(8), save :: known(0:3) = -1
interface
integer(c_long) function sysconf(name) bind(c)
import :: c_int, c_long
integer(c_int), value :: name
end function
end interface
if (known(level) < 0) known(level) = max(sysconf(int(merge(185 + 3 * level, 84_8, level > 0), c_int)), 0_c_long)
lw__machine = known(level)
end function
end module

! The probe as Fortran sees it, in either source form. The procedures
! are declared pure so that pure ones may call them. They are defined
! elsewhere, so a compiler still has to make every call.
      implicit none
      interface
      pure subroutine loopwright_begin(id) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int
      integer(c_int), value :: id
      end subroutine
      pure subroutine loopwright_end(id, ran, flops) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int, c_double
      integer(c_int), value :: id, ran
      real(c_double), value :: flops
      end subroutine
      pure subroutine loopwright_watch(id, start, bytes, kind) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int, c_int64_t
      integer(c_int), value :: id, kind
      integer(c_int64_t), value :: start, bytes
      end subroutine
      pure subroutine loopwright_size(id, key, seen) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int, c_int64_t
      integer(c_int), value :: id, key
      integer(c_int64_t), value :: seen
      end subroutine
      pure function loopwright_sampling(id, work) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int, c_int64_t
      integer(c_int), value :: id
      integer(c_int64_t), value :: work
      integer(c_int) :: loopwright_sampling
      end function
      pure function loopwright_experiment(id, copies, ran) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int
      integer(c_int), value :: id, copies, ran
      integer(c_int) :: loopwright_experiment
      end function
      pure subroutine loopwright_value(id, seen) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int, c_int64_t
      integer(c_int), value :: id
      integer(c_int64_t), value :: seen
      end subroutine
      pure subroutine loopwright_trips(id, loop, trips, w) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int, c_int64_t
      integer(c_int), value :: id, loop
      integer(c_int64_t), value :: trips, w
      end subroutine
      pure subroutine loopwright_tally(id, loop, n, t, lo, hi) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int, c_int64_t
      integer(c_int), value :: id, loop
      integer(c_int64_t), value :: n, t, lo, hi
      end subroutine
      pure function loopwright_gap(id, loop) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int
      integer(c_int), value :: id, loop
      integer(c_int) :: loopwright_gap
      end function
      pure subroutine loopwright_turn(id, loop, is_trip) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int
      integer(c_int), value :: id, loop, is_trip
      end subroutine
      pure function loopwright_w(nest, id) bind(c)
      use, intrinsic :: iso_c_binding, only: c_int
      integer(c_int), value :: nest, id
      integer(c_int) :: loopwright_w
      end function
      pure function loopwright_rehearsing() bind(c)
      use, intrinsic :: iso_c_binding, only: c_int
      integer(c_int) :: loopwright_rehearsing
      end function
      end interface

! The Fortran 2008 interface to loopwright_online.c, whose header describes each call.
! Part of loopwright, under the MIT licence.
!
! A parameter's variable needs the TARGET attribute, since a fetch sets it. Words are numbered from 1.
module loopwright_online
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int, c_loc, c_null_char, c_null_ptr, c_ptr
  implicit none
  private
  public :: loopwright_search, loopwright_join, loopwright_integer, loopwright_real, loopwright_word
  public :: loopwright_fetch, loopwright_report, loopwright_report_time, loopwright_best
  public :: loopwright_converged, loopwright_searching, loopwright_leave

  type :: loopwright_search
    private
    type(c_ptr) :: handle = c_null_ptr
  end type loopwright_search

  interface
    type(c_ptr) function c_join(name) bind(c, name="loopwright_join")
      import :: c_char, c_ptr
      character(kind=c_char), intent(in) :: name(*)
    end function c_join

    integer(c_int) function c_integer(search, name, variable, low, high, step) bind(c, name="loopwright_integer")
      import :: c_char, c_int, c_ptr
      type(c_ptr), value :: search, variable
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: low, high, step
    end function c_integer

    integer(c_int) function c_real(search, name, variable, low, high) bind(c, name="loopwright_real")
      import :: c_char, c_double, c_int, c_ptr
      type(c_ptr), value :: search, variable
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: low, high
    end function c_real

    integer(c_int) function c_word(search, name, variable, words, first) bind(c, name="loopwright_word_from")
      import :: c_char, c_int, c_ptr
      type(c_ptr), value :: search, variable
      character(kind=c_char), intent(in) :: name(*), words(*)
      integer(c_int), value :: first
    end function c_word

    integer(c_int) function c_fetch(search) bind(c, name="loopwright_fetch")
      import :: c_int, c_ptr
      type(c_ptr), value :: search
    end function c_fetch

    subroutine c_report(search, cost) bind(c, name="loopwright_report")
      import :: c_double, c_ptr
      type(c_ptr), value :: search
      real(c_double), value :: cost
    end subroutine c_report

    subroutine c_report_time(search) bind(c, name="loopwright_report_time")
      import :: c_ptr
      type(c_ptr), value :: search
    end subroutine c_report_time

    integer(c_int) function c_best(search) bind(c, name="loopwright_best")
      import :: c_int, c_ptr
      type(c_ptr), value :: search
    end function c_best

    integer(c_int) function c_converged(search) bind(c, name="loopwright_converged")
      import :: c_int, c_ptr
      type(c_ptr), value :: search
    end function c_converged

    integer(c_int) function c_searching(search) bind(c, name="loopwright_searching")
      import :: c_int, c_ptr
      type(c_ptr), value :: search
    end function c_searching

    subroutine c_leave(search) bind(c, name="loopwright_leave")
      import :: c_ptr
      type(c_ptr), value :: search
    end subroutine c_leave
  end interface

contains

  type(loopwright_search) function loopwright_join(name) result(search)
    character(*), intent(in) :: name
    search%handle = c_join(trim(name)//c_null_char)
  end function loopwright_join

  ! A pointer argument makes the compiler insist on TARGET.
  subroutine loopwright_integer(search, name, variable, low, high, step, ok)
    type(loopwright_search), intent(in) :: search
    character(*), intent(in) :: name
    integer(c_int), pointer, intent(in) :: variable
    integer(c_int), intent(in) :: low, high, step
    logical, intent(out), optional :: ok
    call answer(c_integer(search%handle, trim(name)//c_null_char, c_loc(variable), low, high, step) == 0, ok)
  end subroutine loopwright_integer

  subroutine loopwright_real(search, name, variable, low, high, ok)
    type(loopwright_search), intent(in) :: search
    character(*), intent(in) :: name
    real(c_double), pointer, intent(in) :: variable
    real(c_double), intent(in) :: low, high
    logical, intent(out), optional :: ok
    call answer(c_real(search%handle, trim(name)//c_null_char, c_loc(variable), low, high) == 0, ok)
  end subroutine loopwright_real

  subroutine loopwright_word(search, name, variable, words, ok)
    type(loopwright_search), intent(in) :: search
    character(*), intent(in) :: name, words
    integer(c_int), pointer, intent(in) :: variable
    logical, intent(out), optional :: ok
    integer(c_int) :: status
    status = c_word(search%handle, trim(name)//c_null_char, c_loc(variable), trim(words)//c_null_char, 1_c_int)
    call answer(status == 0, ok)
  end subroutine loopwright_word

  subroutine loopwright_fetch(search, changed)
    type(loopwright_search), intent(in) :: search
    logical, intent(out), optional :: changed
    call answer(c_fetch(search%handle) /= 0, changed)
  end subroutine loopwright_fetch

  subroutine loopwright_report(search, cost)
    type(loopwright_search), intent(in) :: search
    real(c_double), intent(in) :: cost
    call c_report(search%handle, cost)
  end subroutine loopwright_report

  subroutine loopwright_report_time(search)
    type(loopwright_search), intent(in) :: search
    call c_report_time(search%handle)
  end subroutine loopwright_report_time

  subroutine loopwright_best(search, changed)
    type(loopwright_search), intent(in) :: search
    logical, intent(out), optional :: changed
    call answer(c_best(search%handle) /= 0, changed)
  end subroutine loopwright_best

  logical function loopwright_converged(search)
    type(loopwright_search), intent(in) :: search
    loopwright_converged = c_converged(search%handle) /= 0
  end function loopwright_converged

  logical function loopwright_searching(search)
    type(loopwright_search), intent(in) :: search
    loopwright_searching = c_searching(search%handle) /= 0
  end function loopwright_searching

  subroutine loopwright_leave(search)
    type(loopwright_search), intent(inout) :: search
    call c_leave(search%handle)
    search%handle = c_null_ptr
  end subroutine loopwright_leave

  subroutine answer(truth, wanted)
    logical, intent(in) :: truth
    logical, intent(out), optional :: wanted
    if (present(wanted)) wanted = truth
  end subroutine answer

end module loopwright_online

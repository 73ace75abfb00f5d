! Picking among the versions of a nest while the program runs, as picking.h explains. It is copied as helpers.f90 is.
module lw_helpers_picking
! Without OpenMP two threads can both get the lock. That may spoil a timing, so every subscript is kept in range.
implicit none
private
public :: lw__race, lw__picked, lw__shape, lw__now, lw__next_up, lw__clocked
type heat
  integer(8) :: sizes = 0, calls = 0, field = 0, waiting = 0, turn = 0, round = 0, rounds(0:7) = 0
  real(8) :: all_work = 0, cheapest = 0, turn_time = 0, turn_work = 0, costs(0:7) = 0, ratios(0:8, 0:7) = 0
end type
type lw__race
  private
  integer(4) :: pick = 0, begun = 0, busy = 0
  integer(8) :: calls = 0, turns = 0, seed = 0, first = 0
  type(heat) :: heats(16)
end type
contains
integer(8) function lw__picked(race)
  type(lw__race), volatile :: race
  lw__picked = race%pick - 1
end function
pure integer(8) function lw__shape(hash, length)
  integer(8), value :: hash, length
  integer(8) :: dropped
  dropped = max(61 - leadz(length), 0)
  lw__shape = mod(hash * 251 + 4 * dropped + shiftr(length, dropped), 8388593_8)
end function
integer(8) function lw__now()
  integer(8) :: ticks, rate
  call system_clock(ticks, rate)
  lw__now = max(ticks, 0_8) * (1000000000_8 / max(rate, 1_8)) + 1
end function
logical function locked(race)
  type(lw__race), volatile :: race
  integer(4) :: was
!$omp atomic capture seq_cst
  was = race%busy
  race%busy = 1
!$omp end atomic
  locked = was == 0
end function
subroutine release(race)
  type(lw__race), volatile :: race
!$omp atomic write seq_cst
  race%busy = 0
end subroutine
! In fixed form, a name that is continued on the next line gains blanks.
pure subroutine squeeze(name, short)
  character(*), intent(in) :: name
  character(*), intent(out) :: short
  integer :: i
  short = ''
  do i = 1, len(name)
    short = trim(short) // name(i:i)
  end do
end subroutine
subroutine say(what, name, version, calls)
  use, intrinsic :: iso_fortran_env, only: error_unit
  character(*), intent(in) :: what, name
  integer(8), value :: version, calls
  character(*), parameter :: form = '(5a,i0,a,i0)'
  character(*), parameter :: who = 'loopwright: '
  character(*), parameter :: when = ' in call '
  character(120) :: short
  integer :: status
  call squeeze(name, short)
  write (error_unit, form, iostat=status) who, what, achar(32), trim(short), '=', version, when, calls
end subroutine
subroutine settle(race, how, name, version, calls)
  type(lw__race), volatile :: race
  character(*), intent(in) :: how, name
  integer(8), value :: version, calls
  character(*), parameter :: variable = 'LOOPWRIGHT_PICK_REPORT'
  character :: asked
  integer(4) :: was
  call get_environment_variable(variable, asked)
!$omp atomic capture
  was = race%pick
  race%pick = int(version + 1, 4)
!$omp end atomic
  if (was == 0 .and. len_trim(asked) > 0 .and. asked /= '0') call say(how, name, version, calls)
end subroutine
integer(8) function fixed(name, last)
  character(*), intent(in) :: name
  integer(8), value :: last
  character(*), parameter :: variable = 'LOOPWRIGHT_PICK'
  character(*), parameter :: fault = ' names no version, so'
  character(4096) :: text
  character(121) :: short
  integer :: first, comma, equals
  call get_environment_variable(variable, text(:4095))
  text(len_trim(text(:4095)) + 1:) = ','
  call squeeze(name, short)
  short = trim(short) // '/'
  fixed = -1
  first = 1
  do while (index(text(first:), ',') > 0)
    comma = first + index(text(first:), ',') - 1
    equals = first + index(text(first:comma), '=') - 1
    if (comma > first .and. (equals < first .or. index(short, text(first:equals - 1) // '/') == 1)) then
      fixed = index('01234567', text(equals + 1:equals + 1)) - 1
      if (fixed < 0 .or. comma /= equals + 2) fixed = last + 1
    end if
    first = comma + 1
  end do
  if (fixed <= last) return
  fixed = 1
  call say(variable // fault, name, 1_8, 1_8)
end function
pure real(8) function weight(h)
  type(heat), intent(in) :: h
  weight = h%all_work * h%cheapest
end function
pure real(8) function median(h, v)
  type(heat), intent(in) :: h
  integer(8), value :: v
  median = h%ratios((h%rounds(v) - 1) / 2, v)
end function
pure integer function heat_for(race, sizes)
  type(lw__race), intent(in) :: race
  integer(8), value :: sizes
  integer :: i
  heat_for = 1
  do i = 1, 16
    if (race%heats(i)%calls > 0 .and. race%heats(i)%sizes == sizes) then
      heat_for = i
      return
    end if
    if (weight(race%heats(i)) < weight(race%heats(heat_for))) heat_for = i
  end do
end function
pure subroutine end_round(h)
  type(heat), intent(inout) :: h
  integer(8) :: v, i, leader, before, field
  real(8) :: best, ratio, loss, one_call
  logical :: lost
  before = min(h%round, 8_8)
  field = h%field
  if (field == 0) return
  h%round = before + 1
  one_call = weight(h) / real(max(h%calls, 1_8), 8)
  best = 1e30_8
  do v = 0, 7
    if (btest(field, v)) best = min(best, max(h%costs(v), 1e-30_8))
  end do
  leader = -1
  do v = 0, 7
    if (.not. btest(field, v)) cycle
    ratio = h%costs(v) / best
    do i = before, 1, -1
      if (h%ratios(i - 1, v) <= ratio) exit
      h%ratios(i, v) = h%ratios(i - 1, v)
    end do
    h%ratios(i, v) = ratio
    h%rounds(v) = before + 1
    if (leader < 0) leader = v
    if (median(h, v) < median(h, leader)) leader = v
    loss = h%ratios(before / 4, v) - 1
    lost = loss * real(before, 8) > 0.5_8
    if (before < 2) lost = loss > 1 .and. loss * one_call > 4e7_8
    if (lost) h%field = ibclr(h%field, v)
  end do
  h%field = ibset(h%field, leader)
  h%waiting = merge(h%field, 0_8, before < 8 .and. popcnt(h%field) > 1)
  h%turn = leader
end subroutine
pure subroutine add_to_turn(h, turns, seed, time, work)
  type(heat), intent(inout) :: h
  integer(8), intent(inout) :: turns, seed
  real(8), value :: time, work
  h%turn_work = h%turn_work + work
  h%turn_time = h%turn_time + time
  if (h%turn_time < 5e4_8) return
  h%costs(h%turn) = h%turn_time / max(h%turn_work, 1.0_8)
  h%turn_time = 0
  h%turn_work = 0
  turns = turns + 1
  h%waiting = ibclr(h%waiting, h%turn)
  if (h%waiting == 0) call end_round(h)
  do while (h%waiting /= 0)
    seed = mod(seed * 75 + 74, 65537_8)
    if (.not. btest(h%waiting, mod(seed, 8_8))) cycle
    h%turn = mod(seed, 8_8)
    exit
  end do
end subroutine
pure logical function is_decided(race)
  type(lw__race), intent(in) :: race
  real(8) :: balance
  integer :: i
  balance = 0
  do i = 1, 16
    balance = balance + weight(race%heats(i)) * merge(-3, 1, race%heats(i)%waiting /= 0)
  end do
  is_decided = balance > 0
end function
pure integer(8) function fastest(race, entrants)
  type(lw__race), intent(in) :: race
  integer(8), value :: entrants
  real(8) :: times(0:7)
  integer(8) :: v, i
  times = 0
  do i = 1, 16
    if (race%heats(i)%round < merge(2, 1, race%heats(i)%waiting /= 0)) cycle
    do v = 0, 7
      if (btest(entrants, v)) times(v) = times(v) + weight(race%heats(i)) * median(race%heats(i), v)
    end do
    times(0) = times(0) + 100 * real(race%heats(i)%calls, 8)
  end do
  times(1) = times(1) * 0.98_8
  fastest = 1
  do v = 0, 7
    if (btest(entrants, v) .and. times(v) < times(fastest)) fastest = v
  end do
end function
function lw__next_up(race, name, last, sizes, work) result(version)
  type(lw__race), intent(inout) :: race
  character(*), intent(in) :: name
  integer(8), value :: last, sizes, work
  integer(8) :: version
  integer :: i
  if (race%begun == 0) then
    version = fixed(name, last)
    if (version >= 0) then
      call settle(race, 'fixed', name, version, 1_8)
      return
    end if
    race%begun = 1
  end if
  version = 1
  if (work <= 0) return
  if (.not. locked(race)) return
  i = heat_for(race, sizes)
  if (race%heats(i)%calls > 0 .and. race%heats(i)%sizes == sizes) version = race%heats(i)%turn
  call release(race)
end function
subroutine lw__clocked(race, name, entrants, patience, sizes, work, version, began)
  type(lw__race), intent(inout) :: race
  character(*), intent(in) :: name
  integer(8), value :: entrants, patience, sizes, work, version, began
  integer(8) :: ended
  real(8) :: time
  logical :: over
  ended = lw__now()
  if (.not. locked(race)) return
  if (race%calls == 0) race%first = began
  race%calls = race%calls + 1
  if (work > 0) then
    time = real(ended - began + 1, 8)
    associate (h => race%heats(heat_for(race, sizes)))
      if (h%calls == 0 .or. h%sizes /= sizes) then
        h = heat(sizes=sizes, field=entrants, waiting=entrants, turn=1, cheapest=1e30_8)
      end if
      h%calls = h%calls + 1
      h%cheapest = min(h%cheapest, time / real(work, 8))
      h%all_work = h%all_work + real(work, 8)
      if (h%waiting /= 0 .and. h%calls > patience .and. version == h%turn) then
        call add_to_turn(h, race%turns, race%seed, time, real(work, 8))
      end if
    end associate
  end if
  over = race%calls >= 1000000 .or. race%turns >= 1500
  if (.not. over .and. ended - race%first >= 100000000) over = is_decided(race)
  if (over .and. race%pick == 0) then
    call settle(race, 'picked', name, fastest(race, entrants), race%calls)
  end if
  call release(race)
end subroutine
end module

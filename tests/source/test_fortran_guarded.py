"""Directives under an `#if` of their own stay with their loop, whichever way the test goes in the rewriting."""

import pytest
from support import fortran
from support.programs import need

from loopwright.tuning.rewriting import transform

PROGRAM = """\
program main
  real(8) :: a(300, 300), t
  a = 3; t = 5
{before}
  do j = 1, 300
    do i = 1, 300
      t = a(i, j) / 7
      a(i, j) = t + j
    end do
  end do
{after}
  print *, t, a(7, 9), a(300, 300)
end program
"""
OPENING, CLOSING = "!$omp parallel do private(t) collapse(2)", "!$omp end parallel do"


def guarded(*lines):
    return "\n".join(["#ifdef THREADS", *lines, "#endif"])


def recipes_of(folder, before, after, flags):
    path = fortran.write(folder, PROGRAM.format(before=before, after=after), "main.F90")
    result = transform(path, threads=3, cc=need("gfortran"), cflags=f"-O2 {flags}")
    new = fortran.write(folder, result.text, "new.F90")
    for build in (["-fopenmp"], ["-fopenmp", "-DTHREADS"]):
        assert fortran.output(new, *build, threads=3) == fortran.output(path, *build, threads=3)
    return [region.recipe for region in result.regions if region.recipe]


@pytest.mark.parametrize("flags", ["", "-DTHREADS"])
@pytest.mark.parametrize("marker", ["", "\n!$loopwright loop=scale"])
def test_the_group_is_part_of_the_loop(tmp_path, flags, marker):
    [recipe] = recipes_of(tmp_path, guarded(OPENING) + marker, guarded(CLOSING), flags)
    assert "parallelize" in recipe


def test_a_group_that_holds_more_keeps_the_loop_and_those_collapsed_with_it(tmp_path):
    assert not recipes_of(tmp_path, guarded("t = 6", OPENING), "", "")


def test_assignments_stay_where_another_build_has_a_workshare(tmp_path):
    shared = guarded("!$omp parallel workshare"), "a = a * 2", guarded("!$omp end parallel workshare")
    [recipe] = recipes_of(tmp_path, "\n".join([*shared, "print *, a(1, 1)"]), "", "")
    assert "(j" in recipe

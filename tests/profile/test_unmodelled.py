"""The trips of hot loops that cannot be modelled."""

import pytest

from loopwright import tuning

C = """\
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) long draws(int n) {
    long sum = 0;
    for (int i = 0; i < n; i++)
        for (int k = 0; ; k++) {
            int limit = i % 4;
            sum += rand() % 3;
            if (k == limit) break;
        }
    return sum;
}
int main(void) { printf("%ld\\n", draws(4000000) + draws(1000000)); }
"""
FORTRAN = """\
subroutine draws(n, total)
  real :: total, x
  do i = 0, n - 1
    do k = 0, 100
      call random_number(x)
      total = total + x
      if (k == mod(i, 4)) exit
    end do
  end do
end subroutine
program main
  real :: total = 0
  call draws(4000000, total)
  call draws(1000000, total)
  print *, total > 0
end program
"""


@pytest.mark.parametrize(("name", "text"), [("main.c", C), ("main.cpp", C), ("main.f90", FORTRAN)])
def test_loops_around_an_unknown_call_are_counted_however_they_are_left(name, text, project, monkeypatch):
    project.write(text, name)
    monkeypatch.chdir(project.folder)
    nest = tuning.profile(name, calls=False).nests[0]
    assert not nest.tunable
    outer, inner = (loop.trips for loop in nest.values[0].loops)
    assert (outer.entries, outer.least, outer.most) == (2, 1_000_000, 4_000_000)
    assert (inner.entries, inner.least, inner.most, inner.mean) == (5_000_000, 1, 4, 2.5)
    assert list(inner.weights) == [4, 3, 2, 1]


MISLEADING = """\
#include <stdlib.h>
long sum;
__attribute__((noinline)) void walk(int depth) {
    for (int j = 0; j < 3; j++) { sum += rand(); if (depth) walk(depth - 1); }
}
__attribute__((noinline)) void jumps(int n) {
    for (int i = 0; i < n; i++) {
        int j = 0;
        if (i % 2) goto inside;
        for (; j < 3; j++) { sum += rand(); inside: sum++; }
    }
}
int main(void) { walk(13); jumps(3000000); return !sum; }
"""


def test_a_loop_that_would_be_miscounted_has_no_figures(project, monkeypatch):
    project.write(MISLEADING)
    monkeypatch.chdir(project.folder)
    nests = tuning.profile("main.c", calls=False).nests
    assert {loop.span.line for nest in nests for values in nest.values for loop in values.loops} <= {7}
    assert {nest.name.partition(".")[0] for nest in nests} == {"walk", "jumps"}

"""The steps that act on what a profile has shown."""

import re
import subprocess

import pytest
from support.programs import need

from loopwright import LoopwrightError, steps, tuning

C = """\
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) void rows(int m, int s, const int *len, const double *x, double *y) {
#pragma loopwright loop=rows
    for (int i = 0; i < m; i++) {
        int n = len[i];
        for (int r = 0; r < m; r++)
            for (int j = 0; j < n; j++)
                if (x[s * r + j] > 0.1) y[i] += x[s * r + j];
    }
}
int main(int argc, char **argv) {
    static double x[3000], y[500];
    static int len[500];
    for (int e = 0; e < 3000; e++) x[e] = 1.0 / (1 + e % 13), len[e % 500] = e % 10 ? 3 : e % 7 - 1;
    for (int k = 0; k < 60; k++) rows(500, 1 + k % 3, len, x, y);
    for (int e = 0; e < 500; e++) printf("%a\\n", y[e]);
}
"""
FORTRAN = """\
subroutine rows(m, s, len, x, y)
  integer :: m, s, len(m), i, j, r
  real(8) :: x(3000), y(m)
  !$loopwright loop=rows distinct(x, y)
  do i = 1, m
    do r = 1, m
      j = 1
      do while (j <= len(i))
        if (x(s * r + j) > 0.1d0) y(i) = y(i) + x(s * r + j)
        j = j + 1
      end do
    end do
  end do
end subroutine
program main
  real(8) :: x(3000), y(500)
  integer :: len(500)
  x = [(1d0 / (1 + mod(k, 13)), k = 1, 3000)]
  len = [(merge(3, mod(k, 7) - 1, mod(k, 10) > 0), k = 1, 500)]
  y = 0
  do k = 1, 60
    call rows(500, 1 + mod(k, 3), len, x, y)
  end do
  print *, y
end program
"""
LANGUAGES = {"main.c": (C, "gcc"), "main.cpp": (C, "g++"), "main.f90": (FORTRAN, "gfortran")}


@pytest.fixture(params=LANGUAGES)
def source(request, tmp_path):
    (path := tmp_path / request.param).write_text(LANGUAGES[request.param][0])
    return path


def rewritten(source, step):
    """The new text, once the program is seen to print the same with it."""
    compiler = need(LANGUAGES[source.name][1])
    text = tuning.transform(source, cc=compiler, recipe=lambda nest, choose: step(nest)).text
    (new := source.with_stem("new")).write_text(text)
    outputs = set()
    for each in (source, new):
        subprocess.run([compiler, "-O2", "-ffp-contract=off", each], cwd=source.parent, check=True)
        outputs.add(subprocess.check_output(["./a.out"], cwd=source.parent))
    assert len(outputs) == 1
    return text


def test_a_stride_becomes_a_constant(source):
    assert re.search(
        r"2(_8)? ?\* ?lw_r|lw_r ?\* ?2", rewritten(source, lambda nest: steps.specialize_for(nest, {"s": 2}))
    )


def test_a_computed_value_is_tested_before_the_loop_that_keeps_it(source):
    text = rewritten(source, lambda nest: steps.specialize_inside(nest, "len", 3))
    loops = list(re.finditer(r"(for \(long|do) lw_r\b", text))
    assert len(loops) > 1 and [found.start() < loops[0].start() for found in re.finditer(r"== 3", text)] == [True]


@pytest.mark.parametrize("trips", [1, 3, 5])
def test_a_steered_loop_is_written_out_for_one_length(source, trips):
    text = rewritten(source, lambda nest: steps.specialize_trips(nest, [trips]))
    assert len(re.findall(r"> \(?0\.1", text)) == trips + 2


@pytest.mark.parametrize("header", ["j < n; j += 2", "j < n - j; j++", "j < n; j++, n -= j > 1"])
def test_a_loop_whose_length_is_not_known_at_its_start_is_not_written_out(header, tmp_path):
    (source := tmp_path / "main.c").write_text(C.replace("j < n; j++", header).replace("double *", "double *restrict "))
    with pytest.raises(LoopwrightError, match="counts up by 1 to a fixed end"):
        rewritten(source, lambda nest: steps.specialize_trips(nest, [3]))


def test_hints_are_in_the_compilers_dialect(source):
    text = rewritten(source, lambda nest: steps.hint(nest, {"r": 4}, [3], [0.25]))
    if source.suffix == ".f90":
        assert "!GCC$ unroll 4" in text
    else:
        assert re.findall(r"WITH_ODDS\(\(.*\), ([\d.]+)\)", text) == ["0.800000", "0.750000", "0.250000"]


def test_the_profile_shows_a_computed_value(source):
    (nest,) = [
        each
        for each in tuning.profile(source, cflags="-O1 -fno-inline", calls=False, memory=False).nests
        if each.values
    ]
    assert nest.values[0].computed["len"][3] == pytest.approx(0.9, abs=0.15)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (lambda nest: steps.specialize_for(nest, {"n": 3}), "no unchanging integer 'n'"),
        (lambda nest: steps.specialize_for(steps.unroll(nest, "i", 2), {"s": 1}), "has been changed"),
        (lambda nest: steps.specialize_inside(nest, "j", 3), "no computed integer 'j'"),
        (lambda nest: steps.hint(nest, taken=[1.5]), "from 0 to 1"),
        (lambda nest: steps.hint(nest, taken=[0.5, 0.5]), "of which it has 1"),
    ],
)
def test_what_does_not_fit_is_refused(step, reason, tmp_path):
    (source := tmp_path / "main.c").write_text(C)
    with pytest.raises(LoopwrightError, match=reason):
        rewritten(source, step)

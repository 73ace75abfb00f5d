"""Checking builds of real generated code, right and wrong."""

import re
import shutil
from pathlib import Path

import pytest
from support.checking import build, edit_code, run, store_first_guess
from support.programs import need

C = r"""#include <stdio.h>
#include <stdlib.h>
static double a[64 * 64], b[64 * 64];

long step(int n, double *x, double *y)
{
    int i, j = 0;
    long total = 0;
#pragma loopwright loop=walk
    for (i = 0; i < n; i++)
        for (j = 0; j < n; j++) {
            x[j * n + i] = x[j * n + i] * 0.5 + y[j * n + i];
            if (n < 0) goto next;
            total += 3;
        next:;
        }
    return total + i + j;
}

int main(int count, char **words)
{
    int call, calls = count > 1 ? atoi(words[1]) : 5;
    long total = 0;
    for (call = 0; call < 64 * 64; call++)
        b[call] = 1.0 / (call + 3);
    for (call = 1; call <= calls; call++)
        total += call == 2 ? step(8, a + 1, a) : step(call == calls - 1 ? 9 : 40, a, b);
    printf("%ld %.12g %.12g %.12g\n", total, a[5], a[1500], b[7]);
    exit(0);
}
"""
FREE = """module steps
contains
pure subroutine step(n, x, y, counters)
  integer, intent(in) :: n
  real(8), intent(inout) :: x(n, n)
  real(8), intent(in) :: y(n, n)
  integer, intent(out) :: counters
  integer :: i, j
!$loopwright loop=walk
  rows: do i = 1, n
    do j = 1, n
      x(i, j) = x(i, j) * 0.5d0 + y(i, j)
    end do
  end do rows
  counters = i + j
end subroutine
end module

program main
  use steps
  real(8) :: a(40, 40), b(40, 40)
  integer :: k, counters
  a = 0
  b = reshape([(1d0 / k, k = 1, 1600)], [40, 40])
  do k = 1, 5
    call step(40, a, b, counters)
  end do
  print *, counters, real(a(5, 1)), real(a(7, 30))
  stop
end program
"""
FIXED = """      PROGRAM MAIN
      DOUBLE PRECISION X(40, 40), Y(40, 40)
      DATA X /1600*1D0/, Y /1600*0.3D0/
C$LOOPWRIGHT LOOP=walk
      DO 30 K = 1, 5
         DO 10 I = 1, 40
         DO 10 J = 1, 40
            X(I, J) = X(I, J) * 0.5D0 + Y(I, J)
   10    CONTINUE
         PRINT *, K, I, J, REAL(X(2, 3))
         DO 20 I = 1, 40
         DO 20 J = 1, 40
   20    Y(I, J) = Y(I, J) - X(I, J) * 0.125D0
   30 CONTINUE
      END
"""
CPP = r"""#include <cstdio>
#include <vector>
void step(int n, std::vector<float> &x, const std::vector<float> &y)
{
#pragma loopwright loop=walk
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            x[j * n + i] = x[j * n + i] * 0.5f + y[j * n + i];
}

int main()
{
    std::vector<float> a(1600), b(1600, 0.3f);
    for (int call = 0; call < 5; call++)
        step(40, a, b);
    std::printf("%g\n", a[77]);
}
"""
SOURCES = {"walk.c": C, "walk.cpp": CPP, "walk.f90": FREE, "walk.f": FIXED}
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
BUILDS = [
    ("walk.c", "gcc", ["-std=c99", "-flto", *STRICT]),
    ("walk.c", "clang", ["-std=c11", *STRICT]),
    ("walk.cpp", "g++", ["-std=c++11", *STRICT]),
    ("walk.cpp", "clang++", []),
    ("walk.f90", "gfortran", ["-std=f2008", *STRICT]),
    ("walk.f90", "flang", []),
    ("walk.f", "gfortran", ["-flto"]),
    ("walk.f", "flang", []),
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A folder with a source and its first guess, made once."""
    folders = {}

    def folder_of(name):
        if name not in folders:
            folders[name] = tmp_path_factory.mktemp("stored")
            (folders[name] / name).write_text(SOURCES[name])
            store_first_guess(folders[name] / name)
        return folders[name]

    return folder_of


class Project:
    def __init__(self, folder, name):
        self.folder, self.name = folder, name

    @property
    def variant(self):
        (file,) = self.folder.glob(".loopwright/variants/*/*.json")
        return file

    def build(self, compiler="gcc", *flags):
        """The link does not go through the launcher."""
        self.notes = build(self.folder, need(compiler), "-O2", *flags, "-c", self.name)
        run(self.folder, need(compiler), *flags, f"{Path(self.name).stem}.o", "-o", "checked")
        run(self.folder, need(compiler), "-O2", *flags, "-w", self.name, "-o", "plain")

    def report(self, *arguments, **variables):
        """The program's own output must be that of the plain build."""
        done = run(self.folder, "./checked", *arguments, **{"LOOPWRIGHT_CHECK_CALLS": "all", **variables})
        assert done.stdout == run(self.folder, "./plain", *arguments).stdout
        return done.stderr


@pytest.fixture
def project(stored, tmp_path):
    def copy_of(name):
        shutil.copytree(stored(name), tmp_path, dirs_exist_ok=True)
        return Project(tmp_path, name)

    return copy_of


def written(folder, name, text, **how):
    (folder / name).write_text(text)
    store_first_guess(folder / name, **how)
    return Project(folder, name)


@pytest.mark.parametrize(("name", "compiler", "flags"), BUILDS)
def test_right_variant_passes_and_wrong_one_is_caught(project, name, compiler, flags):
    walk = project(name)
    walk.build(compiler, *flags)
    report = walk.report()
    assert not walk.notes
    assert set(re.findall(rf"^loopwright check: {name}: region walk.*: (.*)", report, re.M)) == {
        "same results, bit for bit"
    }
    assert "compared    5 of 5 calls" in report
    assert f"guards      passed in {4 if name == 'walk.c' else 5} of 5 sampled calls" in report
    assert re.search(r"time        original [\d.]+ .?s, variant [\d.]+ .?s", report)

    edit_code(
        walk.variant,
        *{"walk.c": ("+ y[lw_", "- y[lw_"), "walk.cpp": ("0.5f +", "0.5f -")}.get(name, ("_8 + ", "_8 - ")),
    )
    walk.build(compiler, *flags)
    assert re.search(r"region walk.*: looks WRONG.*\n.*\n  difference .* the variant has .* where the", walk.report())

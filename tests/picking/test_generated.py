"""Code that picks, in real programs. Each nest updates its array in place, so a call that ran twice or never shows."""

import pytest
from support.checking import run
from support.programs import need

from loopwright.steps import interchange, tile, unroll
from loopwright.tuning.picking import among
from loopwright.tuning.reading import read_files
from loopwright.tuning.setup import settle
from loopwright.tuning.site import edit_of, spliced

C = """\
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned cells[5][64][64];

static int mix(int work, int version, unsigned a[64][64], int depth)
{
    int i, j;
#pragma loopwright block=mix
    for (i = 0; i < work; i++)
        for (j = 0; j < version; j++)
            a[j][i] = 3 * a[j][i] + 1;
    if (depth && mix(version, work, a, depth - 1))
        return 1;
    for (i = 0; i < work; i++)
        for (j = 0; j < version; j++)
            a[j][i] += 7;
#pragma loopwright endblock
    return 0;
}

static void *steps(void *own)
{
    int t;
    for (t = 0; t < 1500; t++)
        mix(t % 3 * 30, 37, (unsigned (*)[64])own, 1);
    return 0;
}

int main(void)
{
    pthread_t threads[4];
    unsigned i, sum = 0;
    int status;
    for (i = 0; i < 4; i++)
        pthread_create(&threads[i], 0, steps, cells[i]);
    if (!fork()) {
        steps(cells[4]);
        _exit((int)(cells[4][5][6] % 100));
    }
    for (i = 0; i < 4; i++)
        pthread_join(threads[i], 0);
    wait(&status);
    for (i = 0; i < 4 * 64 * 64; i++)
        sum = 31 * sum + cells[i / 4096][i / 64 % 64][i % 64];
    printf("%u %d\\n", sum, status);
    return 0;
}
"""
CPP = """\
#include <cstdio>

template <class T> inline void mix(int n, T (*a)[64])
{
#pragma loopwright loop=mix
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            a[j][i] = a[j][i] + 1;
}

inline void twice(int n, double (*a)[64]) { mix(n, a), mix(n / 2, a); }

int main()
{
    static double a[4][64][64];
    for (int t = 0; t < 500; t++) {
#pragma omp parallel for num_threads(2)
        for (int k = 0; k < 4; k++)
            twice(50, a[k]);
    }
    std::printf("%a %a %a\\n", a[0][1][2], a[3][49][30], a[2][50][0]);
}
"""
FORTRAN = """\
      recursive subroutine mix(n, a, depth)
      integer n, depth, i, j, k
      integer a(64, 64, 4)
!$omp parallel do default(none) shared(a, n) private(i, j)
!$omp& num_threads(2)
      do k = 1, 4
        if (k == 5) print *, k
!$loopwright loop=a_name_that_fits_on_no_line_of_a_file_in_fixed_form
        do 20 i = 1, n
          do 10 j = 1, n
            a(i, j, k) = mod(3 * a(i, j, k) + i, 1009)
   10     continue
   20   continue
      end do
      if (depth > 0) call mix(n / 2, a, depth - 1)
      end
      program main
      integer a(64, 64, 4), t
      a = 1
      do t = 1, 100
        call mix(50, a, 2)
      end do
      print *, sum(a), a(3, 4, 2)
      end
"""
FREE = FORTRAN.replace("\n!$omp&", "")
WARNINGS = "-Wall -Wextra -Wshadow -Wconversion -Wno-unknown-pragmas -pedantic -Werror"
STRICT_FORTRAN = "-Wall -Wextra -std=f2008 -Werror -fcheck=bounds -fopenmp"


def with_picking(path, compiler, flags):
    settings = settle([str(path)], None, threads=1, cc=compiler, cflags=flags)
    (reading,) = read_files([str(path)], settings, None, False)
    (plan,) = reading.plans
    steps = (lambda nest: interchange(nest, "i", "j"), lambda nest: tile(nest, ["j"], [8]), lambda n: unroll(n, "j", 2))
    rewrites = [plan.rewrite([step(nest) for nest in plan.nests]) for step in steps]
    # With several nests, the last version leaves all but the first as they are.
    rewrites[2] = plan.rewrite([rewrites[2].nests[0], *plan.nests[1:]])
    rewrite = among(rewrites, 2.0)
    return spliced(reading.source, [edit_of(plan.region, rewrite.code())], rewrite.helpers)


@pytest.mark.parametrize(
    ("name", "text", "compiler", "flags"),
    [
        ("a.c", C, "gcc", f"-std=c89 -pthread {WARNINGS}"),
        ("a.c", C, "clang", f"-pthread {WARNINGS}"),
        ("a.cpp", CPP, "g++", f"-std=c++11 -fopenmp {WARNINGS} -Wold-style-cast"),
        ("a.cpp", CPP, "clang++", WARNINGS),
        ("a.f", FORTRAN, "gfortran", STRICT_FORTRAN),
        ("a.f90", FREE, "flang", ""),
    ],
    ids=["c89", "clang", "g++", "clang++", "fixed form", "flang"],
)
def test_every_call_runs_one_version_once(tmp_path, name, text, compiler, flags):
    source, compiler = tmp_path / name, need(compiler)
    source.write_text(text)
    run(tmp_path, compiler, *flags.split(), name, "-o", "original")
    source.write_text(with_picking(source, compiler, f"-O1 {flags}"))
    run(tmp_path, compiler, "-O1", *flags.split(), name, "-o", "picking")
    expected = run(tmp_path, "./original").stdout
    assert run(tmp_path, "./picking").stdout == expected
    region = "mix" if name.startswith("a.c") else "a_name_that_fits_on_no_line_of_a_file_in_fixed_form"
    for version in "0123":
        done = run(tmp_path, "./picking", LOOPWRIGHT_PICK=f"{region}={version}", LOOPWRIGHT_PICK_REPORT="1")
        assert done.stdout == expected
        nests = [f"{region}/1", f"{region}/2"] if text is C else [region]
        assert set(done.stderr.splitlines()) == {f"loopwright: fixed {nest}={version} in call 1" for nest in nests}

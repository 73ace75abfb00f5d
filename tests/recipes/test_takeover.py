"""Teams and their clauses, in files without markers: what the rules take over, and why they leave the rest."""

import os
import subprocess

import pytest
from support import fortran
from support.programs import need

from loopwright.tuning.rewriting import explain, transform
from loopwright.tuning.takeover import TakenOver

FORTRAN = """\
subroutine f(steps, n, a, b)
  implicit none
  integer :: steps, n, t, i, j, hits
  real(8) :: a(n, n), b(n, n), v, w, last
  t = -1; i = -2; j = -3; v = -4; w = 0.25; hits = 0; last = 0
  !$omp parallel default(none) shared(a, b, n, steps, last, hits) &
  !$omp& private(v) firstprivate(w) if(n > 10)
  do t = 1, steps
    !$omp do schedule(dynamic, 2) lastprivate(last)
    do j = 2, n
      do i = 2, n
        v = a(i - 1, j) + a(i, j - 1)
        last = v * w
        b(i, j) = last + t
      end do
    end do
    !$omp end do nowait
    !$omp barrier
    !$omp do collapse(2) reduction(+:hits)
    do j = 2, n
      do i = 2, n
        a(i, j) = b(i, j)
        hits = hits + int(b(i, j))
      end do
    end do
  end do
  !$omp end parallel
  print *, t, i, j, v, last, hits
end subroutine
program main
  real(8) :: a(150, 150), b(150, 150)
  data a /22500 * 1d0/, b /22500 * 0d0/
  call f(5, 150, a, b)
  print *, a
end program
"""
FIXED = """\
      PROGRAM MAIN
      COMMON /GRID/ A(300, 300), V
      V = 5
      I = 6
      DATA A /90000 * 3./
C$OMP PARALLEL DO
C$OMP&PRIVATE(V)
      DO 10 J = 1, 300
      DO 10 I = 2, 300
        V = A(I - 1, J) / 3
        A(I, J) = V + J
   10 CONTINUE
      WRITE (*, *) V, I, A
      END
"""


def rewritten_fortran(folder, text, name):
    path = fortran.write(folder, text, name)
    result = transform(path, threads=3, cc=need("gfortran"), cflags="-O2")
    new = fortran.write(folder, result.text, f"new{path.suffix}")
    assert fortran.output(new) == fortran.output(path)
    assert fortran.output(fortran.tripped(new), "-fopenmp", threads=3) == fortran.output(path, "-fopenmp", threads=3)
    return [region.recipe for region in result.regions if region.recipe]


def test_a_fortran_team_with_many_clauses_is_one_nest(tmp_path):
    [recipe] = rewritten_fortran(tmp_path, FORTRAN, "main.f90")
    assert "parallelize" in recipe


def test_fixed_form_with_implicit_types_and_a_private_variable_in_common(tmp_path):
    [recipe] = rewritten_fortran(tmp_path, FIXED, "main.f")
    assert "parallelize" in recipe


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("if(n > 10)", "num_threads(2)", "'num_threads(2)' cannot be kept"),
        ("if(n > 10)", "if(n > steps)", "'if(n>steps)' cannot be kept"),
        ("lastprivate(last)", "lastprivate(last, j)", "would change 'j'"),
        ("n, t, i, j, hits\n", "n, t, i, j\n  real :: hits\n", "not a plain sum of integers"),
        ("hits + int", "hits / 2 + int", "not a plain sum of integers"),
        ("a(i, j) = b(i, j)", "a(i, j) = v", "the private 'v' may depend"),
        ("last = v * w", "last = v * w; w = v", "the private 'w' may depend"),
        ("!$omp barrier", "a(1, 1) = v", "every thread stores"),
        ("!$omp barrier", "!$omp flush", "'!$omp flush' stays"),
        ("private(v) first", "shared(v) first", "assign 'v', which is not private"),
        ("private(v) first", "private(v, b) first", "'b' is not a plain number"),
        ("b(i, j) = last + t", "b(i, j) = b(i, j - 1)", "line 10 is not proved"),
    ],
)
def test_what_cannot_be_kept_is_left_with_the_reason(tmp_path, old, new, reason):
    reading = explain(fortran.write(tmp_path, FORTRAN.replace(old, new)), threads=3, cc=need("gfortran"))
    assert not any(isinstance(region, TakenOver) for region in reading.source.regions)
    [note] = (note for note in reading.notes if "keeps its directives" in note)
    assert reason in note


C = """\
#include <stdio.h>
static double a[300][300], b[300][300];
int main(int argc, char **argv) {
    int n = 300 * argc, i = -1, j = -2;
    double v = -3, &alias = v;
    for (int t = 0; t < 3; t++) {
#pragma omp parallel private(j, v)
        {
            double w = t + 0.5;
#pragma omp for nowait
            for (i = 0; i < n; i++) for (j = 1; j < n; j++) b[i][j] = b[i][j - 1] * w / 4 + a[i][j] + i;
#pragma omp barrier
#pragma omp for
            for (i = 0; i < n; i++) for (j = 1; j < n; j++) a[i][j] = a[i][j - 1] / 4 + b[n - 1 - i][j];
        }
        printf("%d %d %a\\n", i, j, a[n - 1][n - 1]);
#pragma omp parallel for private(alias)
        for (i = 0; i < n; i++) for (int k = 0; k < n; k++) { alias = a[i][k]; b[i][k] = alias; }
    }
    printf("%a\\n", v);
    return !argv;
}
"""


def run_cpp(path):
    subprocess.run([need("g++"), "-O1", "-fopenmp", path, "-o", path.with_suffix("")], check=True)
    done = subprocess.run([path.with_suffix("")], env={**os.environ, "OMP_NUM_THREADS": "3"}, capture_output=True)
    return done.stdout, done.stderr


def test_a_cpp_team_in_a_loop_that_prints_is_taken_and_a_private_reference_is_not(tmp_path):
    path, new = tmp_path / "main.cpp", tmp_path / "new.cpp"
    path.write_text(C)
    result = transform(path, threads=3, cflags="-O2 -fopenmp")
    assert [region.span.line for region in result.regions if "parallelize" in (region.recipe or "")] == [7]
    new.write_text(result.text.replace("lw_done = 1;", 'lw_done = 1; fputs("ran ", stderr);', 1))
    assert run_cpp(new) == (run_cpp(path)[0], b"ran " * 3)


def test_a_loop_that_stays_does_not_keep_its_neighbours_from_the_rules(tmp_path):
    path = tmp_path / "main.c"
    path.write_text("""\
void f(int n, double (*a)[n], double (*b)[n], int *order) {
    for (int t = 0; t < n; t++) {
#pragma omp parallel for
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] += b[i][j];
#pragma omp parallel for
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[i][j] -= a[i][j];
#pragma omp parallel for
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[0][order[i * n + j]] += b[i][j];
    }
}""")
    fused, scatter = explain(path, threads=3).source.regions
    assert isinstance(fused, TakenOver)
    assert fused.text.count("omp parallel for") == 2
    assert not isinstance(scatter, TakenOver)
    assert [len(explain(path, **more).source.regions) for more in ({}, {"threads": 3, "recipe": lambda n, _: n})] == [
        3,
        3,
    ]

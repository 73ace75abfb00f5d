"""Loops that find their data through indices: their guards, stages, registers and prefetches."""

from dataclasses import replace

import pytest
from support import fortran
from support.cpp import PRELUDE, CppProgram
from support.nests import AVX2, Program, at_any_size
from support.programs import need

from loopwright.search import replay
from loopwright.tuning.rewriting import transform

THREADS = replace(AVX2, threads=3)
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# Rows of 0 to 149 entries, of which one runs backwards and one leaves a gap. Every index is below 60.
ROWS = """
    int start[] = {5, 5, 6, 8, 157, 150, 167, 200, 328, 329, 393}, index[400], n;
    for (n = 0; n < 400; n++) { index[n] = U[0][n] % 60; }
"""

SPARSE = """
void f(int n, const int *start, const int *index, const double *w, const double *x, double *y) {
#pragma loopwright loop=nest
    for (int i = 0; i < n; i++) {
        y[i] = 0;
        for (int k = start[i]; k < start[i + 1]; k++) y[i] += w[k] * x[index[k]];
    }
}"""

FORCES = """
void f(int n, const int *start, const int *index, const double *x, double *y) {
#pragma loopwright loop=nest
    for (int i = 0; i < n; i++) {
        double sum = 0, other = 0;
        for (int k = start[i]; k < start[i + 1]; k++) {
            int j = index[k];
            double d = x[2 * i] - x[2 * j], e = x[2 * i + 1] - x[2 * j + 1], r = d * d + e * e;
            BODY
        }
        y[i] += sum - other;
    }
}"""


def at(program, **choices):
    found = replay(program.plan.space, choices)[0]
    return program.plan.rewrite(list(map(at_any_size, found.nests)))


def test_sparse_rows_go_to_threads_unless_an_index_reaches_the_results(tmp_path):
    calls = """
        for (n = 0; n <= 10; n++) f(n, start, index, D[0], D[1], D[2]);
        f(10, start, index, D[0], D[1], D[1] + 60);
        f(10, start, index, D[0], D[1], D[1] + 59);
        f(10, start, index, D[0], D[1], D[0] + 392);
        f(10, start, index, D[0], D[1], D[0] + 393);
    """
    program = Program(tmp_path, SPARSE, ROWS + calls, target=THREADS, flags=["-fopenmp"])
    assert "parallelize(i)" in program.first_guess().recipe
    assert program.agrees(program.first_guess(), flags=SANITIZED) == 13


def test_bounds_that_the_nest_overwrites_are_not_followed_ahead_of_it(tmp_path):
    kernel = """
    void f(int n, const int *start, const int *index, const int *x, int *y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++) {
            int sum = 0;
            for (int k = start[i]; k < start[i + 1]; k++) sum += x[index[k]];
            y[i] = sum;
        }
    }"""
    calls = "int start[] = {0, 2, 1000000000, 0}, index[] = {0, 0}, x[] = {1}; f(2, start, index, x, start + 2);"
    program = Program(tmp_path, kernel, calls, target=THREADS, flags=["-fopenmp"])
    assert "parallelize(i)" in program.first_guess().recipe
    assert program.agrees(program.first_guess(), flags=SANITIZED) == 0


@pytest.mark.parametrize(
    "body",
    [
        "if (r < 0.2 && r > 0) { double s = 1 / r; s *= s; sum += s * d; s += k; other += s * e; }",
        "if (r > 0.2 || j == i) { continue; } sum += d / sqrt(r); if (e > 0) other -= x[j];",
        "sum += x[j] / (r + 1); other = other / 2 + e;",
        "if (r < 0.2 && j != i) { double s = d / r; sum += s; y[j] -= s; }",
    ],
    ids=["branch", "continue", "no branch", "scatter"],
)
def test_neighbours_run_in_stages(tmp_path, body):
    calls = "for (n = 0; n <= 10; n++) { f(n, start, index, D[0], D[1]); } f(10, start, index, D[2], D[2] + 3);"
    program = Program(tmp_path, FORCES.replace("BODY", body), ROWS + calls)
    guess = program.first_guess()
    assert "_staged" in guess.code()
    assert program.agrees(guess, flags=SANITIZED) >= 11
    assert program.agrees(at(program, **{"i.strip": 16, "k.strip": 16}), flags=["-O3"]) >= 11


def test_rows_of_one_length_are_scanned_as_one_run(tmp_path):
    kernel = """
    void f(int n, int m, int pitch, const int *index, const double *x, double *y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++)
            for (int k = 1; k <= m; k++) y[i] += x[index[i * pitch + k]];
    }"""
    calls = """
        int index[] = {9, 0, 1, 9, 2, 3};
        f(2, 2, 3, index, D[0], D[0] + 4); f(2, 2, 2, index, D[0], D[0] + 8); f(2, 2, 3, index, D[0], D[0] + 3);
    """
    program = Program(tmp_path, kernel, calls)
    assert not program.first_guess().changed
    jammed = at(program, **{"i.indirect_rows": False, "i.jam": 2})
    assert "run_end" in jammed.code()
    assert program.agrees(jammed) == 1


def test_a_test_that_needs_the_sum_allows_no_stages(tmp_path):
    program = Program(tmp_path, FORCES.replace("BODY", "if (r + sum < 1) sum += d / (r + 1);"))
    assert "_staged" not in at(program, **{"i.indirect_rows": True}).code()


def test_selected_rows_are_summed_in_registers(tmp_path):
    kernel = """
    void f(int n, int m, const int *start, const int *index, const float *w, const float *x, float *y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++)
            for (int k = start[i]; k < start[i + 1]; k++)
                for (int j = 0; j < m; j++) y[i * m + j] += w[k] * x[index[k] * m + j];
    }"""
    calls = "for (n = 0; n < 100; n += 1 + n / 10) { f(10, n, start, index, F[0], F[1], F[2]); }"
    program = Program(tmp_path, kernel, ROWS + calls + "f(10, 16, start, index, F[0], F[3], F[3]);")
    assert "registers(j=48)" in program.first_guess().recipe
    assert program.agrees(program.first_guess(), flags=SANITIZED) > 200
    assert program.agrees(at(program, **{"k.lanes": 2, "k.vectors": 1})) > 200


def test_fetching_through_an_index_stays_within_the_indices(tmp_path):
    kernel = """
    void f(int n, const int *ends, const double *x, double *y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++) y[ends[2 * i]] += x[ends[2 * i + 1]];
    }"""
    calls = "for (n = 0; n <= 200; n += 1 + n) { f(n, index + 400 - 2 * n, D[0], D[n % 2]); } (void)start;"
    program = Program(tmp_path, kernel, ROWS + calls)
    fetching = at(program, **{"i.runs": False, "i.indices_ahead": 32})
    assert fetching.code().count("LW_prefetch") == 2
    assert "apart" not in fetching.code()
    assert program.agrees(fetching, flags=SANITIZED) == 8


def test_rows_that_are_only_read_are_compared_without_a_list(tmp_path):
    kernel = """
    void f(int n, double **a, const double *x, double *y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) y[i] += a[i][j] * x[j];
    }"""
    calls = """
        double *a[20];
        for (k = 0; k < 20; k++) a[k] = D[0] + k * 7 % 20 * 40;
        f(20, a, D[1], D[0] + 20); f(20, a, D[1], D[0] + 21); f(20, a, D[1], D[2]);
    """
    program = Program(tmp_path, kernel, calls)
    assert "settle" not in program.first_guess().code()
    assert program.agrees(program.first_guess()) == 2


def test_an_empty_row_that_starts_at_the_largest_size_is_not_scanned(tmp_path):
    kernel = """
    void f(int n, const size_t *first, const size_t *end, const int *index, const double *x, double *y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++)
            for (size_t k = first[i]; k < end[i]; k++) y[i] += x[index[k]];
    }"""
    calls = "size_t first[] = {0, -1}, end[] = {2, 0}; int index[] = {3, 1}; f(2, first, end, index, D[0], D[1]);"
    program = Program(tmp_path, kernel, calls, target=THREADS, flags=["-fopenmp"])
    assert program.agrees(program.first_guess(), flags=SANITIZED) == 1


def test_a_long_hash_in_a_row_is_not_multiplied_out(tmp_path):
    mixing = "unsigned h = j;" + "h ^= h >> 3; h += h << 5;" * 20 + "sum += r * (h & 7);"
    program = Program(tmp_path, FORCES.replace("BODY", mixing), target=THREADS, flags=["-fopenmp"])
    assert "parallelize(i)" in program.first_guess().recipe


ONE_ROW = """
void f(int n, int i, const int *near, double **x, double **y, double *log) {
#pragma loopwright loop=nest
    for (int k = 0; k < n; k++) {
        int j = near[k];
        double d = x[i][0] - x[j][0];
        if (d > 0) { y[i][0] += 1 / d; y[i][1] += x[j][0]; }
        MORE
    }
}"""


def test_a_row_pointer_under_a_branch_is_loaded_only_if_the_branch_is_taken(tmp_path):
    calls = """
        double values[] = {1, 2, 3, 4, 5, 6}, *x[] = {values + 1, values + 2, values + 3, values + 4}, *y[4] = {0};
        int near[] = {3, 0, 1, 0};
        f(4, 0, near, x, 0, 0);
        y[2] = D[0]; f(4, 2, near, x, y, 0);
        y[2] = values; f(4, 2, near, x, y, 0);
        hash(values, sizeof values);
    """
    program = Program(tmp_path, ONE_ROW.replace("MORE", ""), calls)
    assert "_staged" in program.first_guess().code()
    assert program.agrees(program.first_guess(), flags=SANITIZED) == 1


def test_a_branch_is_not_tried_ahead_of_a_store_that_could_change_it(tmp_path):
    program = Program(tmp_path, ONE_ROW.replace("MORE", "log[k] = d;"))
    assert "cannot be known beforehand" in program.plan.refusals[0].reason


def test_cpp_vectors_run_in_stages(tmp_path):
    text = """
    #include <vector>
    void f(int n, const std::vector<int> &start, const std::vector<int> &near, const std::vector<float> &x, float *y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++)
            for (int k = start[i]; k < start[i + 1]; k++) {
                const float d = x[i] - x[near[k]];
                if (d > 1) y[i] += 1 / d;
            }
    }
    int main() {
        std::vector<int> start{0, 0, 3, 300}, near(300);
        std::vector<float> x(600), y(3);
        fill(near, 1), fill(x, 2);
        f(3, start, near, x, y.data());
        show(y);
    }"""
    program = CppProgram(tmp_path, PRELUDE + text)
    assert "_staged" in program.rewritten()
    assert program.agrees(program.rewritten())["nest"]


def test_fortran_has_stages_and_registers(tmp_path):
    path = fortran.write(
        tmp_path,
        """
        program main
          integer :: first(5) = [1, 1, 4, 290, 301], near(300), i, j, k, m
          real(8) :: x(29, 40), y(29, 4), d, s, total
          near = [(1 + mod(k * k, 40), k = 1, 300)]
          x = reshape([(sin(dble(k)), k = 1, 29 * 40)], [29, 40])
          y = 0
          m = 29 - command_argument_count()
          !$loopwright loop=forces
          do i = 1, 4
            total = 0
            do k = first(i), first(i + 1) - 1
              j = near(k)
              d = x(1, i) - x(1, j)
              if (d < 0.1) cycle
              s = 1 / d
              total = total + s * x(2, j)
            end do
            y(1, i) = total
          end do
          print *, j, k, d, s
          !$loopwright loop=features
          do i = 1, 4
            do k = first(i), first(i + 1) - 1
              do j = 1, m
                y(j, i) = y(j, i) + x(1, i) * x(j, near(k))
              end do
            end do
          end do
          print *, y
        end program
        """,
    )
    result = transform(path, cc=need("gfortran"))
    assert [region.recipe.partition("(")[0] for region in result.regions] == ["stages", "registers"]
    assert "_staged" in result.text
    assert fortran.output(fortran.tripped(fortran.write(tmp_path, result.text, "new.f90"))) == fortran.output(path)

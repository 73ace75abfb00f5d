"""Sparse matrices times a vector, in the forms that people write."""

from dataclasses import replace

import pytest
from support import fortran
from support.cpp import PRELUDE, CppProgram
from support.nests import AVX2, Program, at_any_size
from support.programs import need

from loopwright.search import replay
from loopwright.tuning.rewriting import transform

SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# Rows of 0 to 149 entries, of which one runs backwards and one leaves a gap. Every index is below 60.
ROWS = """
    int start[] = {5, 5, 6, 8, 157, 150, 167, 200, 200, 329, 393}, index[400], n;
    for (n = 0; n < 400; n++) { index[n] = U[0][n] % 60; }
"""
APART = "for (n = 0; n <= 10; n++) { f(n, start, index, D[0], D[1], D[2]); }"
# The results are the vector itself, lie inside it, or lie among the values.
OVERLAPPING = """
    f(10, start, index, D[0], D[1], D[1]); f(10, start, index, D[0], D[1], D[1] + 7);
    f(10, start, index, D[0], D[1], D[0] + 5); f(10, start, index, D[0], D[1], D[0] + 160);
"""

KERNEL = """
void f(int n, const int *start, const int *index, const double *w, const double *x, double *y) {
    struct { int n; const int *start, *index; const double *w; } whole = {n, start, index, w}, *a = &whole;
    int i, k = 0;
    double t = 0;
#pragma loopwright loop=nest
    for (i = 0; i < a->n; i++) { ROW }
    D[3][n] = t + k;
}"""
LOOP = "for (k = start[i]; k < start[i + 1]; k++)"
FORMS = {
    "zero first": f"y[i] = 0; {LOOP} y[i] += w[k] * x[index[k]];",
    "scalar": f"t = 0; {LOOP} t += w[k] * x[index[k]]; y[i] = t - 2 * y[i];",
    "structure": "for (int e = a->start[i]; e < a->start[i + 1]; e++) y[i] -= a->w[e] * x[a->index[e]];",
    "two results": f"{LOOP} {{ y[2 * i] += w[k] * x[index[k]]; y[2 * i + 1] -= x[index[k]]; }}",
}


def at(program, **choices):
    found = replay(program.plan.space, choices)[0]
    return program.plan.rewrite(list(map(at_any_size, found.nests)))


@pytest.mark.parametrize("form", FORMS)
def test_rows_in_their_order_run_however_the_results_overlap(tmp_path, form):
    program = Program(tmp_path, KERNEL.replace("ROW", FORMS[form]), ROWS + APART + OVERLAPPING)
    guess = program.first_guess()
    assert guess.recipe.startswith("stream(")
    assert "LW_prefetch" in guess.code()
    assert "least_index" not in guess.code()
    assert ("held" in guess.code()) == (form in ("zero first", "structure"))
    assert program.agrees(guess, flags=SANITIZED) == 15
    assert program.agrees(at(program, **{"i.unroll": 1}), flags=["-O3"]) == 15


@pytest.mark.parametrize(("form", "rows"), [("zero first", 4), ("scalar", 2), ("two results", 2)])
def test_rows_run_abreast_only_where_the_arrays_are_apart(tmp_path, form, rows):
    program = Program(tmp_path, KERNEL.replace("ROW", FORMS[form]), ROWS + APART + OVERLAPPING)
    abreast = at(program, **{"i.rows": rows})
    assert "lw_step" in abreast.code()
    assert program.agrees(abreast, flags=SANITIZED) == 11


def test_a_row_that_needs_earlier_results_is_not_run_abreast(tmp_path):
    solve = f"{LOOP} y[i] -= w[k] * y[index[k] % 10];"
    program = Program(tmp_path, KERNEL.replace("ROW", solve), ROWS + APART, flags=["-Wno-unused"])
    rewrite = at(program, **{"i.rows": 2})
    assert "abreast" not in rewrite.recipe
    assert program.agrees(rewrite) == program.agrees(program.first_guess())


def test_rows_do_not_run_abreast_on_one_array_passed_twice(tmp_path):
    kernel = """
    void f(int n, const int *start, const int *index, const double *x, const double *before, double *y) {
    #pragma loopwright loop=nest
        for (int i = 1; i < n; i++) {
            y[i] = before[i - 1];
            for (int k = start[i]; k < start[i + 1]; k++) y[i] += x[index[k]];
        }
    }"""
    program = Program(tmp_path, kernel, ROWS + "f(10, start, index, D[0], D[1], D[1]);" + APART)
    assert program.agrees(at(program, **{"i.rows": 2})) == 11


def test_a_bound_among_the_results_is_not_loaded_early(tmp_path):
    kernel = """
    void f(int n, const int *start, const int *index, const int *x, int *y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++)
            for (int k = start[i]; k < start[i + 1]; k++) y[i] -= x[index[k]];
    }"""
    calls = """
        int start[] = {0, 8}, index[] = {0, 1, 2, 3, 4, 5, 6, 7}, x[] = {1, 1, 1, 1, 1, 1, 1, 1};
        f(1, start, index, x, index + 3); index[3] = 3; f(1, start, index, x, start + 1);
        hash(start, sizeof start);
    """
    program = Program(tmp_path, kernel, calls)
    assert program.agrees(program.first_guess(), flags=SANITIZED) == 1


def test_columns_scatter_in_their_order_only_where_no_pass_over_the_indices_is_needed(tmp_path):
    kernel = """
    void f(int n, const int *R start, const int *R index, const double *R w, const double *R x, double *R y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++)
            for (int k = start[i]; k < start[i + 1]; k++) y[index[k]] += w[k] * x[i];
    }"""
    assert not Program(tmp_path, kernel.replace("R ", ""), ROWS + APART).first_guess().changed
    program = Program(tmp_path, kernel.replace("R ", "restrict "), ROWS + APART)
    assert program.first_guess().recipe.startswith("stream(")
    assert program.agrees(program.first_guess(), flags=SANITIZED) == 11


def test_indices_stored_by_columns_are_scanned_along_them(tmp_path):
    kernel = """
    void f(int n, int m, const int *index, const double *x, double *y) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++)
            for (int k = 0; k < m; k++) y[i] += x[index[k * n + i]];
    }"""
    calls = "int index[] = {0, 1, 2, 3, 4, 9}; f(3, 2, index, D[0], D[0] + 10); f(3, 2, index, D[0], D[0] + 9);"
    program = Program(tmp_path, kernel, calls)
    assert "run_end" in program.first_guess().code()
    assert program.agrees(program.first_guess(), flags=SANITIZED) == 1


def test_threads_stream_their_rows(tmp_path):
    kernel = KERNEL.replace("ROW", FORMS["scalar"])
    program = Program(tmp_path, kernel, ROWS + APART + OVERLAPPING, target=replace(AVX2, threads=3), flags=["-fopenmp"])
    guess = program.first_guess()
    assert "stream(" in guess.recipe
    assert "parallelize(i)" in guess.recipe
    assert program.agrees(guess) == 11


def test_a_list_of_entries_is_summed_in_runs_however_it_overlaps(tmp_path):
    kernel = """
    void f(int n, const int *row, const int *index, const double *w, const double *x, double *y) {
    #pragma loopwright loop=nest
        for (int k = 0; k < n; k++) y[row[k]] += w[k] * x[index[k]];
    }"""
    calls = """
        int row[400], index[400], n;
        for (n = 0; n < 400; n++) { row[n] = (n / 7 + (n % 50 == 3)) % 40; index[n] = U[0][n] % 60; }
        f(0, row, index, 0, 0, 0); f(1, row, index, D[0], D[1], D[2]); f(400, row, index, D[0], D[1], D[2]);
        f(400, row, index, D[0], D[1], D[1]); f(400, row, index, D[0], D[1], D[0] + 2);
    """
    program = Program(tmp_path, kernel, calls)
    assert program.first_guess().recipe == "runs(k)"
    assert program.agrees(program.first_guess(), flags=SANITIZED) == 5


def test_a_point_behind_a_pointer_is_tested_whole(tmp_path):
    kernel = """
    void f(int n, const int *near, double **x, double *y) {
    #pragma loopwright loop=nest
        for (int k = 0; k < n; k++) {
            double d = x[near[k]][1] - x[near[k]][2] + x[near[k]][-1];
            if (d != 0) y[0] += 1 / d;
        }
    }"""
    calls = """
        double *x[] = {D[0] + 10, D[0] + 20};
        int near[] = {1, 0, 1};
        for (k = 8; k < 14; k++) f(3, near, x, D[0] + k);
    """
    program = Program(tmp_path, kernel, calls)
    assert "_staged" in program.first_guess().code()
    assert program.agrees(program.first_guess(), flags=SANITIZED) == 2


def test_cpp_members_stream(tmp_path):
    text = """
    #include <vector>
    struct Matrix { std::vector<size_t> start; std::vector<int> column; std::vector<float> value; };
    void f(const Matrix &a, const std::vector<float> &x, std::vector<float> &y) {
    #pragma loopwright loop=nest
        for (size_t i = 0; i < y.size(); ++i)
            for (size_t k = a.start[i]; k < a.start[i + 1]; ++k) y[i] += a.value[k] * x[a.column[k]];
    }
    int main() {
        Matrix a{{0, 0, 30, 7, 300}, std::vector<int>(300), std::vector<float>(300)};
        std::vector<float> x(600), y(4);
        fill(a.column, 1), fill(a.value, 3), fill(x, 2);
        f(a, x, y);
        show(y);
    }"""
    program = CppProgram(tmp_path, PRELUDE + text)
    assert "LW_prefetch" in program.rewritten()
    assert program.agrees(program.rewritten())["nest"]


def test_fortran_has_rows_abreast_and_runs(tmp_path):
    path = fortran.write(
        tmp_path,
        """
        program main
          integer :: first(8) = [1, 1, 4, 90, 80, 200, 290, 301], column(300), row(300), i, k
          real(8) :: x(40), y(7), a(300), total
          column = [(1 + mod(k * k, 40), k = 1, 300)]
          row = [(1 + mod(k / 9, 7), k = 1, 300)]
          a = [(sin(dble(k)), k = 1, 300)]
          x = a(11:50)
          !$loopwright loop=rows
          do i = 1, 7
            total = 0
            do k = first(i), first(i + 1) - 1
              total = total + a(k) * x(column(k))
            end do
            y(i) = total
          end do
          print *, i, k, total, y
          !$loopwright loop=entries
          do k = 1, 300
            y(row(k)) = y(row(k)) + a(k) * x(column(k))
          end do
          print *, y
        end program
        """,
    )
    result = transform(path, cc=need("gfortran"), settings={"i.indirect_rows": "true"})
    assert [region.recipe for region in result.regions] == ["abreast(i=2)", "runs(k)"]
    assert "lw_step" in result.text
    assert fortran.output(fortran.tripped(fortran.write(tmp_path, result.text, "new.f90"))) == fortran.output(path)

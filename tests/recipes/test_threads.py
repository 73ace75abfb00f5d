"""Sharing work among threads: which loop, in which form, and that the answer stays."""

import re
from dataclasses import replace

import pytest
from support import fortran
from support.cpp import PRELUDE, CppProgram
from support.nests import AVX2, Program, at_any_size
from support.programs import need

from loopwright import rules
from loopwright.search import first_guess, replay
from loopwright.tuning.rewriting import transform

THREADS = replace(AVX2, threads=3)
SIZES = "int sizes[] = {0, 1, 2, 7, 33, 78}; for (k = 0; k < 6; k++) { f(sizes[k], D[0], D[1], D[2]); }"


def only_threads(nest, choose):
    return rules.share_out(rules.free_storage(nest, choose), choose)


def program_of(folder, loops, recipe=only_threads):
    kernel = f"void f(int n, double *a, double *b, double *c) {{\n#pragma loopwright loop=nest\n{loops}\n}}"
    program = Program(folder, kernel, SIZES, target=THREADS, flags=["-fopenmp"])
    program.shaped = lambda choices: replay(lambda choose: recipe(program.plan.nests[0], choose), choices)[0]
    return program


def at(program, **choices):
    return program.plan.rewrite([at_any_size(program.shaped(choices))])


def directives(rewrite):
    return re.findall(r"#pragma omp (.*)", rewrite.code())


def test_a_triangle_is_dealt_out_and_a_box_is_divided(tmp_path):
    loops = "for (int i = 0; i < n; i++) for (int j = 0; j < LAST; j++) a[i * n + j] += b[j];"
    box, triangle = (at(program_of(tmp_path, loops.replace("LAST", last))) for last in "ni")
    assert directives(box) == ["parallel for schedule(static)"]
    assert re.fullmatch(r"parallel for schedule\(dynamic, \d+\)", *directives(triangle))


def test_one_choice_gives_code_for_one_thread(tmp_path):
    loops = """
    for (int t = 0; t < n; t++) {
        for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) a[i * n + j] += a[i * n + j - 1] * b[j * n + i];
        for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) b[i * n + j] += b[i * n + j - 1] * a[j * n + i];
    }"""
    program = program_of(tmp_path, loops, rules.automatic)
    assert len(directives(at(program))) >= 2
    assert not directives(at(program, threads=False))


def test_a_batch_of_blocks_of_a_named_size_is_shared(tmp_path):
    loops = """
    for (int e = 0; e < n; e++)
        for (int i = 0; i < SIDE; i++)
            for (int j = 0; j < SIDE; j++) c[(e * SIDE + i) * SIDE + j] += a[(e * SIDE + j) * SIDE + i];"""
    program = program_of(tmp_path, "#define SIDE 4\n" + loops)
    assert at(program).recipe == "parallelize(e)"


def test_a_short_outer_loop_is_collapsed_with_the_next(tmp_path):
    loops = """
    for (int m = 0; m < 2; m++)
        for (int i = 1; i < n / 2; i++)
            for (int j = 1; j < n; j++) a[(m * (n / 2) + i) * n + j] += a[(m * (n / 2) + i) * n + j - 1] * b[j];"""
    program = program_of(tmp_path, loops)
    both = at(program, **{"m.parallel": "m"})
    assert both.recipe == "parallelize(m, i)"
    assert "lw_m_i <=" in both.code()
    assert program.agrees(both) >= 3


def test_a_loop_that_carries_a_dependence_is_not_collapsed(tmp_path):
    loops = """
    for (int m = 0; m < n; m++)
        for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) a[m * n + i] += a[m * n + i - 1] * b[j];"""
    assert at(program_of(tmp_path, loops), **{"m.collapse": True}).recipe == "parallelize(m)"


def test_columns_are_shared_in_strips_around_the_rows(tmp_path):
    program = program_of(
        tmp_path, "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) c[j] += a[i * n + j] * b[i];"
    )
    strips = at(program, **{"i.share_width": 1})
    assert strips.recipe == "parallelize(strips(j))"
    assert program.agrees(strips) >= 4


def test_tiles_that_wait_for_their_neighbours_run_in_waves(tmp_path):
    loops = """
    for (int i = 1; i < n; i++)
        for (int j = 1; j < n; j++)
            for (int k = 0; k < n; k++) a[i * n + j] += (a[i * n + j - 1] - a[i * n + j - n]) * b[k] / 64;"""
    program = program_of(tmp_path, loops)
    assert at(program).recipe == "parallelize(waves(i,j))"
    assert program.agrees(at(program, **{"i.share_width": 1, "i.share_height": 1}), flags=["-O2"]) >= 4
    assert program.agrees(at(program, **{"i.share_width": 1, "i.one_team": True})) >= 4


def test_waves_are_refused_where_a_tile_needs_a_later_column(tmp_path):
    loops = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) a[i * n + j] += a[i * n + j - 1] * a[i * n - 1];"
    assert "parallelize" not in program_of(tmp_path, loops).first_guess().recipe


def test_time_tiles_run_in_waves(tmp_path):
    loops = """
    for (int t = 0; t < n; t++) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) b[i * n + j] = (a[i * n + j - n] + a[i * n + j + n] + a[i * n + j + 1]) / 3;
        for (int i = 1; i < n - 1; i++) for (int j = 1; j < n - 1; j++) a[i * n + j] = b[i * n + j];
    }"""
    program = program_of(tmp_path, loops, rules.automatic)
    assert "parallelize(waves(t_tile," in at(program).recipe
    assert program.agrees(at(program, **{"t.steps": 4, "t_tile.share_width": 1})) >= 3


SHRINKING = """
    for (int k = 0; k < n; k++) {
        double pivot = b[k] + a[k * n + k];
        for (int i = k + 1; i < n; i++)
            for (int j = k; j < n; j++) a[i * n + j] -= a[k * n + n - 1 - j + k] * pivot / 8;
        c[0] += a[n * n - 1];
    }"""


def test_an_inner_loop_that_shrinks_ends_on_one_thread(tmp_path):
    program = program_of(tmp_path, SHRINKING)
    guess = program.plan.rewrite([replace(program.shaped({}), least_work=1)])
    [directive] = directives(guess)
    assert re.search(r"if\(parallel: .*lw_k.* >= \d+\)", directive)
    assert program.agrees(guess) >= 4


def test_one_team_runs_the_serial_loop(tmp_path):
    program = program_of(tmp_path, SHRINKING)
    team = at(program, **{"k.one_team": True})
    assert [text.split()[0] for text in directives(team)] == ["parallel", "for", "for", "for"]
    assert program.agrees(team, flags=["-O2"]) >= 5


def test_each_thread_of_a_team_has_its_own_counter_in_c89(tmp_path):
    kernel = """
    void f(int n, double *a, double *b, double *c) {
        int k, i, j;
    #pragma loopwright loop=nest
        for (k = 0; k < n; k++) {
            c[0] += a[n * n - 1];
            for (i = 0; i < n; i++) for (j = 1; j < n; j++) a[i * n + j] += a[i * n + j - 1] * b[k] * c[0] / 64;
        }
    }"""
    program = Program(tmp_path, kernel, SIZES, target=THREADS, flags=["-fopenmp", "-std=gnu89"])
    choices = {"k.parallel": "inside", "k.one_team": True}
    team, _ = replay(lambda choose: only_threads(program.plan.nests[0], choose), choices)
    rewrite = program.plan.rewrite([at_any_size(team)])
    assert directives(rewrite)[0] == "parallel private(lw_k)"
    assert program.agrees(rewrite) >= 5


def test_cpp_shares_the_strips_of_a_vector_loop(tmp_path):
    text = """
    #include <vector>
    template <class T> void f(int n, const std::vector<T> &a, std::vector<T> &sums) {
    #pragma loopwright loop=nest
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) sums[j] += a[i * n + j];
    }
    int main() {
        std::vector<double> a(701 * 701), sums(701);
        fill(a, 1);
        f(701, a, sums);
        show(sums);
    }"""
    program = CppProgram(tmp_path, PRELUDE + text, ["-fopenmp"], target=THREADS)
    assert "parallelize(strips(" in first_guess(program.plans["nest"].space)[0].recipe
    assert program.agrees(program.rewritten())["nest"] == 1


@pytest.mark.parametrize(
    ("choices", "wanted"),
    [({"t.one_team": True}, "!$omp end parallel"), ({"t.collapse": True, "m.collapse": True}, "lw_m_j")],
)
def test_fortran_has_teams_and_collapsed_loops(tmp_path, choices, wanted):
    path = fortran.write(
        tmp_path,
        """
        program main
          real(8) :: a(150, 150, 2), s
          integer :: t, m, i, j, n
          n = 150 - command_argument_count()
          a = reshape([(sin(dble(i)), i = 1, 45000)], shape(a))
          !$loopwright loop=nest
          do t = 1, 5
            s = a(n, n, 2) / 4
            do m = 1, 2
              do j = 1, n
                do i = 2, n
                  a(i, j, m) = a(i - 1, j, m) * s + a(i, j, m)
                end do
              end do
            end do
          end do
          print *, a
        end program
        """,
    )

    def recipe(nest, choose):
        return only_threads(nest, choose.fixing({"t.parallel": "m", "m.parallel": "m", **choices}))

    text = transform(path, recipe=recipe, threads=3, cc=need("gfortran")).text
    assert wanted in text
    rewritten = fortran.tripped(fortran.write(tmp_path, text, "new.f90"))
    assert fortran.output(rewritten, "-fopenmp", threads=3) == fortran.output(path)

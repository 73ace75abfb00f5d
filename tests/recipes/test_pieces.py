"""Nests that read their own results are cut into pieces, however they are written."""

from dataclasses import replace
from random import Random

import pytest
from support import fortran
from support.cpp import PRELUDE, CppProgram
from support.nests import Program, at_any_size
from support.programs import need

from loopwright import rules, steps
from loopwright.ir.errors import Refusal
from loopwright.ir.target import Target
from loopwright.search import first_guess, sample
from loopwright.transform.marking import vectorize
from loopwright.transform.nest import Context
from loopwright.tuning.rewriting import transform

SIZES = (0, 1, 2, 7, 33, 96, 97, 131, 217)
REAL_NESTS = {
    "by_rows": """UP(i, 0, n) {
        UP(j, 0, i) { UP(k, 0, j) { A(i,j) -= A(i,k) * A(k,j); } A(i,j) /= A(j,j); }
        UP(j, i, n) UP(k, 0, i) A(i,j) -= A(i,k) * A(k,j); }""",
    "by_steps": """UP(k, 0, n) UP(i, k+1, n) {
        t = A(i,k) / A(k,k); UP(j, k, n) { A(i,j) -= t * A(k,j); } p[i] -= t * p[k]; }""",
    "symmetric": """UP(i, 0, n) UP(j, 0, i+1) {
        t = A(i,j); UP(k, 0, j) { t -= B(i,k) * B(j,k); }
        if (i == j) B(i,i) = sqrt(t); else B(i,j) = t / B(j,j); }""",
    "latest_first": """UP(j, 0, n) DOWN(i, n) {
        t = B(i,j); UP(k, i+1, n) { t -= A(i,k) * B(k,j); } B(i,j) = t / A(i,i); }""",
    "forwards": "UP(i, 0, n) { t = b[i]; UP(j, 0, i) { t -= A(i,j) * p[j]; } p[i] = t / A(i,i); }",
    "backwards": "DOWN(j, n) { p[j] /= A(j,j); UP(i, 0, j) p[i] -= A(j,i) * p[j]; }",
    "real_intervals": "DOWN(i, n) UP(j, i+1, n) UP(k, i, j) A(i,j) += A(i,k) * A(k+1,j) / 1e6;",
}
WHOLE_NESTS = {
    # Each step changes its pivot's row and column, so a stale or an early copy shows.
    "closure": "UP(k, 0, n) UP(j, 0, n) UP(i, 0, n) A(i,j) += 3 * A(i,k) ^ A(k,j);",
    "fetched_closure": "UP(k, 0, n) UP(i, 0, n) { t = A(i,k); UP(j, 0, n) A(i,j) += 3 * t ^ A(k,j); }",
    "longest_rise": "UP(i, 0, n) { p[i] = 1; UP(j, 0, i) if (a[j] < a[i] && p[j] + 1 > p[i]) p[i] = p[j] + 1; }",
    "pairing": """DOWN(i, n) UP(j, i+1, n) {
        A(i,j) = MAX(A(i,j), A(i+1,j-1) + (p[i] == p[j]));
        UP(k, i, j) A(i,j) = MAX(A(i,j), A(i,k) + A(k+1,j)); }""",
    "chain": """UP(l, 1, n) UP(i, 0, n-l) { int j = i + l; A(i,j) = 1000000000;
        UP(k, i, j) { t = A(i,k) + A(k+1,j) + p[i] * p[k+1] * p[j+1]; if (t < A(i,j)) A(i,j) = t; } }""",
}
RECIPES = {
    "by_rows": "pieces(96 steps), tile",
    "by_steps": "pieces(96 steps), tile",
    "symmetric": "pieces(96 steps), tile",
    "latest_first": "pieces(32 sides at a time)",
    "forwards": "pieces(8 at a time)",
    "backwards": "pieces(8 at a time)",
    "real_intervals": "pieces(8 at a time)",
    "closure": "pieces(96 steps), tile",
    "longest_rise": "pieces(8 at a time)",
    "pairing": "results), registers",
    "chain": "results), registers",
}
KERNEL = """
typedef {of} T;
#define A(i, j) a[(i) * n + (j)]
#define B(i, j) b[(i) * n + (j)]
#define MAX(x, y) ((x) > (y) ? (x) : (y))
#define UP(i, first, end) for (int i = first; i < end; i++)
#define DOWN(i, end) for (int i = end - 1; i >= 0; i--)
T f(int n, T *a, T *b, T *p) {{
    T t = 1;
#pragma loopwright block=f
    {nest}
#pragma loopwright endblock
    return t;
}}
static void run(int n) {{
    int cells[] = {{n * n, n * n + n, n + 1}};
    unsigned seed = 1;
    T *all[3];
    UP(which, 0, 3) {{
        all[which] = malloc(sizeof(T) * cells[which] + 1);
        UP(k, 0, cells[which]) all[which][k] = (seed = seed * 1664525 + 1013904223, {value});
    }}
    printf("%a\\n", (double)f(n, all[0], all[1], all[2]));
    UP(which, 0, 3) {{
        unsigned long h = 0;
        UP(k, 0, (int)sizeof(T) * cells[which]) h = h * 1000003 + ((unsigned char *)all[which])[k];
        printf("%lu\\n", h);
        free(all[which]);
    }}
}}
"""
# The diagonal dominates, so no factor overflows.
VALUES = {"double": "(seed >> 12) / 1048576.0 + (k % (n + 1) ? 0 : n)", "unsigned": "(seed >> 12) % 97"}


def program(folder, nest, of):
    kernel = KERNEL.format(of=of, nest=nest, value=VALUES[of])
    return Program(folder, kernel, "".join(f"run({n});" for n in SIZES))


def named(folder, name):
    return program(folder, (REAL_NESTS | WHOLE_NESTS)[name], "double" if name in REAL_NESTS else "unsigned")


@pytest.mark.parametrize("name", RECIPES)
def test_the_first_guess_cuts_pieces_and_gives_the_same_bits(tmp_path, name):
    made = named(tmp_path, name)
    rewrite = made.first_guess()
    assert RECIPES[name] in rewrite.recipe
    assert made.agrees(rewrite) >= len(SIZES) - 2


@pytest.mark.parametrize(("name", "least"), [("by_steps", 131), ("by_rows", 33)])
def test_small_sizes_run_an_original_that_updates_whole_rows(tmp_path, name, least):
    made = named(tmp_path, name)
    assert made.agrees(first_guess(made.plan.space)[0]) == sum(n >= least for n in SIZES)


def test_the_search_for_a_pivot_keeps_its_branch(tmp_path):
    nest = "int best = 0; UP(i, 1, n) if (fabs(A(i,0)) > fabs(A(best,0))) best = i; t = best;"
    made = program(tmp_path, nest, "double")
    assert "promote(best)" not in (first_guess(made.plan.space)[0].recipe or "")


@pytest.mark.parametrize(("name", "seed"), [("fetched_closure", 1), ("symmetric", 2), ("pairing", 3)])
def test_other_points_for_wider_vectors(tmp_path, name, seed):
    made = named(tmp_path, name)
    nest = replace(made.nest, context=Context(Target(vector_bytes=64, vector_registers=32)))
    cut, _ = sample(lambda choose: rules.rectangular_pieces(rules.free_storage(nest, choose), choose), Random(seed))
    assert made.agrees(at_any_size(cut), flags=["-Wno-psabi"]) >= len(SIZES) - 2


@pytest.mark.parametrize(
    "nest",
    [
        pytest.param("DOWN(i, n) UP(j, i+1, n) p[i] -= A(i,j) * p[j];", id="one side, latest result first"),
        pytest.param("UP(i, 0, n) UP(j, 0, n) UP(k, 0, n) A(i,j) += A(i,k) * A(k,j);", id="no step finishes a row"),
        pytest.param("UP(k, 0, n) UP(i, 0, n) UP(j, 0, k) A(i,j) += A(i,k) * A(k,j);", id="pivot outside the box"),
        pytest.param(
            "UP(k, 0, n) UP(i, 0, n) UP(j, 0, n) if (A(i,k) < A(k,j)) B(i,j) = B(i,k) + B(k,j);",
            id="operands that may not exist",
        ),
        pytest.param(
            "UP(k, 0, n) UP(i, 0, n) UP(j, 0, n) if (A(i,k) < A(k,j)) { A(i,j) += 1; B(i,j) = A(i,k); }",
            id="an operand read after the write",
        ),
        pytest.param("UP(i, 0, 8) UP(j, 0, i) p[i] -= A(i,j) * p[j];", id="short loops"),
    ],
)
def test_what_has_no_pieces_is_refused(tmp_path, nest):
    made = program(tmp_path, nest, "double")
    with pytest.raises(Refusal, match="rectangular piece"):
        first_guess(lambda choose: rules.rectangular_pieces(made.nest, choose))


@pytest.mark.parametrize(
    ("of", "update", "commutes"),
    [
        ("unsigned", "p[i] = MAX(p[i], A(i,j));", True),
        ("unsigned", "if (A(i,j) < p[i]) p[i] = A(i,j);", True),
        ("unsigned", "p[i] |= A(i,j);", True),
        ("double", "p[i] = MAX(p[i], A(i,j));", False),
        ("unsigned", "p[i] = MAX(p[i], p[j] + 1);", False),
        ("unsigned", "{ p[i] |= A(i,j); p[i] &= B(i,j); }", False),
        ("unsigned", "{ p[i] = MAX(p[i], A(i,j)); if (B(i,j) < p[i]) p[i] = B(i,j); }", False),
    ],
)
def test_only_updates_that_commute_may_change_places_and_never_run_at_once(tmp_path, of, update, commutes):
    nest = program(tmp_path, f"UP(i, 0, n) UP(j, 0, n) {update}", of).nest
    with pytest.raises(Refusal, match="dependence"):
        vectorize(nest, "j", 4)
    if commutes:
        assert steps.reverse(nest, "j").steps
    else:
        with pytest.raises(Refusal, match="dependence"):
            steps.reverse(nest, "j")


def test_a_solve_in_cpp(tmp_path):
    text = f"""#include <vector>
{PRELUDE}
void solve(int n, const std::vector<float> &l, std::vector<float> &x) {{
#pragma loopwright loop=solve
    for (int i = 0; i < n; ++i) {{
        for (int k = 0; k < i; ++k) x[i] -= l[i * n + k] * x[k];
        x[i] /= 1e5f + l[i * n + i];
    }}
}}
int main() {{
    for (int n : {{1, 8, 29}}) {{
        std::vector<float> l(n * n), x(n);
        fill(l, 1), fill(x, 2), solve(n, l, x), show(x);
    }}
}}
"""
    made = CppProgram(tmp_path, text)
    rewritten = made.rewritten()
    assert "pieces(" in rewritten
    assert made.agrees(rewritten)["solve"] == 3


def test_a_backward_solve_for_many_sides_in_fortran(tmp_path):
    path = fortran.write(
        tmp_path,
        """\
        subroutine solve(n, m, a, b)
          integer :: n, m, i, j, k
          real(8) :: a(n, n), b(n, m)
          !$loopwright loop=solve
          do j = 1, m
            do k = n, 1, -1
              b(k, j) = b(k, j) / a(k, k)
              do i = 1, k - 1
                b(i, j) = b(i, j) - b(k, j) * a(i, k)
              end do
            end do
          end do
        end subroutine
        program main
          real(8) :: a(203 * 203), b(203 * 19)
          integer :: i, n
          do n = 31, 203, 86
            a = [(modulo(i * 37, 1009) / 1009d0 + merge(n, 0, modulo(i, n + 1) == 1), i = 1, size(a))]
            b = a(:size(b))
            call solve(n, 19, a, b)
            print '(z16)', b
          end do
        end program
        """,
    )
    result = transform(path, cc=need("gfortran"))
    assert result.regions[0].recipe.startswith("pieces(96 steps), tile")
    rewritten = fortran.tripped(fortran.write(tmp_path, result.text, "rewritten.f90"))
    assert fortran.output(rewritten) == fortran.output(path)

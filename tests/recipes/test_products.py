"""One set of rules blocks every contraction, whatever its spelling."""

import re

import pytest
from support.nests import AVX2, Program
from support.programs import need

from loopwright.ir.target import Target
from loopwright.search import first_guess

SHAPES = [(0, 5, 5), (5, 0, 5), (1, 1, 1), (6, 8, 3), (7, 9, 40), (13, 50, 70), (49, 23, 2)]
IJ = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)"
K = "for (int k = 0; k < l; k++)"
PRODUCTS = {
    "textbook": ("double", f"{IJ} {{ double s = 0; {K} s += a[i*l + k] * b[k*m + j]; c[i*m + j] = s; }}"),
    "transposed": ("double", f"{IJ} {K} c[j*n + i] -= a[k*n + i] * b[j*l + k];"),
    "scaled": ("double", f"{IJ} {{ t = 0; {K} t += a[i*l + k] * b[k*m + j]; c[i*m + j] = 1.5*t + 0.5*c[i*m + j]; }}"),
    "float": ("float", f"{IJ} {{ c[i*m + j] = 0; {K} c[i*m + j] += a[i*l + k] * b[k*m + j]; }}"),
    "integer": ("unsigned", f"{IJ} {K} c[i*m + j] += a[i*l + k] * b[k*m + j];"),
    "shortest": ("float", f"{IJ} {K} c[i*m+j] = c[i*m+j] < a[i*l+k] + b[k*m+j] ? c[i*m+j] : a[i*l+k] + b[k*m+j];"),
    "triangle": (
        "double",
        f"for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) {K} c[i*n+j] += a[i*l+k] * a[j*l+k];",
    ),
    "tensor": (
        "double",
        f"for (int p = 0; p < 2; p++) {IJ} for (int q = 0; q < 1 + n % 2; q++) {K} "
        "c[(p*n + i)*m + j] += a[((p*2 + q)*l + k)*n + i] * b[(k*2 + q)*m + j];",
    ),
}


def product(folder, name, target=AVX2):
    of, body = PRODUCTS[name]
    pool = {"double": "D", "float": "F", "unsigned": "U"}[of]
    head = f"void f(int n, int m, int l, const {of} *a, const {of} *b, {of} *c)"
    kernel = f'{head} {{ double t = 3;\n#pragma loopwright loop=f\n{body}\nprintf("%a", t); }}'
    calls = "".join(f"f({n}, {m}, {depth}, {pool}[0], {pool}[1], {pool}[3]);" for n, m, depth in SHAPES)
    return Program(folder, kernel, calls, target=target)


@pytest.mark.parametrize("name", PRODUCTS)
def test_the_first_guess_packs_and_keeps_a_block_in_registers(tmp_path, name):
    program = product(tmp_path, name)
    rewrite = program.first_guess()
    assert re.search(r"tile\(.*pack\(a(, b)?\), registers\(\d+ x \d+\), vectorize", rewrite.recipe)
    assert program.agrees(rewrite) >= len(SHAPES) - 2


@pytest.mark.parametrize(
    ("target", "block"),
    [(Target(16, 16), "6 x 4"), (AVX2, "6 x 8"), (Target(64, 32), "8 x 24")],
)
def test_the_block_fills_the_targets_registers(tmp_path, target, block):
    program = product(tmp_path, "textbook", target)
    rewrite = program.first_guess()
    assert f"registers({block})" in rewrite.recipe
    assert program.agrees(rewrite, flags=["-Wno-psabi"]) >= len(SHAPES) - 2


@pytest.mark.parametrize("seed", range(4))
def test_random_points_on_threads(tmp_path, seed):
    program = product(tmp_path, "scaled", Target(32, 16, threads=3))
    assert program.agrees(program.sample(seed), flags=["-fopenmp"]) >= len(SHAPES) - 2


def test_clang_compiles_the_variant_without_warnings(tmp_path):
    program = product(tmp_path, "shortest", Target(32, 16, threads=3))
    assert program.agrees(program.first_guess(), compiler=need("clang"), flags=["-fopenmp"])


def test_the_original_runs_where_the_set_up_would_cost_more(tmp_path):
    program = product(tmp_path, "textbook")
    assert program.agrees(first_guess(program.plan.space)[0]) == sum(n * m * depth >= 2000 for n, m, depth in SHAPES)


def test_the_original_runs_when_there_is_no_memory(tmp_path):
    program = product(tmp_path, "textbook")
    (tmp_path / "none.c").write_text("void *__wrap_malloc(unsigned long bytes) { (void)bytes; return 0; }")
    assert program.agrees(program.first_guess(), flags=["none.c", "-Wl,--wrap=malloc"]) == 0

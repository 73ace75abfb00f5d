"""Passes over the same arrays: fused, jammed, in strips of columns and in panels."""

import pytest
from support import fortran
from support.cpp import PRELUDE, CppProgram
from support.nests import Program
from support.programs import need

from loopwright.search import first_guess, replay
from loopwright.tuning.rewriting import transform

ROWS, COLUMNS = "for (int i = 0; i < n; i++)", "for (int j = 0; j < m; j++)"
A, B = "a[i*SIDE + j]", "b[i*SIDE + j]"
SIZES = [(0, 0), (0, 9), (9, 0), (1, 1), (2, 3), (7, 8), (8, 4), (16, 16), (17, 5), (43, 53), (70, 67)]

PAIR = f"{ROWS} {COLUMNS} z[i] += {A} * x[j];\n{COLUMNS} {ROWS} y[j] += {A} * w[i];"
THERE_AND_BACK = f"""{ROWS} {{ T s = 0; {COLUMNS} s += {A} * x[j]; z[i] = s; }}
{COLUMNS} y[j] = 0;
{ROWS} {COLUMNS} y[j] += {A} * z[i];"""
STANDARDISE = f"{{ T mean = 0, v = 1; LINE mean += {A}; LINE {{ T d = {A} - mean; v += d * d; }} LINE {B} = {A} / v; }}"
ORTHOGONALISE = f"""for (int k = 0; k < m; k++) {{
    T s = 1; {ROWS} s += a[i*SIDE + k] * a[i*SIDE + k];
    {ROWS} b[i*SIDE + k] = a[i*SIDE + k] / sqrt(s);
    for (int j = k + 1; j < m; j++) {{
        T r = 0; {ROWS} r += b[i*SIDE + k] * {A}; {ROWS} {A} -= b[i*SIDE + k] * r; }} }}"""
REFLECT = f"""for (int k = 0; k < n; k++) {COLUMNS} {{
    T r = 0; for (int i = k; i < n; i++) r += b[k*SIDE + i] * {A};
    r /= 8; for (int i = k; i < n; i++) {A} -= b[k*SIDE + i] * r; }}"""
NESTS = {
    "pair": (PAIR, ["permute(", "fuse(", "jam(i=8)", "vectorize(part of j)"]),
    "there and back": (THERE_AND_BACK, ["fuse(i, i2)", "lanes(i=8)", "jam(", "vectorize("]),
    "symmetric": (
        f"{ROWS} {{ T s = 0; for (int j = 0; j < i; j++) {{ s += {A} * x[j]; y[j] += {A} * x[i]; }} y[i] += s; }}",
        ["jam(i=8)", "vectorize(part of j)"],
    ),
    "upper triangle": (f"{ROWS} for (int j = i; j < m; j++) z[i] += {A} * x[j];", ["jam(i=8)"]),
    "band": (f"{ROWS} for (int j = i; j < m && j < i + 30; j++) z[i] += {A} * x[j];", ["jam(i=8)"]),
    "rows": (f"{ROWS} {STANDARDISE.replace('LINE', COLUMNS)}", ["lanes(i=8)"]),
    "columns": (f"{COLUMNS} {STANDARDISE.replace('LINE', ROWS)}", ["strips(j=", "permute(i, j)"]),
    "vectors": (
        f"T r = 0;\n{ROWS} x[i] -= y[i] * 2;\n{ROWS} r += x[i] * x[i];\n{COLUMNS} z[j] = x[j] + 1;\nw[0] = r;",
        ["fuse(i, i2), fuse(i, j)", "vectorize(part of i)"],
    ),
    "roots": (
        f"{ROWS} x[i] = y[i] * y[i];\n{ROWS} z[i] = sqrt(x[i]);\n{ROWS} w[0] += fabs(z[i] - x[i]);",
        ["fuse(i, i2), fuse(i, i3)", "vectorize(part of i)"],
    ),
    "a row later": (
        f"{ROWS} {COLUMNS} {B} = {A} * 2;\n{ROWS} {COLUMNS} {A} = {B} + b[(i + 1)*SIDE + j];",
        ["fuse(i, i2 + 1)"],
    ),
    "in a time loop": (
        f"for (int t = 0; t < 3; t++) {{ {PAIR}\nw[t] = y[0] + z[0]; x[t] = w[t]; }}",
        ["fuse(", "jam("],
    ),
    "orthogonalise": (ORTHOGONALISE, ["panels(j=16)", "of the last k)", "pack(a)"]),
    "reflect": (REFLECT, ["panels(j=16)", "of the last k)", "pack(a)"]),
}


def program(folder, body, of="double", sizes=SIZES, **options):
    data = {"double": "D", "float": "F", "unsigned": "U"}[of]
    vectors = ", ".join(f"{data}[2] + {k} * SIDE" for k in range(4))
    calls = "".join(f"f({n}, {m}, {data}[0], {data}[1], {vectors});" for n, m in sizes)
    head = f"typedef {of} T;\nstatic void f(int n, int m, T *a, T *b, T *x, T *y, T *z, T *w)"
    return Program(
        folder, f"{head} {{\n#pragma loopwright block=f\n{body}\n#pragma loopwright endblock\n}}", calls, **options
    )


@pytest.mark.parametrize("name", NESTS)
def test_the_first_guess_and_another_point_keep_the_answer(name, tmp_path):
    body, expected = NESTS[name]
    made = program(tmp_path, body)
    rewrite = made.first_guess()
    assert all(step in rewrite.recipe for step in expected), rewrite.recipe
    assert made.agrees(rewrite) >= len(SIZES) - 4
    made.agrees(made.sample(len(name)))


@pytest.mark.parametrize("of", ["float", "unsigned"])
def test_the_second_pass_may_run_a_band_late(of, tmp_path):
    made = program(tmp_path, THERE_AND_BACK, of)
    rewrite, _ = replay(made.plan.space, {"i.overlap": True, "i.sums_in_lanes": False})
    assert "shift(" in rewrite.recipe
    assert made.agrees(rewrite) >= len(SIZES) - 4


@pytest.mark.parametrize(
    ("of", "reassociate", "is_regrouped"), [("double", False, False), ("double", True, True), ("unsigned", False, True)]
)
def test_vectors_run_along_a_sum_only_if_it_may_be_regrouped(of, reassociate, is_regrouped, tmp_path):
    recipe = program(tmp_path, PAIR, of, reassociate=reassociate).first_guess().recipe
    assert ("regroup(z), vectorize(j)" in recipe) == is_regrouped


@pytest.mark.parametrize(
    ("body", "held"),
    [
        (f"{COLUMNS} {{ z[i] += {A} * x[j]; y[j] += {A} * w[i]; }}", "xyw"),
        (f"for (int j = 0; j < i; j++) {{ z[i] += {A} * x[j]; y[j] += {A} * w[i]; }}", "xyw"),
        (f"{COLUMNS} {{ z[i] += {A} * (x[j] + x[i + j]); y[j] += {A} * (w[i] + w[i + 1]); }}", "y"),
        (f"{COLUMNS} {{ z[i] += {A} * y[j]; y[j] = y[j] * 3 + {A}; w[i] ^= y[j]; }}", "y"),
    ],
    ids=["box", "triangle", "two accesses each", "the sum reads what is held"],
)
def test_jammed_rows_share_registers_beside_their_regrouped_sums(body, held, tmp_path):
    made = program(tmp_path, f"{ROWS} {body}", "unsigned")
    rewrite = made.first_guess()
    assert "regroup(z" in rewrite.recipe
    assert {array for array in "xyw" if f"lw_{array}_held" in rewrite.code().partition("_block2")[0]} == set(held)
    assert made.agrees(rewrite) >= len(SIZES) - 4


def test_two_statements_ask_once_for_the_row_that_they_share(tmp_path):
    made = program(tmp_path, f"{ROWS} {COLUMNS} {{ z[i] += {A} * x[j]; y[j] += {A} * w[i]; }}", "unsigned")
    rewrite, _ = replay(made.plan.space, {"i.jam": 4, "i.prefetch_lines": 4})
    in_vectors = rewrite.code().partition("LW_prefetch(")[2].partition("for (")[0]
    assert in_vectors.count("LW_prefetch(&a[") == 4
    assert made.agrees(rewrite) >= len(SIZES) - 4


@pytest.mark.parametrize("update", [f"{A} + 1", f"{A} + w[j] * 3 + w[j + 1] * 5"], ids=["alone", "jammed"])
def test_a_pass_that_stores_its_row_and_sums_it_gets_vectors_beside_a_jammed_one(update, tmp_path):
    body = f"{ROWS} {{ {COLUMNS} {B} = {update}; {COLUMNS} z[i] += {B} * x[j]; {COLUMNS} y[j] += {B} * z[i]; }}"
    made = program(tmp_path, body, "unsigned")
    rewrite = made.first_guess()
    assert all(step in rewrite.recipe for step in ("jam(i=4)", "regroup(z), vectorize(j)")), rewrite.recipe
    assert made.agrees(rewrite) >= len(SIZES) - 4


@pytest.mark.parametrize(
    "body",
    [
        f"{ROWS} {COLUMNS} y[j] += {A};\n{ROWS} {COLUMNS} {A} -= y[j];",
        f"{ROWS} x[i] = y[i] * 2;\n{ROWS} z[i] = x[n - 1 - i];",
        f"{ROWS} x[i] = y[i] * 2;\n{ROWS} z[i + 1] = z[i] + x[i];",
        f"{ROWS} x[i] = y[i] * 2;\n{ROWS} z[i] = w[i];",
    ],
    ids=["needs the whole first pass", "runs the other way", "recurrence", "nothing in common"],
)
def test_passes_that_stay_apart(body, tmp_path):
    assert "fuse(" not in program(tmp_path, body).first_guess().recipe


def test_rows_that_need_the_whole_row_before_are_not_jammed(tmp_path):
    body = f"{ROWS} {{ T s = 0; {COLUMNS} s += {A} * x[j]; {COLUMNS} x[j] -= s * {A}; }}"
    assert "jam(" not in program(tmp_path, body).first_guess().recipe


def test_a_temporary_of_jammed_rows_needs_no_memory(tmp_path):
    code = replay(program(tmp_path, NESTS["rows"][0]).plan.space, {"i.sums_in_lanes": False})[0].code()
    assert "jam(" in code and "allocate" not in code


def test_overlapping_vectors_run_the_original(tmp_path):
    made = program(tmp_path, "y = x + 1;\n" + PAIR, sizes=[(20, 20)])
    assert made.agrees(made.first_guess()) == 0


def test_every_choice_has_a_reason(tmp_path):
    for name in ("pair", "there and back", "columns", "reflect"):
        _, trace = first_guess(program(tmp_path, NESTS[name][0]).plan.space)
        assert all(choice.offer.why for choice in trace)


def test_sums_of_floats_leave_the_fused_loop_for_lanes(tmp_path):
    made = program(tmp_path, PAIR, "float")
    rewrite = made.first_guess()
    assert "distribute(i), lanes(i=8), jam(" in rewrite.recipe
    assert made.agrees(rewrite) >= len(SIZES) - 4


def test_cpp(tmp_path):
    made = CppProgram(
        tmp_path,
        PRELUDE
        + """#include <vector>
        using V = std::vector<float>;
        static void pair(std::size_t n, std::size_t m, const V &a, const V &x, V &y, V &z) {
        #pragma loopwright block=pair
            for (std::size_t i = 0; i < n; i++) for (std::size_t j = 0; j < m; j++) z[i] += a[i * m + j] * x[j];
            for (std::size_t j = 0; j < m; j++) for (std::size_t i = 0; i < n; i++) y[j] += a[i * m + j] * z[i];
        #pragma loopwright endblock
        }
        int main() {
            V a(37 * 29), x(29), y(29), z(37);
            fill(a, 1); fill(x, 2);
            pair(37, 29, a, x, y, z);
            show(y); show(z);
        }
        """,
    )
    text = made.rewritten()
    assert "fuse(" in text and "jam(" in text
    assert made.agrees(text) == {"pair": 1}


FORTRAN = """\
program main
  implicit none
  real(8) :: a(61, 53), x(61), y(61), z(53)
  integer :: i, j
  a = reshape([((mod(i * i + 7 * j * i, 31) / 31d0, i = 1, 61), j = 1, 53)], shape(a))
  x = a(:, 3); y = 0; z = 0
  call work(61, 53, a, x, y, z)
  print '(4z17)', a, y, z
contains
  subroutine work(n, m, a, x, y, z)
    integer :: n, m, i, j, k
    real(8) :: a(n, m), x(n), y(n), z(m), r
    !$loopwright block=pair
    do j = 1, m
      do i = 1, n
        z(j) = z(j) + a(i, j) * x(i)
      end do
    end do
    do i = 1, n
      do j = 1, m
        y(i) = y(i) + a(i, j) * a(1, j)
      end do
    end do
    !$loopwright endblock
    !$loopwright loop=orthogonalise
    do k = 1, m
      a(:, k) = a(:, k) / 9
      do j = k + 1, m
        r = 0
        do i = 1, n
          r = r + a(i, k) * a(i, j)
        end do
        do i = 1, n
          a(i, j) = a(i, j) - r * a(i, k)
        end do
      end do
    end do
  end subroutine
end program
"""


def test_fortran(tmp_path):
    path = fortran.write(tmp_path, FORTRAN)
    result = transform(path, cc=need("gfortran"), cflags=["-O3"])
    pair, orthogonalise = (region.recipe for region in result.regions)
    assert "vectorize(part of i)" in pair and "panels(" in orthogonalise
    copy = fortran.write(tmp_path, result.text, "rewritten.f90")
    assert fortran.output(fortran.tripped(copy)) == fortran.output(path)


@pytest.mark.parametrize(("others", "is_jammed"), [(0, True), (14, False)])
def test_rows_are_jammed_only_if_what_they_share_is_much_of_what_they_load(tmp_path, others, is_jammed):
    terms = "".join(f" + b[i][j + {k}]" for k in range(others))
    loops = f"for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] += x[j] * y[j] + z[j]{terms};"
    path = tmp_path / "main.c"
    path.write_text(f"double a[99][99], b[99][199], x[99], y[99], z[99];\nvoid f(int n) {{\n{loops}\n}}\n")
    assert ("jam(" in (transform(path).regions[0].recipe or "")) == is_jammed

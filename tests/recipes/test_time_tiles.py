"""Repeated sweeps over grids run several steps in each tile."""

from dataclasses import replace

import pytest
from support import fortran
from support.cpp import PRELUDE, CppProgram
from support.grids import AVX512, SANITIZED, chosen, on_grids
from support.nests import AVX2
from support.programs import need

from loopwright import rules
from loopwright.ir.errors import Refusal
from loopwright.search import first_guess
from loopwright.tuning.rewriting import transform

INSIDE = "for (int i = 1; i < m - 1; i++) for (int j = 1; j < n - 1; j++)"
AROUND = "({0}[i - 1][j] + {0}[i + 1][j] + {0}[i][j - 1] + {0}[i][j + 1]) / 5"
TWO_BUFFERS = f"{INSIDE} b[i][j] = {AROUND.format('a')};\n{INSIDE} a[i][j] = {AROUND.format('b')};"

STEPS = {
    "two buffers": ("double", TWO_BUFFERS, "jam(i=6)"),
    "copied back, flat and far": (
        "float",
        """for (int i = 2; i < m - 1; i++) for (int j = 3; j < n - 2; j++) {
               float across = x[i * n + j - 3] - x[i * n + j + 2];
               y[i * n + j] = across / 3 + x[(i - 2) * n + j] / 4 - x[(i + 1) * n + j] / 5;
           }
           for (int j = 0; j < n; j++) for (int i = 0; i < m; i++) x[i * n + j] = y[i * n + j];""",
        "permute(",
    ),
    "fields updated in place, with a source": (
        "double",
        """if (m > 0) for (int j = 0; j < n; j++) a[0][j] = t;
           for (int i = 1; i < m; i++) for (int j = 0; j < n; j++) a[i][j] -= (c[i][j] - c[i - 1][j]) / 4;
           for (int i = 0; i < m; i++) for (int j = 1; j < n; j++) b[i][j] -= (c[i][j] - c[i][j - 1]) / 4;
           for (int i = 0; i < m - 1; i++) for (int j = 0; j < n - 1; j++)
               c[i][j] -= (b[i][j + 1] - b[i][j] + a[i + 1][j] - a[i][j]) / 4;""",
        "jam(i=6)",
    ),
    "mirrored and wrapped edges": (
        "unsigned",
        f"""if (m > 2 && n > 2) {{
                double heat = t % 3;
                for (int j = 0; j < n; j++) {{ a[0][j] = a[1][j] + heat; a[m - 1][j] = a[m - 2][j]; }}
                for (int i = 0; i < m; i++) {{ a[i][0] = a[i][n - 2]; a[i][n - 1] = a[i][1]; }}
                {TWO_BUFFERS}
            }}""",
        "i2=6), jam",
    ),
    "planes in turn": (
        "double",
        """for (int i = 1; i < m / 2 - 1; i++) for (int j = 1; j < n - 1; j++)
               u[(t + 1) % 2][i][j] = (u[t % 2][i - 1][j] + u[t % 2][i + 1][j + 1] + u[t % 2][i][j - 1]) / 3;""",
        "jam(i=6)",
    ),
    "three swapped pointers": (
        "float",
        """for (int i = 1; i < m * n - 1; i++) z[i] = (y[i - 1] + y[i + 1] - x[i]) / 2;
           T *old = x; x = y; y = z; z = old;""",
        "vectorize(i, i2, i3)",
    ),
    "neighbours in variables": (
        "double",
        f"""{INSIDE} {{ T west = x[i * n + j - 1], south = x[i * n + j + n]; y[i * n + j] = (west + south) / 3; }}
            T *old = x; x = y; y = old;""",
        "jam(i=6)",
    ),
    "red and black": (
        "double",
        f"""for (int colour = 0; colour < 2; colour++) for (int i = 1; i < m - 1; i++)
                for (int j = 1 + (i + colour) % 2; j < n - 1; j += 2) a[i][j] = {AROUND.format("a")};""",
        "unroll(colour)",
    ),
    "a branch": (
        "unsigned char",
        f"{INSIDE} {{ if (a[i - 1][j] > a[i][j + 1]) b[i][j] = a[i + 1][j] + 1; }} {INSIDE} a[i][j] = b[i][j] * 3;",
        "",
    ),
}


def stepping(tmp_path, of, step, **options):
    return on_grids(tmp_path, of, f"for (int t = 0; t < steps; t++) {{ {step} }}", **options)


@pytest.mark.parametrize("name", STEPS)
def test_the_first_guess_tiles_time_and_keeps_every_bit(tmp_path, name):
    of, step, sign = STEPS[name]
    made = stepping(tmp_path, of, step, target=AVX512)
    rewrite = made.first_guess()
    assert "time_tile(t=" in rewrite.recipe
    assert sign in rewrite.recipe
    assert made.agrees(rewrite) > 20


@pytest.mark.parametrize(
    ("target", "choices"),
    [(AVX2, {"t.rows": 3, "t.steps": 2}), (AVX512, {"t.rows": 1, "t.steps": 6}), (replace(AVX2, threads=3), {})],
)
def test_small_tiles_stay_inside_the_arrays(tmp_path, target, choices):
    made = stepping(tmp_path, "double", TWO_BUFFERS, target=target)
    rewrite = chosen(made, {"t.width": 256, **choices})
    assert "j=256" in rewrite.recipe
    assert made.agrees(rewrite, flags=SANITIZED) > 20


def test_three_dimensions_are_tiled_in_two(tmp_path):
    inside = "for (int i = 1; i < m / 4 - 1; i++) for (int j = 1; j < 3; j++) for (int k = 1; k < n - 1; k++)"
    one = "{0}[i][j][k] = ({1}[i - 1][j][k] + {1}[i][j + 1][k] + {1}[i + 1][j - 1][k + 1] + {1}[i][j][k - 1]) / 4;"
    step = f"{inside} {one.format('v', 'w')} {inside} {one.format('w', 'v')}"
    made = stepping(tmp_path, "double", step)
    rewrite = chosen(made, {"t.width": 4, "t.steps": 3})
    assert "time_tile(t=3, i=2, j=4)" in rewrite.recipe
    assert made.agrees(rewrite) > 20


def test_neighbours_come_from_registers_only_with_wide_vectors(tmp_path):
    wide, narrow = (stepping(tmp_path, "double", TWO_BUFFERS, target=each).first_guess() for each in (AVX512, AVX2))
    assert "lw_behind" in wide.code()
    assert "lw_behind" not in narrow.code()


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (f"for (int j = 0; j < n; j++) a[0][j] = a[m - 2][j]; {TWO_BUFFERS}", "from all along the grid"),
        (f"{INSIDE} b[i][j] = a[j][i - 1]; {INSIDE} a[i][j] = b[i][j + 1];", "does not repeat sweeps"),
        (f"{INSIDE} a[i][j] += b[i][j + 1];", "does not repeat sweeps"),
        (f"{INSIDE} a[i][j] = {AROUND.format('a')};", "does not repeat sweeps"),
        (f"{TWO_BUFFERS} {INSIDE} c[0][0] += a[i][j];", "does not repeat sweeps"),
    ],
)
def test_steps_that_reach_across_the_grid_or_are_no_stencil_are_refused(tmp_path, step, reason):
    nest = stepping(tmp_path, "double", step).nest
    with pytest.raises(Refusal, match=reason):
        first_guess(lambda choose: rules.time_tiles(nest, choose))


def test_cpp_with_swapped_pointers_leaves_them_as_the_original_does(tmp_path):
    text = """
#include <utility>
#include <vector>
const double *smooth(int steps, int n, double *now, double *next) {
#pragma loopwright block=smooth
    for (int t = 0; t < steps; ++t) {
        for (int i = 1; i < n - 1; ++i) next[i] = (now[i - 1] + now[i + 1]) / 3;
        std::swap(now, next);
    }
#pragma loopwright endblock
    return now;
}
int main() {
    for (int steps : {0, 1, 2, 51}) {
        std::vector<double> a(5000), b(5000);
        fill(a, 1), fill(b, 2);
        std::printf("%d\\n", smooth(steps, 5000, a.data(), b.data()) == a.data());
        show(a), show(b);
    }
}
"""
    made = CppProgram(tmp_path, PRELUDE + text)
    rewritten = made.rewritten()
    assert "time_tile(" in rewritten
    assert made.agrees(rewritten)["smooth"] >= 3


def test_fortran(tmp_path):
    text = """
        program main
          real(8), allocatable :: u(:, :), v(:, :)
          integer :: n, t, i, j
          do n = 3, 47, 11
            u = reshape([(sin(real(i, 8)), i = 1, n * 30)], [n, 30])
            v = u
            !$loopwright block=heat
            do t = 1, 27
              do j = 2, 29
                do i = 2, n - 1
                  v(i, j) = (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1)) / 4
                end do
              end do
              u(2:n - 1, 2:29) = v(2:n - 1, 2:29)
            end do
            !$loopwright endblock
            print '(z16)', u
          end do
        end program
    """
    path = fortran.write(tmp_path, text)
    result = transform(path, cc=need("gfortran"))
    assert "time_tile(" in result.regions[0].recipe
    assert fortran.output(fortran.tripped(fortran.write(tmp_path, result.text, "tiled.f90"))) == fortran.output(path)


@pytest.mark.parametrize(
    ("step", "is_tiled"),
    [
        ("for (int i = 0; i < n; i++) { a[2 * i] += f[t * n + i]; if (both) a[2 * i + 1] -= f[t * n + i]; }", False),
        ("for (int i = 0; i < n; i++) { a[2 * i] += f[i]; if (both) a[2 * i + 1] -= f[i]; }", True),
        ("for (int i = 1; i < n; i++) b[i] = a[i - 1] + f[t * n + i]; for (int i = 1; i < n; i++) a[i] = b[i];", True),
    ],
)
def test_one_sweep_over_new_data_is_not_taken_for_a_stencil(tmp_path, step, is_tiled):
    path = tmp_path / "main.c"
    path.write_text(f"""\
void add(int steps, int n, int both, double *a, double *b, const double *f) {{
#pragma loopwright loop=add
    for (int t = 0; t < steps; t++) {{ {step} }}
}}
""")
    assert ("time_tile(" in transform(path).text) is is_tiled

"""Independent recurrences, run side by side in the lanes of vectors."""

import pytest
from support import fortran
from support.cpp import PRELUDE, CppProgram
from support.nests import AVX2, Program, at_any_size
from support.programs import need

from loopwright import rules, steps
from loopwright.ir.errors import Refusal
from loopwright.ir.target import Target
from loopwright.search import first_guess, replay
from loopwright.tuning.rewriting import transform

AVX512 = Target(vector_bytes=64, vector_registers=32)
SIZES = "(int[]){0, 1, 2, 3, 8, 9, 16, 17, 35, 67, -1}"
FILLED = {"double": "D", "float": "F", "unsigned": "U"}

THOMAS = """
    for (int i = 0; i < m; i++) {
        w[0] = 0.2 / (3 + a[i*n]);
        z[0] = b[i*n];
        for (int j = 1; j < n; j++) {
            last = 3 + a[i*n + j] - w[j - 1];
            w[j] = 0.2 / last;
            z[j] = (b[i*n + j] - z[j - 1]) / last;
        }
        b[i*n + n - 1] = z[n - 1];
        for (int j = n - 2; j >= 0; j--) b[i*n + j] = z[j] - w[j] * b[i*n + j + 1];
    }"""
ONE_MATRIX = """
    for (int i = 0; i < m; i++) {
        w[0] = 0.5;
        for (int j = 1; j < n; j++) {
            w[j] = 1 / (3 - w[j - 1]);
            b[j*m + i] = (a[j*m + i] - b[(j - 1)*m + i]) * w[j];
        }
        for (int j = n - 2; j >= 0; j--) b[j*m + i] -= w[j] * b[(j + 1)*m + i];
    }"""
SMOOTHING = """
    for (int i = 0; i < m; i++) {
        last = 0;
        for (int j = 0; j < n; j++) b[i*n + j] = last = a[i*n + j] + last / 2;
    }"""
FILTER = """
    for (int i = 0; i < m; i++)
        for (int j = 2; j < n; j++)
            b[i*n + j] = w[i] * a[i*n + j] + a[i*n + j - 1] + b[i*n + j - 1] / 4 - b[i*n + j - 2] / 2;"""
ECHO = """
    for (int i = 0; i < m; i++)
        for (int j = 9; j < n; j++) b[i*n + j] += b[i*n + j - 9] / 2 + a[i*n + j - 4] - a[i*n + j];"""
NEAR_ECHO = ECHO.replace("- 9]", "- 3]")
HORNER = """
    for (int i = 0; i < m; i++) {
        last = 0;
        for (int j = n - 1; j >= 0; j--) last = last * a[i] + w[j];
        b[i] = last;
    }"""
ORBITS = """
    for (int i = 0; i < m; i++) {
        T y[2] = {a[i], b[i]}, slope[2];
        for (int j = 0; j < n; j++) {
            slope[0] = y[1], slope[1] = -y[0];
            for (int d = 0; d < 2; d++) y[d] += slope[d] / 16;
            z[i] += y[0];
        }
        b[i] = y[1];
    }"""
DISTANCES = """
    for (int i = 0; i < m; i++) {
        for (int j = 0; j <= n; j++) w[j] = j;
        for (int r = 1; r <= n; r++) {
            T corner = w[0];
            w[0] = r;
            for (int j = 1; j <= n; j++) {
                T both = corner + (a[i*n + r - 1] % 4 != b[i*n + j - 1] % 4);
                T one = 1 + (w[j] < w[j - 1] ? w[j] : w[j - 1]);
                corner = w[j];
                w[j] = both < one ? both : one;
            }
        }
        z[i] = w[n];
    }"""
CASCADE = """
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            T signal = a[i*n + j];
            for (int s = 0; s < n; s++) {
                T out = w[s] * signal + z[i*n + s];
                z[i*n + s] = (signal - out) / 4;
                signal = out / 2;
            }
            b[i*n + j] = signal;
        }"""
PEAKS = """
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            if (j == 0) z[i] = 0;
            z[i] = z[i] * 3 / 4 + a[i*n + j];
            if (a[i*n + j] > 0) b[i*n + j] = z[i];
        }"""
DOWN_COLUMNS = """
    for (int j = 0; j < n; j++) {
        last = 1;
        for (int i = m - 1; i >= 0; i--) b[i*n + j] = last = a[i*n + j] - last / 2;
    }"""


def program(folder, body, of="double", *, source=0, least=0, **options):
    """Runs the nest at all pairs of sizes. With `source` 1, it reads the array that it writes."""
    kernel = f"""
    typedef {of} T;
    static T kernel(int m, int n, const T *a, T *b, T *w, T *z) {{
        T last = 7;
    #pragma loopwright loop=kernel
        {body}
    return last;
    }}"""
    data = FILLED[of]
    call = f"kernel(*m, *n, {data}[{source}], {data}[1], {data}[2], {data}[3])"
    calls = f"""
    for (int *m = {SIZES}; *m >= 0; m++)
        for (int *n = {SIZES} + {least}; *n >= 0; n++) printf("%a\\n", (double){call});"""
    return Program(folder, kernel, calls, **options)


def story(rewrite):
    return " ".join(step for nest in rewrite.nests for step in nest.story)


@pytest.mark.parametrize(
    ("body", "of", "target", "step"),
    [
        (THOMAS, "double", AVX2, "lanes(i=8)"),
        (ONE_MATRIX, "double", AVX2, "lanes(i=16)"),
        (SMOOTHING, "unsigned", AVX2, "lanes(i=8)"),
        (FILTER, "double", AVX512, "lanes(i=8)"),
        (ECHO, "float", AVX2, "lanes(i=8)"),
        (NEAR_ECHO, "float", AVX2, "lanes(i=8)"),
        (HORNER, "double", AVX2, "lanes(i=16)"),
        (ORBITS, "float", AVX2, "lanes(i=32)"),
        (DISTANCES, "unsigned", AVX2, "lanes(i=16)"),
        (CASCADE, "double", AVX2, "lanes(i=8) pack(z)"),
        (PEAKS, "float", AVX2, "lanes(i=8)"),
        (DOWN_COLUMNS, "float", AVX2, "lanes(j=1024)"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_the_first_guess_runs_the_chains_side_by_side(tmp_path, body, of, target, step):
    each = program(tmp_path, body, of, least=int(body is THOMAS), target=target)
    guess = each.first_guess()
    assert step in story(guess)
    assert each.agrees(guess) > 50


@pytest.mark.parametrize(("of", "width"), [("float", 2), ("float", 16), ("double", 2), ("double", 32)])
def test_tiles_of_every_shape_are_transposed(tmp_path, of, width):
    backwards = SMOOTHING.replace("j = 0; j < n; j++", "j = n - 1; j >= 0; j--")
    each = program(tmp_path, backwards, of, target=AVX512)
    variant = each.plan.rewrite(list(map(at_any_size, replay(each.plan.space, {"i.width": width})[0].nests)))
    assert f"lanes(i={width})" in story(variant)
    assert "SHUFFLE" in variant.code()
    assert each.agrees(variant) > 50


def test_pivots_that_all_chains_share_are_computed_once(tmp_path):
    lines = program(tmp_path, ONE_MATRIX).first_guess().code().splitlines()
    divisions = [line for line in lines if "1.0 / (" in line]
    assert divisions
    assert not any("_x4" in line or "lw_i" in line for line in divisions)


def test_a_filter_that_reads_before_it_writes_runs_in_place(tmp_path):
    each = program(tmp_path, SMOOTHING, source=1)
    assert each.agrees(each.first_guess()) > 50


def test_a_filter_that_would_read_its_own_results_leaves_that_call_to_the_original(tmp_path):
    each = program(tmp_path, FILTER, source=1)
    with_work = 9 * 7
    assert each.agrees(each.first_guess()) <= 100 - with_work


def test_threads_have_scratch_of_their_own(tmp_path):
    each = program(tmp_path, THOMAS, least=1, flags=["-fopenmp"], target=Target(vector_bytes=32, threads=3))
    guess = each.first_guess()
    assert "lanes(i=8)" in story(guess)
    assert "omp" in guess.code()
    assert each.agrees(guess) > 50


def test_a_later_step_inside_a_band_keeps_the_answer(tmp_path):
    each = program(tmp_path, FILTER)
    banded, _ = first_guess(lambda choose: rules.across_lanes(each.nest, choose))
    assert each.agrees(at_any_size(steps.scalar_replace(banded, "j", "w"))) > 50


@pytest.mark.parametrize(
    "body",
    [
        "for (int i = 1; i < m; i++) for (int j = 1; j < n; j++) b[i*n + j] = b[i*n + j - 1] / 2 + b[(i - 1)*n + j];",
        "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) b[i*n + j] = last = a[i*n + j] + last / 2;",
        "for (int i = 0; i < m; i++) for (int j = 1; j < i; j++) b[i*m + j] += b[i*m + j - 1];",
        "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) b[i] += a[i*n + j] * w[j];",
    ],
    ids=["rows that depend on each other", "one long chain", "chains of different lengths", "plain sums"],
)
def test_other_nests_are_refused(tmp_path, body):
    nest = program(tmp_path, body).nest
    with pytest.raises(Refusal, match="holds no independent recurrences"):
        first_guess(lambda choose: rules.across_lanes(rules.free_storage(nest, choose), choose))


def test_rows_of_cpp_vectors(tmp_path):
    each = CppProgram(
        tmp_path,
        PRELUDE
        + """
        #include <vector>
        void scan(std::vector<std::vector<float>> &rows, int m, int n) {
        #pragma loopwright loop=scan
            for (int i = 0; i < m; i++)
                for (int j = 1; j < n; j++) rows[i][j] += rows[i][j - 1] / 2;
        }
        int main() {
            std::vector<std::vector<float>> rows(19, std::vector<float>(21));
            for (unsigned i = 0; i < rows.size(); i++) fill(rows[i], i);
            scan(rows, 19, 21);
            for (const auto &row : rows) show(row);
        }
        """,
    )
    text = each.rewritten()
    assert "SHUFFLE" in text
    assert each.agrees(text, "-fsanitize=address")["scan"] == 1


COLUMNS = """
    subroutine solve(n, m, k, t)
      integer :: n, m, i, j
      real(8) :: k(n, m), t(n, m), ratio(n), pivot
      !$loopwright loop=solve
      do i = 1, m
        pivot = 1 + k(1, i)
        do j = 2, n
          ratio(j) = k(j - 1, i) / pivot
          pivot = 1 + k(j, i) - ratio(j)
          t(j, i) = (t(j, i) + k(j - 1, i) * t(j - 1, i)) / pivot
        end do
        do j = n - 1, 1, -1
          t(j, i) = t(j, i) + ratio(j + 1) * t(j + 1, i)
        end do
      end do
    end subroutine
    program main
      integer :: shapes(2, 5) = reshape([2, 2001, 3, 1024, 9, 264, 75, 47, 700, 16], [2, 5]), s, i
      real(8) :: k(12000), t(12000)
      k = [(1 + mod(i, 17) / 7d0, i = 1, size(k))]
      t = [(mod(i, 13) / 3d0, i = 1, size(t))]
      do s = 1, 5
        call solve(shapes(1, s), shapes(2, s), k, t)
      end do
      print '(z16)', t
    end program
"""


@pytest.mark.parametrize("settings", [{}, {"i.width": "16"}])
def test_fortran_transposes_tiles_within_its_arrays(tmp_path, settings):
    path = fortran.write(tmp_path, COLUMNS)
    result = transform(path, cc=need("gfortran"), cflags=fortran.FLAGS, settings=settings)
    assert "lanes(i=" in result.regions[0].recipe
    assert "_tile(" in result.text
    variant = fortran.tripped(fortran.write(tmp_path, result.text, "variant.f90"))
    assert fortran.output(variant) == fortran.output(path)

"""Loops with branches, helpers and early exits, run with one element in each lane."""

import pytest
from support import fortran
from support.cpp import PRELUDE, CppProgram
from support.nests import AVX2, Program
from support.programs import need

from loopwright.ir.target import Target
from loopwright.search import replay
from loopwright.tuning.rewriting import transform

AVX512 = Target(vector_bytes=64, vector_registers=32)
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
WIDE = ["-O2", "-Wno-psabi"]
SIZES = (0, 1, 2, 7, 16, 17, 53)

# Exceptions are fatal, and every fifth value is one on which a careless lane would raise one.
HOSTILE = """
extern int feenableexcept(int);
static void hostile(void) {
    static const double odd[] = {0.0, -0.0, 1e30, -1e30, 1.0 / 0.0, 1e-30};
    for (int k = 0; k < CELLS; k += 5) F[0][k] = (float)(D[0][k] = odd[k / 5 % 6]);
    feenableexcept(1 | 4 | 8);
}
static float limited(float x, float y) {
    if (x * y <= 0) return 0;
    return x * y / (x + y);
}
"""

BODIES = {
    "guarded arithmetic": """
        if (a[i] > 0 && a[i] < 1) y[i] = sqrtf(a[i]) / a[i] + b[i];
        else if (fabsf(a[i]) < 1e9f) y[i] = (float)(int)(a[i] * 99) * a[i];""",
    "helpers and jumps": """
        if (!(fabsf(a[i]) < 9)) continue;
        float s = limited(a[i], b[i]);
        if (k[i] % 3 == 0) { y[i] = s; continue; }
        y[i] += copysignf(floorf(9 * s), b[i]) + fmaxf(b[i], 0) - fminf(a[i] + 9, b[i] + 9);""",
    "integers that would trap": """
        int d = k[i] % 4, big = d ? 9 : 2147483647;
        if (d && b[i] / d < 0.1f) m[i] = (big + 1) * k[i] / d + abs(d - 2) + (d << d) + i;""",
    "variables that outlive it": """
        if (b[i] > 0.2f) { last = b[i] * 3; y[i] = last / b[i]; at = i; }
        _Bool is_low = b[i] < 0;
        y[i] = is_low ? y[i] * b[i] : y[i] < b[i] ? y[i] : b[i];""",
    "other widths": """
        if (k[i] & 1) ((unsigned char *)m)[i] = k[i] > 999 ? (unsigned char)(b[i] * 99 + 99) : 7;
        y[i] = b[i] > 0.1 ? (float)(1.0 / b[i]) : (float)k[i];""",
    "an early break": """
        float z = 0;
        int steps;
        for (steps = 0; steps < 30; steps++) {
            if (z * z > 1e15f) break;
            if (steps == k[i] % 16) continue;
            z = z * z + b[i] + 0.3f;
        }
        m[i] = steps;""",
    "a loop in a branch": """
        if (b[i] > -0.3f) {
            float x = 1;
            do x *= 2 + b[i]; while (x < k[i]);
            y[i] = x;
        }""",
    "components in a branch": """
        float r[3], r2 = 0;
        for (int d = 0; d < 3; d++) r[d] = b[3 * i + d], r2 += r[d] * r[d];
        if (r2 > 0.2f) for (int d = 0; d < 3; d++) y[3 * i + d] = r[d] / sqrtf(r2);""",
    "sides that are alike": """
        float from, gap;
        if (b[i] > 0) from = b[i + 1], gap = from - b[i + 3], y[i] = from / gap + 0.0f;
        else from = b[i + 2], gap = from - b[i + 5], y[i] = gap / from + -0.0f;""",
    "a clamp": """
        float v = y[i] * 3 + b[i + 1] * b[i + 2];
        if (n % 2) v = v < 0 ? 0 : v > 1 ? 1 : v;
        y[i] = b[i] > 0 ? v / b[i] : v;""",
    "clamps and their likenesses": """
        float v = a[i], w = b[i];
        int d = k[i] % 9 - 4;
        v = v > 0.5f ? 0.5f : v < 0 ? 0 : v, w = w < 0.2f ? 7 : w > 0.1f ? 0.1f : w;
        m[i] = d < 0 ? 0 : d >> 1 ? 1 : d;
        y[i] = b[i] > 0.3f ? v / b[i] : b[i] > 0 ? v : w;""",
    "a sum in each lane": """
        for (int j = 0; j < n; j++) {
            if (j == i) continue;
            float dx = b[2 * i] - b[2 * j], r2 = dx * dx;
            if (r2 < 0.1f) y[2 * i] += dx / sqrtf(r2), y[2 * i + 1] -= 1 / r2;
        }""",
}


def elementwise(folder, body, calls=None, target=AVX2):
    kernel = f"""{HOSTILE}
    static void each(int n, const float *a, const float *b, const int *k, float *y, int *m) {{
        float last = -1;
        int at = -1;
    #pragma loopwright loop=each
        for (int i = 0; i < n; i++) {{ {body} }}
        printf("%a %d\\n", last, at), (void)limited;
    }}"""
    usual = "".join(f"each({n}, F[0], F[1], (int *)U[0], F[2] + {9 * n}, (int *)U[1] + {9 * n});" for n in SIZES)
    return Program(folder, kernel, f"hostile(); {calls or usual}", target=target)


def assert_vectorised(rewrite):
    assert "vectorize(i)" in rewrite.recipe
    assert "_x" in rewrite.code()


def test_each_end_of_a_clamp_is_one_instruction(tmp_path):
    code = elementwise(tmp_path, BODIES["a clamp"]).first_guess().code()
    assert "least_of_each" in code and "greatest_of_each" in code


@pytest.mark.parametrize("name", BODIES)
def test_lanes_give_the_same_bits_and_raise_nothing_new(tmp_path, name):
    wide = list(BODIES).index(name) % 2 == 0
    program = elementwise(tmp_path, BODIES[name], target=AVX512 if wide else AVX2)
    rewrite = program.first_guess()
    assert_vectorised(rewrite)
    assert program.agrees(rewrite, flags=WIDE if wide else SANITIZED) >= len(SIZES) - 1


def test_helpers_work_without_the_instructions_and_with_clang(tmp_path):
    program = elementwise(tmp_path, BODIES["helpers and jumps"] + BODIES["guarded arithmetic"])
    rewrite = program.first_guess()
    assert program.agrees(rewrite, flags=["-mno-avx", "-Wno-psabi"]) == len(SIZES)
    # Clang does not keep exceptions even in the original.
    calm = ["-Dfeenableexcept=abs"]
    assert program.agrees(rewrite, flags=calm, compiler=need("clang")) == len(SIZES)


def test_memory_that_the_branch_avoids_is_not_touched(tmp_path):
    calls = """
    extern int mprotect(void *, size_t, int);
    char *pages = aligned_alloc(4096, 4 * 4096);
    float *from = (float *)(pages + 4096) - 21, *to = (float *)(pages + 3 * 4096) - 21;
    for (int k = 0; k < 53; k++) from[k] = to[k] = F[1][k], U[0][k] = k < 21 && k % 3;
    mprotect(pages + 4096, 4096, 0), mprotect(pages + 3 * 4096, 4096, 1);
    each(53, F[0], from, (int *)U[0], to, (int *)U[1]);
    hash(to, 53 * sizeof *to);"""
    for target in (AVX2, AVX512):
        program = elementwise(tmp_path, "if (k[i]) y[i] = y[i] / b[i];", calls, target)
        rewrite = program.first_guess()
        assert "LW_store_where" in rewrite.code()
        assert program.agrees(rewrite, flags=WIDE) == 1


def test_fmin_and_fmax_take_the_argument_that_is_a_number(tmp_path):
    calls = "for (int k = 0; k < 53; k++) F[k % 2][k / 2 * 3] = NAN; F[1][1] = F[0][2] = NAN;"
    calls += "each(53, F[0], F[1], (int *)U[0], F[2], (int *)U[1]);"
    body = "float v = fminf(a[i], b[i]); y[i] = v == v ? fmaxf(v, fmaxf(b[i], 0.25f)) : 9;"
    program = elementwise(tmp_path, body, calls)
    assert program.agrees(program.first_guess()) == 1


@pytest.mark.parametrize(
    "body",
    [
        "if (b[i] > 0) y[i + 1] = y[i] / b[i];",
        "if (b[i] > 0) last = b[i]; y[i] = last / 3;",
        "if (b[i] > 0) y[k[i] % 8] /= b[i];",
    ],
    ids=["a neighbour", "a value from an earlier iteration", "a scatter"],
)
def test_iterations_that_depend_on_each_other_stay_in_order(tmp_path, body):
    assert "vectorize" not in elementwise(tmp_path, body).first_guess().recipe


def test_held_elements_are_not_used_for_one_array_under_two_names(tmp_path):
    body = "if (b[2 * i] > 0) y[2 * i] = 1 / b[2 * i]; y[2 * i + 1] = b[2 * i];"
    calls = "for (int k = 1; k < 3; k++) each(53, F[0], F[k], (int *)U[0], F[2], (int *)U[1]);"
    program = elementwise(tmp_path, body, calls)
    assert program.agrees(program.first_guess()) == 1


def test_sides_that_are_alike_divide_once(tmp_path):
    program = elementwise(tmp_path, "y[i] = b[i] > 0 ? a[i] / b[i] : b[i] / a[i];")
    code = replay(program.plan.space, {"i.overlap_ends": False})[0].code()
    assert code.partition("lw_i += 8)")[2].partition("for (")[0].count(" / ") == 1


def test_overlapping_ends_update_each_element_once_also_in_place(tmp_path):
    calls = "for (int n = 1; n < 40; n++) each(n, F[0], F[2] + n, (int *)U[0], F[2] + n, (int *)U[1]);"
    program = elementwise(tmp_path, "y[i] += b[i] > 0.1f ? sqrtf(b[i]) : 1;", calls)
    rewrite = program.first_guess()
    assert "lw_i_tail" in rewrite.code()
    assert program.agrees(rewrite) == 39


def test_a_branch_with_arrays_of_its_own_is_skipped_when_no_lane_takes_it(tmp_path):
    assert "LW_any(" in elementwise(tmp_path, "if (k[i] > 9) y[i] = y[i] * 2 + b[i];").first_guess().code()


def test_a_branch_that_mostly_moves_scattered_elements_stays_one(tmp_path):
    body = "if (k[i] > 9) y[4 * i] += 2 * b[4 * i], y[4 * i + 1] += 2 * b[4 * i + 1];"
    assert "vectorize" not in elementwise(tmp_path, body).first_guess().recipe


def test_structures_in_cpp(tmp_path):
    text = f"""{PRELUDE}
    #include <algorithm>
    #include <cmath>
    #include <vector>
    struct Ball {{ double x, v, unused; bool rests() const {{ return std::abs(v) < 99; }} }};
    void roll(std::vector<Ball> &balls, double top) {{
    #pragma loopwright loop=roll
        for (Ball &ball : balls) {{
            if (!ball.rests()) ball.v *= top / std::sqrt(ball.v);
            ball.x = std::min(ball.x + ball.v, 500.0);
        }}
    }}
    int main() {{
        for (unsigned n : {{0, 1, 8, 37}}) {{
            std::vector<double> values(n);
            std::vector<Ball> balls;
            fill(values, n);
            for (double value : values) balls.push_back({{value / 3, value, 1}});
            roll(balls, 1.5);
            show(balls);
        }}
    }}"""
    program = CppProgram(tmp_path, text, target=AVX512)
    rewritten = program.rewritten()
    assert "LW_interleaved(&" in rewritten
    assert program.agrees(rewritten, *WIDE)["roll"] >= 3


def test_fortran_with_traps_on(tmp_path):
    path = fortran.write(
        tmp_path,
        """
        subroutine forces(n, x, f, steps, s)
          integer :: n, i, j, d, steps(n)
          real(8) :: x(2, n), f(2, n), r2, s, z
          !$loopwright loop=forces
          do i = 1, n
            do j = 1, n
              r2 = (x(1, i) - x(1, j))**2 + (x(2, i) - x(2, j))**2
              if (r2 > 0 .and. r2 < 0.5d0) then
                s = min(1 / sqrt(r2), 9d0)
                do d = 1, 2
                  f(d, i) = f(d, i) + s * x(d, j)
                end do
              end if
            end do
          end do
          !$loopwright loop=escape
          do i = 1, n
            z = 0
            steps(i) = 0
            do while (steps(i) < 20)
              if (abs(z) > 1d100) exit
              z = z * z + x(1, i)
              steps(i) = steps(i) + 1
            end do
          end do
        end subroutine
        program main
          real(8) :: x(2, 40), f(2, 40), s
          integer :: k, steps(40)
          x = reshape([(sin(1d0 * k), k = 1, 80)], [2, 40])
          f = 0; s = 0; steps = 0
          do k = 0, 39, 3
            call forces(k, x, f, steps, s)
            write (*, '(z16)') f, s, steps
          end do
        end program
        """,
    )
    result = transform(path, cc=need("gfortran"), cflags="-march=haswell")
    assert [region.recipe for region in result.regions] == ["vectorize(i)"] * 2
    copy = fortran.tripped(fortran.write(tmp_path, result.text, "rewritten.f90"))
    traps = "-ffpe-trap=invalid,zero,overflow"
    assert fortran.output(copy, traps, "-O3") == fortran.output(path, traps)


def test_an_upwind_scheme_in_fortran(tmp_path):
    path = fortran.write(
        tmp_path,
        """
        subroutine upwind(n, u, q, f)
          integer :: n, i
          real :: u(n), q(0:n + 2), f(n)
          !$loopwright loop=upwind
          do i = 1, n
            if (u(i) > 0) then
              f(i) = (q(i + 1) - q(i)) / q(i - 1)
            else
              f(i) = (q(i) - q(i + 1)) / q(i + 2)
            end if
          end do
        end subroutine
        program main
          real :: q(50), f(50)
          integer :: k
          q = [(sin(1.7 * k), k = 1, 50)]
          do k = 0, 23
            f = 0
            call upwind(k, q(20), q, f)
            write (*, '(z8)') f
          end do
        end program
        """,
    )
    result = transform(path, cc=need("gfortran"), cflags="-march=haswell")
    assert "ior(iand(" in result.text
    copy = fortran.tripped(fortran.write(tmp_path, result.text, "rewritten.f90"))
    assert fortran.output(copy, "-O3") == fortran.output(path)


def test_a_peeled_start_in_fortran_suits_every_length_and_offset(tmp_path):
    path = fortran.write(
        tmp_path,
        """
        subroutine limit(n, u, f, g, s)
          integer :: n, i
          real :: u(n), f(n), g(n), s
          !$loopwright loop=limit
          do i = 1, n
            s = u(i) + f(i)
            if (s > 0) g(i) = u(i) / s
            f(i) = f(i) + s
          end do
        end subroutine
        program main
          real :: u(50), f(50), g(50), s
          integer :: n, at
          u = [(sin(1.7 * n), n = 1, 50)]
          do n = 0, 30
            do at = 1, 9
              f = 0.25; g = 0; s = -1
              call limit(n, u, f(at), g, s)
              write (*, '(z8)') f, g, s
            end do
          end do
        end program
        """,
    )
    result = transform(path, cc=need("gfortran"), cflags="-march=haswell", settings={"i.peel_start": "true"})
    assert "vectorize(i aligned)" in result.text and "lw_i_aligned =" in result.text
    copy = fortran.tripped(fortran.write(tmp_path, result.text, "rewritten.f90"))
    assert fortran.output(copy, "-O3") == fortran.output(copy, "-fcheck=bounds") == fortran.output(path)


def test_a_variable_that_two_loops_set_now_and_then_keeps_its_last_value(tmp_path):
    kernel = """
    static void twice(int n, double limit, const double *a, double *b) {
        double t = -1;
    #pragma loopwright block=twice
        for (int i = 0; i < n; i++) if (a[i] > 0) t = 1 / a[i], b[i] = t * t;
        for (int i = 0; i < n; i++) if (a[i + 9] > limit) t = 2 / a[i + 9], b[i] += t;
    #pragma loopwright endblock
        printf("%a\\n", t);
    }"""
    program = Program(tmp_path, kernel, "for (int n = 1; n < 30; n++) twice(n, n % 2 ? 0.3 : 9, D[0] + n, D[1]);")
    rewrite = program.first_guess()
    assert rewrite.recipe.count("vectorize") == 2
    assert program.agrees(rewrite) == 29


def test_other_points_of_the_space(tmp_path):
    program = elementwise(tmp_path, BODIES["a sum in each lane"], target=AVX512)
    narrow = replay(program.plan.space, {"i.lanes": 8})[0]
    assert "float_x8" in narrow.code()
    assert program.agrees(narrow, flags=WIDE) >= len(SIZES) - 1
    for seed in range(2):
        program.agrees(program.sample(seed), flags=WIDE)


def test_overlapping_ends_store_in_order_when_two_results_are_one_array(tmp_path):
    kernel = """
    static void both(int n, const float *a, float *o, float *q) {
    #pragma loopwright loop=both
        for (int i = 0; i < n; i++) {
            float x = a[i], t = x > 0 ? x / 3 : x * 2 + 1, u = t * t, w = u + x;
            o[i] = t, q[i] = u, o[i] = w;
        }
    }"""
    program = Program(tmp_path, kernel, "both(99, F[0], F[1], F[1]); both(99, F[0], F[2], F[3]);")
    rewrite = program.first_guess()
    assert "i_tail" in rewrite.code()
    assert program.agrees(rewrite) == 2

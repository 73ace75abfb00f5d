import re

import pytest
from support.kernels import CHECKED, DIAGONAL, PRODUCT, SCRATCH, SIZES, SUMMED, TRIANGLE, I, J, K, Kernel
from support.programs import need

from loopwright import steps as s
from loopwright.ir.errors import Refusal
from loopwright.search import Invalid
from loopwright.transform.legality import Violation

FILTER = f"{I} for (int k = 0; k < W; k++) b[i] += a[i + k];"
SPARSE = f"{I} for (unsigned k = u[i] % 4; k < u[i+1] % 9; k++) t += a[k];"
COUNTS = f"{I} {J} u[i] += a[i*n + j] > 0;"


@pytest.mark.parametrize(
    ("body", "step", "shown"),
    [
        (FILTER, lambda n: s.unroll_fully(n, "k"), r"lw_W == 3|lw_W != 3"),
        (f"{I} for (int k = i; k < i + 3; k++) b[i] += a[k];", lambda n: s.unroll_fully(n, "k"), r"a\[lw_i \+ 2\]"),
        (SPARSE, lambda n: s.unroll(n, "0.1", 4), r"#pragma GCC unroll 4\s+while"),
        (PRODUCT, s.scalar_replace, r"lw_c_held \+="),
        (TRIANGLE, lambda n: s.scalar_replace(n, "j", "b"), r"lw_b_held -="),
        (PRODUCT, lambda n: s.unroll(s.scalar_replace(n), "k", 3), r"lw_k <= LW_floor\(lw_n - 3, 3\)"),
        (TRIANGLE, lambda n: s.unroll(s.scalar_replace(n, "j", "b"), "j", 3), r"(?s)(lw_b_held -=.*){3}"),
        (
            PRODUCT,
            lambda n: s.unroll(s.scalar_replace(s.strip_mine(n, "k", 4), "k"), "k", 3),
            r"lw_c_held \+= a\[[^]]* \+ 2\]",
        ),
        (SCRATCH, lambda n: s.reverse(s.expand(n, "c"), "i"), "lw_c_private"),
        (SCRATCH, lambda n: s.parallelize(s.strip_mine(n, "i", 2), "i_tile"), r"LW_thread\(\)"),
        (SUMMED, lambda n: s.parallelize(n, "j", "guided", 4), r"schedule\(guided, 4\)"),
        (f"{I} {J} b[i*n + j] = a[j] * (x / c[i]);", s.hoist_invariants, r"lw_invariant = x / c\[lw_i\]"),
        (f"{I} {J} if (c[i] > 0) b[j] += a[j]; else b[j] = x;", s.hoist_branches, r"lw_branch != 0\) \{\s+for"),
        (f"{I} {J} {{ b[j] += 1; if (i > 2) c[j] += b[j]; }}", s.hoist_branches, r"lw_i >= 3\) \{\s+for"),
        (PRODUCT, lambda n: s.pack(n, "b", "j"), r"lw_b_packed\[lw_j \*"),
        (PRODUCT, lambda n: s.pack(n, "b", "j", layout=["k", "j"]), r"lw_b_packed\[lw_k \*"),
        (PRODUCT, lambda n: s.pack(n, "c", "i"), r"c\[.*\] = lw_c_packed"),
        (PRODUCT, lambda n: s.prefetch(n, "a", "k", 8), r"LW_prefetch\(&a\[.*, 64\)"),
        (SUMMED, lambda n: s.vectorize(n, "j"), r"LW_double_x4 \*\)&b"),
        (f"{I} a[i + 4] += a[i];", lambda n: s.vectorize(n, "i", 4), "LW_double_x4"),
        (f"{I} a[i] *= x;", lambda n: s.parallelize(s.vectorize(n, "i"), "i"), r"(?s)omp parallel.*double_x4 \*\)"),
        (SUMMED, lambda n: s.unroll_and_jam(s.vectorize(n, "j"), "j", 2), r"LW_double_x4 \*\)&b\[.* \+ 4\]"),
        (COUNTS, lambda n: s.vectorize(s.unroll_and_jam(n, "i", 3), "j", 4), "lw_u_sum3_lanes"),
        (COUNTS, lambda n: s.unroll_and_jam(s.vectorize(n, "j", 4), "i", 2), "lw_u_sum2_lanes"),
        (COUNTS, lambda n: s.vectorize(n, "j", 4), "lw_u_sum_lanes"),
        (COUNTS, lambda n: s.unroll(s.vectorize(n, "j", 4), "j", 2), "lw_u_sum_lanes"),
        (SUMMED, lambda n: s.scalar_replace(n, "k", "t"), r"lw_t_private\w* \+="),
        (COUNTS, lambda n: s.vectorize(s.parallelize(n, "j"), "j", 2), r"reduction\(\+ : lw_u_sum"),
        (PRODUCT, lambda n: s.pragma(n, "j", "#pragma omp simd"), "#pragma omp simd\n"),
        (SUMMED, lambda n: s.pragma(n, 1, "omp parallel for private(j, t) schedule(dynamic,2)"), r"\(dynamic, 2\)\n"),
        (
            PRODUCT,
            lambda n: s.pragma(s.pragma(s.interchange(n, 2, 3), "j", "ivdep"), "j", "vector always"),
            "GCC ivdep",
        ),
        (PRODUCT, lambda n: s.pragma(n, "k", "GCC unroll 4"), "#pragma GCC unroll 4"),
        (COUNTS, lambda n: s.pragma(n, "j", "omp simd reduction(+:u[i])"), "lw_u_sum"),
        (COUNTS, lambda n: s.pragma(n, "j", "omp parallel for simd reduction(+:u[i])"), r"reduction\(\+ : lw_u_sum"),
        (f"{I} a[i + 3] += a[i];", lambda n: s.pragma(n, "i", "omp simd safelen(3)"), "LW_double_x2"),
        (SCRATCH, lambda n: s.pack(s.parallelize(n, "i"), "c", "j2"), "lw_c_private_local_packed"),
        (
            f"{I} {J} {K} u[i] += a[j*n + k] > 0;",
            lambda n: s.unroll_and_jam(s.vectorize(s.parallelize(n, "j"), "k", 2), "j", 2),
            r"reduction\(\+ : lw_u_sum",
        ),
    ],
)
def test_a_step_shows_in_the_code_and_keeps_the_answer(tmp_path, body, step, shown):
    kernel = Kernel(tmp_path, body)
    nest = step(kernel.nest)
    assert re.search(shown, kernel.code(nest))
    assert not nest.unproved
    assert kernel.keeps_answer(nest)


@pytest.mark.parametrize(
    "text", ["ivdep", "GCC ivdep", "omp simd", "omp parallel for", "clang loop vectorize(enable)", "acc loop", "novel"]
)
def test_a_pragma_that_may_assert_independence_is_checked(tmp_path, text):
    with pytest.raises(Violation, match=r"distance \(1, -1\)"):
        s.pragma(Kernel(tmp_path, DIAGONAL).nest, "i", text)


def test_ivdep_is_spelled_for_clang_too(tmp_path):
    kernel = Kernel(tmp_path, DIAGONAL)
    nest = s.pragma(kernel.nest, "j", "ivdep")
    assert kernel.agrees(nest, compiler=need("clang"), flags=["-Wno-pass-failed", "-Wunknown-pragmas", "-w"])


def test_an_unknown_pragma_is_unproved_and_text_stays_one_line(tmp_path):
    nest = Kernel(tmp_path, PRODUCT).nest
    assert s.pragma(nest, "i", "vector aligned").unproved
    with pytest.raises(Refusal, match="one line"):
        s.pragma(nest, "i", "unroll /* x")


@pytest.mark.parametrize("step", [s.vectorize, s.parallelize])
@pytest.mark.parametrize("body", [SUMMED, PRODUCT])
def test_a_real_sum_is_regrouped_only_on_request(tmp_path, body, step):
    with pytest.raises(Violation, match="--reassociate"):
        step(Kernel(tmp_path, body).nest, "k")
    # Sums of small whole numbers are exact in any order.
    whole = "for (k = 0; k < 3 * CELLS; k++) D[k / CELLS][k % CELLS] = k % 7;"
    kernel = Kernel(tmp_path, body, before=whole, reassociate=True)
    rewrite = kernel.plan.rewrite([step(kernel.nest, "k")])
    assert rewrite.regrouped
    assert kernel.keeps_answer(rewrite)


def test_a_sum_that_is_read_on_the_way_is_not_regrouped(tmp_path):
    with pytest.raises(Violation):
        s.vectorize(Kernel(tmp_path, f"{I} {J} {{ u[i] += 2; a[j] = u[i]; }}").nest, "j")


def test_expanding_what_one_statement_had_packed_drops_the_copy(tmp_path):
    kernel = Kernel(tmp_path, f"{I} {{ {J} {{ c[0] = a[j]; b[j] += c[0]; }} }}")
    assert kernel.keeps_answer(s.expand(s.pack(kernel.nest, "c", "i"), "c"))


def test_what_the_data_protects_is_not_hoisted(tmp_path):
    kernel = Kernel(tmp_path, f"{I} {J} {{ if (u[i] % 2) b[j] += 8 / (u[i] % 2); c[j] = c[0] * x; }}")
    nest = s.hoist_invariants(kernel.nest)
    assert not re.search(r"lw_invariant\d* = .*(8u /|c\[0\])", kernel.code(nest))
    assert kernel.keeps_answer(nest)


def test_versions_are_tried_in_turn(tmp_path):
    kernel = Kernel(tmp_path, PRODUCT)
    three = s.unroll_fully(s.specialize(kernel.nest, "n", 3), "k")
    assert kernel.agrees(three, flags=CHECKED) == 1
    small = s.unroll_fully(s.specialize(s.otherwise(three), "n", 1, up_to=8), "j")
    assert kernel.agrees(small, flags=CHECKED) == 4
    rewrite = kernel.plan.rewrite([s.interchange(s.otherwise(small), "j", "k")])
    assert rewrite.recipe == "specialize(n=3), unroll(k) else specialize(n=1..8), unroll(j) else permute(k, j)"
    assert kernel.agrees(rewrite, flags=CHECKED) == len(SIZES)


def test_a_real_number_is_specialised(tmp_path):
    kernel = Kernel(tmp_path, f"{I} a[i] *= x;")
    nest = s.specialize(kernel.nest, "x", 1.5)
    assert "*= 1.5;" in kernel.code(nest)
    assert kernel.agrees(nest) == sum(n % 2 for n in SIZES)


def test_alignment_is_tested_before_it_is_assumed(tmp_path):
    kernel = Kernel(tmp_path, f"{I} a[i] *= x;", before="f(9, 2, D[0] + 1, 0, 0, 0);")
    nest = s.align(kernel.nest, "a", 16)
    assert "LW_aligned(" in kernel.code(nest)
    assert kernel.agrees(nest, flags=CHECKED) == len(SIZES)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (lambda n: s.unroll_fully(n, "k"), "not known to have at most 128"),
        (lambda n: s.unroll(n, "k", 65), "from 1 to 64"),
        (lambda n: s.vectorize(n, "i", 3), "lanes"),
        (lambda n: s.parallelize(n, "i", "dynamik"), r"did you mean dynamic\?"),
        (lambda n: s.pragma(n, "i", "omp parallel for num_threads(2)"), "--threads"),
        (lambda n: s.pack(n, "d", "i"), "choose from a, b, c"),
        (lambda n: s.expand(n, "c"), "cannot expand c"),
        (lambda n: s.scalar_replace(n, "k", "a"), "moves with the loop"),
        (lambda n: s.specialize(n, "m", 3), "choose from n"),
        (lambda n: s.specialize(n, "n", 0), "nothing in the nest can run"),
        (lambda n: s.align(n, "a", 24), "power of two"),
        (lambda n: s.pragma(s.pragma(n, "k", "GCC unroll 4"), "k", "unroll(2)"), "cannot both stand"),
        (lambda n: s.pragma(s.pragma(n, "j", "ivdep"), "j", "clang loop vectorize(enable)"), "cannot both stand"),
        (lambda n: s.pragma(n, "k", "GCC unroll 65535"), "from 0 to 65534"),
        (lambda n: s.pragma(n, "j", "omp simd safelen(2) simdlen(8)"), "must not exceed"),
        (lambda n: s.pragma(n, "i", "omp parallel"), "every thread runs the whole loop"),
        (lambda n: s.pragma(n, "j", "omp simd collapse(2)"), r"collapse\(j, k\): .* dependence"),
        (lambda n: s.pragma(n, "i", "omp parallel for collapse(4)"), "from 1 to 3"),
        (lambda n: s.pragma(n, "k", "omp simd reduction(+:c[0])"), "--reassociate"),
        (lambda n: s.vectorize(s.vectorize(n, "i"), "j"), "vectors already"),
        (lambda n: s.vectorize(s.vectorize(n, "j"), "i"), "vectors already"),
        (lambda n: s.unroll_fully(s.parallelize(s.strip_mine(n, "i", 4), "i"), "i"), "both written out and shared"),
        (lambda n: s.parallelize(s.unroll_fully(s.strip_mine(n, "i", 4), "i"), "i"), "both written out and shared"),
        (s.otherwise, "no specialised version"),
    ],
)
def test_a_step_that_cannot_be_taken_says_why(tmp_path, step, said):
    with pytest.raises(Refusal, match=said):
        step(Kernel(tmp_path, PRODUCT).nest)


@pytest.mark.parametrize(
    ("body", "step", "said"),
    [
        (SPARSE, lambda n: s.unroll(s.unroll(n, "0.1", 4), "0.1", 2), "cannot both stand"),
        (
            f"{I} {{ {J} b[j] += 1; {J} c[j] += 1; }}",
            lambda n: s.fuse(s.pragma(s.pragma(n, "j", "omp simd"), "j2", "GCC unroll 2"), "j", "j2"),
            "cannot both stand",
        ),
        (SCRATCH, lambda n: s.prefetch(s.expand(n, "c"), "c", "j2", 4), "cannot prefetch"),
        (SCRATCH, lambda n: s.prefetch(n, "b", "j2", 4), "cannot prefetch b"),
        (f"{I} a[i] *= x;", lambda n: s.specialize(s.specialize(n, "x", 1.0), "x", 2.0), "otherwise"),
        (SCRATCH, lambda n: s.interchange(n, "j", "j2"), r'the loops are i \("0"\), j \("0.0"\)'),
    ],
)
def test_steps_that_contradict_each_other_are_refused(tmp_path, body, step, said):
    with pytest.raises(Refusal, match=said):
        step(Kernel(tmp_path, body).nest)


def test_a_pragma_on_a_loop_that_reuses_a_buffer_is_refused_at_its_place(tmp_path):
    kernel = Kernel(tmp_path, PRODUCT)
    with pytest.raises(Invalid, match=r"program\.c:\d+:\d+: the iterations of i reuse a buffer"):
        kernel.code(s.pragma(s.pack(kernel.nest, "b", "j"), "i", "ivdep"))


def test_code_does_not_grow_without_limit(tmp_path):
    kernel = Kernel(tmp_path, PRODUCT)
    with pytest.raises(Invalid, match="more than 2048 times"):
        kernel.code(s.unroll(s.unroll_and_jam(kernel.nest, "i", 64), "k", 64))

import re

import pytest
from support.kernels import DIAGONAL, JACOBI, PRODUCT, SCALED, SEIDEL, SUMMED, TRIANGLE, I, J, Kernel

from loopwright import steps as s
from loopwright.ir.errors import Refusal
from loopwright.transform.legality import Violation

COARSE = f"{{ for (int i = 0; i < 2*n; i++) a[i] += 1; {J} b[j] = a[2*j]; }}"


@pytest.mark.parametrize(
    ("body", "step", "order"),
    [
        (PRODUCT, lambda n: s.interchange(n, "i", "k"), "k j i"),
        (SUMMED, lambda n: s.permute(n, ["k", "i", "j"]), "k i j"),
        (SCALED, lambda n: s.permute(n, s.band(n)[::-1]), "i2 j3 j2 k i"),
        (TRIANGLE, lambda n: s.interchange(n, 1, 2), "j i"),
        (TRIANGLE, lambda n: s.tile(n, ["i", "j"], [4, 3]), "i_tile j_tile i j"),
        (SUMMED, lambda n: s.tile(s.tile(n, s.band(n), [8, 8, 4]), ["0.0.0.0", "0.0.0.0.0"], [2, 4]), None),
        (PRODUCT, lambda n: s.strip_mine(n, "0.0", 4), "i j_tile j k"),
        (PRODUCT, lambda n: s.reverse(n, 2), "i j k"),
        (DIAGONAL, lambda n: s.interchange(s.skew(n, "j", "i"), "i", "j"), "j i"),
        (SEIDEL, lambda n: s.tile(n, ["i", "j"], [3, 4], skewed=True), "i_tile j_tile i j"),
        (SEIDEL, lambda n: s.tile_by_matrix(n, ["i", "j"], [[3, 0], [-3, 4]]), "i_tile j_tile i j"),
        (JACOBI, lambda n: s.fuse(s.shift(n, "j2", 1), "j", "j2"), "i j"),
        (JACOBI, lambda n: s.schedule(n, tile=4), "i_tile j_tile i j"),
        (SCALED, lambda n: s.schedule(n, fuse=False), None),
        (TRIANGLE, lambda n: s.schedule(n, tile=4), None),
        (COARSE, lambda n: s.fuse(s.scale(n, "j", 2), "i", "j"), "i"),
        (f"{I} {{ t = a[i]; b[i] = t; c[i] = b[i+1]; }}", lambda n: s.shift(n, "i", -1, statement=2), "i"),
        (SCALED, lambda n: s.distribute(n, "i"), "i2 j i k j2"),
        (SUMMED, lambda n: s.distribute(n, "j", [1]), "i j2 j k"),
        (PRODUCT, lambda n: s.split(n, "j", "i + 1"), "i j k j2 k2"),
        (TRIANGLE, lambda n: s.split(n, "i", "n/2"), "i j i2 j2"),
        (TRIANGLE, lambda n: s.peel(s.peel(n, "j", 2), "j", last=True), "i j2 j j3"),
        (SUMMED, lambda n: s.unroll_and_jam(s.unroll_and_jam(n, "i", 2), "j", 3), "i j k"),
        (TRIANGLE, lambda n: s.unroll(n, "j", 4), "i j"),
        (SEIDEL, lambda n: s.wavefront(n, "i", "j", "dynamic", 2), "wave i"),
        (SEIDEL, lambda n: s.wavefront(s.tile(n, [1, 2], [3, 3], skewed=True), 1, 2), "wave i_tile i j"),
    ],
)
def test_a_reordering_keeps_the_answer(tmp_path, body, step, order):
    kernel = Kernel(tmp_path, body)
    nest = step(kernel.nest)
    assert nest.tree != kernel.nest.tree
    assert order is None or s.loops(nest) == order.split()
    assert kernel.keeps_answer(nest)


@pytest.mark.parametrize(
    ("body", "step", "named"),
    [
        (DIAGONAL, lambda n: s.permute(n, ["j", "i"]), r"flow dependence a\[i\]\[j\] -> .*distance \(1, -1\)"),
        (DIAGONAL, lambda n: s.unroll_and_jam(n, "i", 2), r"distance \(1, -1\)"),
        (SEIDEL, lambda n: s.tile(n, [1, 2], [4, 4]), "dependence a"),
        (SEIDEL, lambda n: s.tile_by_matrix(n, [1, 2], [[3, 0], [3, 4]]), "dependence a"),
        (JACOBI, lambda n: s.fuse(n, "j", "j2"), r"anti dependence a\[j - 1\] -> a\[j2\]"),
        (JACOBI, lambda n: s.distribute(n, "i"), "dependence"),
        (JACOBI, lambda n: s.interchange(n, "i", "j"), "dependence"),
        (f"{I} {{ b[i] = a[i]; c[i] = b[i]; }}", lambda n: s.shift(n, "i", 1, 0), r"flow dependence b\[i\]"),
    ],
)
def test_an_illegal_reordering_names_the_dependence(tmp_path, body, step, named):
    with pytest.raises(Violation, match=named):
        step(Kernel(tmp_path, body).nest)


def test_fused_loops_test_their_ranges_only_at_the_edges(tmp_path):
    kernel = Kernel(tmp_path, JACOBI)
    assert re.search(
        r"\+\+\) \{\s+b\[lw_j\] = .*\s+a\[lw_j - 1\] =", kernel.code(s.fuse(s.shift(kernel.nest, "j2", 1), "j", "j2"))
    )


def test_a_forced_step_is_taken_and_marked_unproved(tmp_path):
    kernel = Kernel(tmp_path, DIAGONAL)
    rewrite = kernel.plan.rewrite([s.unroll(s.force(s.interchange, kernel.nest, "i", "j"), "i", 2)])
    assert rewrite.unproved == ("forced past the flow dependence a[i][j] -> a[i - 1][j + 1], distance (1, -1)",)
    assert kernel.run(rewrite).output != kernel.run().output
    assert not s.force(s.reverse, kernel.nest, "j").unproved


def test_loops_are_named_by_counter_path_or_depth(tmp_path):
    nest = Kernel(tmp_path, SCALED).nest
    assert [s.name_of(nest, ref) for ref in ("0", "0.0", "0.1", "0.1.0", 1, 2, 3)] == "i j k j2 i k j2".split()  # noqa: SIM905
    assert (s.depth(nest), s.is_perfect(nest), s.path_of(nest, "j2")) == (3, False, "0.1.0")
    assert (s.inner_loops(nest), s.outer_loops(nest), s.arrays(nest)) == (["j", "j2"], ["i"], ["c", "a", "b"])
    assert [s.is_parallel(nest, name) for name in s.band(nest)] == [True, False, True]
    summed = Kernel(tmp_path, SUMMED).nest
    assert s.name_of(summed, "0.0.0") == s.name_of(summed, "0.0.1") == "k"
    assert s.inner_loops(s.unroll(summed, "k", 2)) == ["k"]


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (lambda n: s.reverse(n, "jj"), r"""no loop 'jj'; the loops are i \("0"\), j \("0.0"\).*did you mean j\?"""),
        (lambda n: s.reverse(n, 4), "no loop at depth 4"),
        (lambda n: s.reverse(n, "0.1"), "no loop '0.1'"),
        (lambda n: s.permute(n, ["i", "i"]), "named once"),
        (lambda n: s.tile(n, ["i"], [0]), "from 1 to"),
        (lambda n: s.tile(n, ["i", "j"], [4]), "as many tile sizes"),
        (lambda n: s.tile_by_matrix(n, [1, 2], [[1, 2], [2, 4]]), "linearly dependent"),
        (lambda n: s.skew(n, "i", "j"), "by a loop around it"),
        (lambda n: s.fuse(n, "i", "j"), "side by side"),
        (lambda n: s.split(n, "j", "i*n"), "not a sum of multiples"),
        (lambda n: s.split(n, "i", "j"), "no size or outer loop 'j'"),
        (lambda n: s.strip_mine(s.strip_mine(n, "i", 1 << 20), "i_tile", 1 << 20), "multiply to more than"),
    ],
)
def test_a_wrong_argument_is_refused_with_what_is_possible(tmp_path, step, said):
    with pytest.raises(Refusal, match=said):
        step(Kernel(tmp_path, PRODUCT).nest)


def test_peel_takes_any_true_value_for_last(tmp_path):
    nest = Kernel(tmp_path, TRIANGLE).nest
    assert s.peel(nest, "j", last=2).tree == s.peel(nest, "j", last=True).tree

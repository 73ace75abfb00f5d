import re
from functools import partial
from pathlib import Path

import numpy as np
from support.algebra import compiled, work_of

from loopwright.algebra.function import c_file
from loopwright.algebra.fusion import leaves, schedule
from loopwright.search import first_guess, replay
from loopwright.tuning.kernels.space import first_schedule, site_of
from loopwright.tuning.setup import settle

GEMVER = (Path(__file__).parents[2] / "examples" / "algebra" / "gemver.m").read_text()


def passes_over(array, chosen):
    return sum(any(e.array == array for leaf, _ in leaves([node]) for e in leaf.elements) for node in chosen.tree)


def allocations(work, chosen):
    return re.findall(r"= allocate\((.*)\);", c_file(work, chosen))


def test_a_matrix_is_passed_over_once_where_its_order_allows(tmp_path):
    work = work_of(tmp_path, GEMVER)[1]
    assert [passes_over("B", first_schedule(work, fusing)) for fusing in (False, True)] == [3, 1]
    assert passes_over("B", first_schedule(work_of(tmp_path, GEMVER, order="row")[1])) == 2


def test_fusions_and_orders_are_choices(tmp_path):
    text = "K in A : matrix(row), B : matrix(column), x : vector out y : vector { t = A * x y = (A + B)' * t }"
    work = work_of(tmp_path, text)[1]
    chosen, trace = replay(space := partial(schedule, work), {"y.order": "ki"})
    assert trace.as_dict() == {"y.order": "ki", "fuse(t, y)": True}
    assert ("fuse(t, y)" in chosen.steps, passes_over("A", chosen), allocations(work, chosen)) == (True, 1, [])
    for change in ({"y.order": "ki", "fuse(t, y)": False}, {"y.order": "ik"}):
        other = replay(space, change)[0]
        assert (passes_over("A", other), allocations(work, other)) == (2, ["m"])


def test_a_matrix_temporary_shrinks_to_a_line_or_a_scalar(tmp_path):
    head = "K in F : matrix, G : matrix, y : vector, z : vector out v : vector, w : vector"
    for last, room in (("C * v", ["m"]), ("C * z", [])):
        work = work_of(tmp_path, f"{head} {{ C = F + G v = C' * y w = {last} }}")[1]
        assert allocations(work, first_schedule(work, fusing=False)) == ["m * n"]
        assert allocations(work, first_schedule(work)) == room


def test_both_triangles_of_a_symmetric_matrix_share_one_inner_loop(tmp_path):
    work = work_of(tmp_path, "K in S : matrix(symmetric, lower), x : vector out y : vector { y = S * x }")[1]
    inner = {id(around[1]) for _, around in leaves(first_schedule(work).tree) if around[1:]}
    assert len(inner) == 1


def test_an_operand_is_overwritten_in_place_only_if_nothing_needs_it_later(tmp_path):
    for body, room in (("A = A + x * x'", []), ("A = A' + A", ["m * m"]), ("x = A * x", ["m"])):
        work = work_of(tmp_path, f"K inout A : matrix, x : vector {{ {body} }}")[1]
        assert allocations(work, first_schedule(work)) == room


def test_threads_share_a_fused_pass_through_sums_of_their_own(tmp_path):
    text = """K in F : matrix, G : matrix, y : vector out v : vector, w : vector, most : scalar
    { C = triu(F + G) .* F v = C' * y w = C * v most = max(v) }"""
    kernel, work = work_of(tmp_path, text)
    (original := tmp_path / "harness" / "K.c").parent.mkdir()
    site = site_of(work, settle([str(original)], None, threads=3, cc="gcc", cflags=None), original, {})
    rewrite = first_guess(site.plan.space)[0]
    assert "partial_sums(" in rewrite.recipe and "vectorize" in rewrite.recipe
    (function,) = compiled(tmp_path, [(kernel, work, rewrite.code())], ["-O1", "-march=native", "-fopenmp"])
    f, g = np.random.default_rng(0).uniform(-1, 1, (2, 301, 333))
    c = np.triu(f + g) * f
    found, v = function(f, g, f[:, 0]), c.T @ f[:, 0]
    np.testing.assert_allclose(np.hstack(found), np.hstack([v, c @ v, v.max()]), 0, 1e-9)
    assert all(np.array_equal(function(f, g, f[:, 0])[1], found[1]) for _ in range(5))

"""The rule for the passes in one loop: let them share each trip through memory, several rows at a time."""

from contextlib import suppress
from dataclasses import replace

from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.recipes.automatic.passes.columns import in_strips, passes_in, walks_down_columns
from loopwright.recipes.automatic.passes.fusion import fused_in_step, partners, with_fused_passes
from loopwright.recipes.automatic.passes.panels import in_panels, swept_loop
from loopwright.recipes.automatic.reuse import best_innermost
from loopwright.recipes.automatic.rows.bands import choose_rows, rows_wanted, streaming, wants_vectors
from loopwright.recipes.automatic.rows.rule import in_rows
from loopwright.recipes.automatic.rows.streams import stores_along, sums_in, with_edge_sums_held
from loopwright.recipes.automatic.rows.sums import with_sums_in_lanes
from loopwright.recipes.automatic.shapes import is_perfect, loop_names
from loopwright.recipes.automatic.way import Improve, Opening, Way
from loopwright.search import Chooser
from loopwright.transform.jamming import jam_rows
from loopwright.transform.legality import checked
from loopwright.transform.nest import Nest
from loopwright.transform.tree import map_leaves

MAX_THREADS_FOR_PANELS = 3


def _opening(nest: Nest, name: str) -> Opening | None:
    if is_perfect(nest.loop(name)):
        return None
    if swept_loop(nest, name):
        if nest.context.target.threads > MAX_THREADS_FOR_PANELS:
            return Opening(False, "the threads could not share the panels, each of which needs those before it")
        return Opening(True, "every step passes over the same matrix, a panel of which can stay in the cache")
    if walks_down_columns(nest, name):
        return Opening(True, "its passes walk down columns, and a strip of columns at once walks along rows")
    if any(any(partners(nest, name, inner)) for inner in loop_names(nest.loop(name).body)):
        return Opening(True, "its loops run through the same array, which need come from memory only once")
    if inners := _worth_jamming(nest, name):
        return Opening(True, rows_wanted(nest, name, inners)[1])
    return None


def _worth_jamming(nest: Nest, name: str) -> list[str]:
    inners = passes_in(nest, name)
    if any(best_innermost(nest, name, nest.leaves_in(inner)) != inner for inner in inners):
        return []
    return [inner for inner in inners if rows_wanted(nest, name, [inner])[0] > 1]


def _take(nest: Nest, name: str, choose: Chooser, improve: Improve) -> Nest:
    if lines := swept_loop(nest, name):
        return in_panels(nest, name, lines, choose, improve)
    if walks_down_columns(nest, name):
        return in_strips(nest, name, choose, improve)
    joined = with_fused_passes(nest, choose, name)
    inners = _worth_jamming(joined, name)
    if summed := with_sums_in_lanes(joined, name, inners, choose, in_rows):
        return summed
    if inners and _can_jam(joined, name, inners):
        rows = choose_rows(joined, name, inners, choose)
        with suppress(Refusal):
            if rows > 1:
                return _in_bands(joined, name, inners, rows, choose)
    if joined is nest:
        raise nest.refusal(f"the loops in {name} can be neither fused nor jammed")
    for inner in [name] if is_perfect(joined.loop(name)) else loop_names(joined.loop(name).body):
        joined = improve(joined, inner, choose)
    return joined


def _can_jam(nest: Nest, name: str, inners: list[str]) -> bool:
    with suppress(Refusal):
        return bool(jam_rows(nest, name, 2, inners))
    return False


def _in_bands(nest: Nest, name: str, inners: list[str], rows: int, choose: Chooser) -> Nest:
    if len(inners) == 2:
        with suppress(Refusal):
            late = _one_band_late(nest, name, inners, rows)
            first, why = False, "two bands at once are more streams than most processors follow well"
            if nest.context.reassociate and not stores_along(nest, inners[0]):
                first, why = True, "sums in vectors keep up with memory, which would stand idle in the second pass"
            if choose.flag("overlap", first, why):
                nest, inners = late, inners[:1]
    before, nest = nest, jam_rows(nest, name, rows, inners)
    for inner in inners:
        own = choose.within(inner) if len(inners) > 1 else choose
        nest = streaming(nest, inner, wants_vectors(nest, inner, is_jammed=True), own)
    for inner in passes_in(before, name):
        if inner not in inners and sums_in(nest, inner):
            nest = streaming(nest, inner, wants_vectors(nest, inner, is_jammed=False), choose.within(inner))
    return with_edge_sums_held(nest, before)


def _one_band_late(nest: Nest, name: str, inners: list[str], rows: int) -> Nest:
    """The second pass needs a finished row of the first, so they share a loop only if it lags behind."""
    loop = nest.loop(name)
    start = loop.body.index(nest.loop(inners[1]))
    late = map_leaves(loop.body[start:], lambda leaf: leaf.substitute({name: Affine.of(name) - rows}))
    shifted = nest.replacing(name, replace(loop, body=(*loop.body[:start], *late)))
    return fused_in_step(checked(shifted, f"shift({inners[1]} by {rows})", nest.statements_in(name)), *inners)


PASSES = Way("shared_passes", _opening, _take)

"""Ordered sums along rows, one row to a lane. Blocks of the rows are transposed in registers on the way."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby, pairwise

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.reuse import lanes_in_vector, widest
from loopwright.recipes.automatic.rows.bands import CHAINS_IN_FLIGHT, ordered_sums
from loopwright.recipes.automatic.rows.streams import calls_the_library, stores_along, with_edge_sums_held
from loopwright.recipes.automatic.shapes import is_box, is_perfect, loop_names
from loopwright.recipes.automatic.trips import is_brief, most_trips
from loopwright.search import Chooser
from loopwright.transform.abreast import abreast
from loopwright.transform.jamming import in_whole_strips
from loopwright.transform.legality import Placed, carries
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import cuts, distribute
from loopwright.transform.tree import Leaf

Shape = Callable[[Nest, str, Chooser], Nest]


def with_sums_in_lanes(nest: Nest, name: str, inners: Sequence[str], choose: Chooser, shape: Shape) -> Nest | None:
    """The other passes follow for each band of rows, while it is in the cache, and `shape` is for them."""
    if nest.context.portable or (most_trips(nest, name) or CHAINS_IN_FLIGHT) < CHAINS_IN_FLIGHT:
        return None
    summing = [inner for inner in inners if _suits_lanes(nest, name, inner)]
    if not summing:
        return None
    try:
        _in_parts(nest, name, summing, CHAINS_IN_FLIGHT)
    except Refusal:
        return None
    size = widest(nest.leaves_in(name))
    first, why = True, "a vector then adds a term to the sums of many rows, each in its order"
    if size > 4 and any(stores_along(nest, inner) for inner in summing):
        first, why = False, "scalar sums of such wide numbers keep up with memory, and can stay in the fused loop"
    if not choose.flag("sums_in_lanes", first, why):
        return None
    lanes = lanes_in_vector(nest, nest.leaves_in(name))
    width = choose.one_of(
        "band", [8, 16, 32], max(lanes, CHAINS_IN_FLIGHT), "a whole vector, and enough sums under way"
    )
    fetches = choose.flag("fetch_ahead", why="hardware does not follow so many rows at once")
    with suppress(Refusal):
        nest, in_lanes, others = _in_parts(nest, name, summing, width)
        for part in in_lanes:
            nest = abreast(nest, part, min(lanes, width), width, fetches)
        for part in others:
            nest = shape(nest, part, choose.within(part))
        return nest
    return None


def _suits_lanes(nest: Nest, name: str, inner: str) -> bool:
    statements = nest.statements_in(inner)
    return (
        any(name in names_in(element) for element in ordered_sums(nest, inner))
        and all(s.is_exact(e) and has_vector_form(e.type) for s in statements for e in s.elements)
        and not any(s.has_loop for s in statements)
        and not calls_the_library(nest, nest.leaves_in(inner))
        and is_box(nest, name, inner)
        and not is_brief(nest, inner)
    )


def _in_parts(nest: Nest, name: str, summing: Sequence[str], width: int) -> tuple[Nest, list[str], list[str]]:
    """The band's loop, distributed. Also gives the parts that hold sums, and the perfect nests among the others."""
    sums = {e for inner in summing for e in ordered_sums(nest, inner)}
    summers = {leaf.statement for inner in summing for leaf, _ in nest.leaves_in(inner) if _updates(leaf, sums)}
    banded, bands = in_whole_strips(nest, name, width)
    nest = with_edge_sums_held(banded, nest)
    inside = nest.leaves_in(name)
    ends = [0, *(k for k in cuts(nest, name) if not _passes_elements(nest, inside, k)), len(inside)]

    def kind(part: Sequence[Placed]) -> str:
        """Statements between the loops join the sums, and each other loop stands alone."""
        passes = [path[-1] for _, path in part if path[-1] != name]
        return "" if not passes or any(leaf.statement in summers for leaf, _ in part) else passes[0]

    runs = [list(run) for _, run in groupby(pairwise(ends), lambda span: kind(inside[span[0] : span[1]]))]
    nest = distribute(nest, name, [run[0][0] for run in runs[1:]])
    parts = loop_names(nest.loop(bands).body)
    in_lanes = [part for part in parts if not summers.isdisjoint(nest.statements_in(part))]
    if any(carries(nest, part) for part in in_lanes):
        raise nest.refusal(f"the sums in {name} depend on each other")
    others = [nest.loop(part) for part in parts if part not in in_lanes]
    return nest, in_lanes, [loop.name for loop in others if is_perfect(loop) and loop_names(loop.body)]


def _updates(leaf: Leaf, elements: set[Element]) -> bool:
    return any(access.written and leaf.here(access.element) in elements for access in leaf.statement.accesses)


def _passes_elements(nest: Nest, inside: Sequence[Placed], position: int) -> bool:
    """A cut here would store a temporary for each element of the band."""
    before, after = (
        {e.array for leaf, path in side for e in leaf.statement.elements if path[-1] in names_in(leaf.here(e))}
        for side in (inside[:position], inside[position:])
    )
    is_in_one_loop = inside[position - 1][1] == inside[position][1]
    return is_in_one_loop and any(nest.model.arrays[array].temporary for array in before & after)

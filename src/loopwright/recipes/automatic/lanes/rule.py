"""The rule for recurrences: each lane of a vector runs one of many independent chains."""

from contextlib import suppress

from loopwright.analysis.model import Statement
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.lanes.recurrences import has_few_trips, lane_loops, sweeps, trips
from loopwright.recipes.automatic.reuse import Stride, stride, widest
from loopwright.recipes.automatic.shapes import working
from loopwright.recipes.automatic.trips import is_short
from loopwright.recipes.automatic.way import Improve, Opening, Way, for_work_from
from loopwright.search import Chooser
from loopwright.steps import unroll_fully
from loopwright.transform.abreast import abreast
from loopwright.transform.lowering.vectors.loop import MAX_WRITTEN_OUT
from loopwright.transform.marking import marked, pack
from loopwright.transform.marks import Layout
from loopwright.transform.nest import Nest
from loopwright.transform.tree import loops

# Instances below which a band's buffers and tests cost more than they gain.
LEAST_WORK = 2_000
# More rows than the first-level cache has ways evict each other, if their length is a power of two.
ROWS = 8
STRIP_BYTES = 4096


def _opening(nest: Nest, name: str) -> Opening | None:
    if not lane_loops(nest, name):
        return None
    return Opening(True, "an inner loop waits for its own last result, and an outer loop has many such chains")


def _take(nest: Nest, name: str, choose: Chooser, _: Improve) -> Nest:
    lane = _lane_loop(nest, name, choose)
    shape, inner = _band(nest, lane, choose), set(sweeps(nest, nest.loop(lane).body))
    for loop, around in loops(nest.loop(lane).body):
        if inner.intersection(around):
            with suppress(Refusal):
                nest = unroll_fully(nest, loop.name)
    nest = abreast(nest, lane, *shape)
    for statement, element in _reused_rows(nest, lane).values():
        with suppress(Refusal):
            nest = pack(marked(nest, lane, Layout(element.array, (lane,))), lane, statement, element)
    return for_work_from(nest, LEAST_WORK)


def _lane_loop(nest: Nest, name: str, choose: Chooser) -> str:
    candidates, streams = lane_loops(nest, name), _streams(nest, name)

    def cost(loop: str) -> tuple[bool, int]:
        return has_few_trips(nest, loop) or is_short(nest, loop), sum(stride(e, loop).value for e in streams)

    nearest = min(reversed(candidates), key=cost)
    why = "of the long independent loops, its iterations lie closest together in memory"
    return choose.one_of("lane_loop", candidates, nearest, why) if len(candidates) > 1 else nearest


def _band(nest: Nest, lane: str, choose: Chooser) -> tuple[int, int, bool]:
    """The lanes of a vector, the iterations in a band, and whether to fetch ahead."""
    target, size = nest.context.target, widest(working(nest, lane))
    lanes = max(2, target.vector_bytes // size)
    strides = {stride(element, lane) for element in _streams(nest, lane)} - {Stride.NONE}
    most = MAX_WRITTEN_OUT * lanes
    if not strides:
        first = 4 * lanes
        why = "the chains walk through no array of their own, so it takes several vectors to hide their latency"
    elif _reused_rows(nest, lane):
        first, why = 2 * lanes, "the rows are used over and over, and two vectors hide the latency"
    elif strides != {Stride.UNIT}:
        first, why = ROWS, "enough rows to hide most of the latency, and few enough for the cache to follow them all"
    elif _has_scratch(nest, lane):
        first, most, why = 4 * lanes, 2 * most, "the scratch arrays of this many columns stay in the cache"
    else:
        first, most = STRIP_BYTES // size // min(4, target.threads**2), 4 * STRIP_BYTES // size
        why = "the chains run down columns, so long strips go through memory in its order"
    most = min(most, max(2, trips(nest, lane) or most))
    width = choose.one_of("width", [1 << k for k in range(1, most.bit_length())], first, why)
    can_fetch = width <= MAX_WRITTEN_OUT * lanes and bool(strides) and not nest.context.portable
    fetches = can_fetch and choose.flag("fetch_ahead", True, "hardware follows many rows at once badly")
    return min(lanes, width), width, fetches


def _streams(nest: Nest, name: str) -> list[Element]:
    """What the recurrences in a loop walk through, in the user's arrays."""
    return [
        element
        for sweep in sweeps(nest, nest.loop(name).body)
        for leaf, _ in working(nest, sweep)
        for element in map(leaf.here, leaf.statement.elements)
        if sweep in names_in(element) and not nest.model.arrays[element.array].temporary
    ]


def _reused_rows(nest: Nest, lane: str) -> dict[Element, tuple[Statement, Element]]:
    """The accesses whose lanes lie apart, and which a loop around their recurrence makes over and over."""
    return {
        placed: (leaf.statement, element)
        for sweep in sweeps(nest, nest.loop(lane).body)
        for leaf, path in working(nest, sweep)
        for element in leaf.statement.elements
        if not nest.model.arrays[element.array].temporary and sweep in names_in(placed := leaf.here(element))
        if stride(placed, lane) in (Stride.SHORT, Stride.LONG)
        if not names_in(placed).issuperset(path[path.index(lane) : path.index(sweep)])
    }


def _has_scratch(nest: Nest, name: str) -> bool:
    """One sweep hands a temporary array on to another, or to its own next run."""
    elements = (
        (sweep, leaf.here(element))
        for sweep in sweeps(nest, nest.loop(name).body)
        for leaf, _ in working(nest, sweep)
        for element in leaf.statement.elements
        if nest.model.arrays[element.array].temporary
    )
    used = {element for sweep, element in elements if sweep in names_in(element)}
    return len(used) > len({element.array for element in used})


LANES = Way("across_lanes", _opening, _take)

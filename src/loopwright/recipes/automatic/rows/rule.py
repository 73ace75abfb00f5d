"""The rule for any perfect nest: walk along rows, tile what cannot, jam what is reused, and vectorise."""

from collections.abc import Callable, Sequence
from itertools import product

from loopwright.analysis.formula import some
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element
from loopwright.recipes.automatic.reuse import Stride, best_innermost, cost, gathers, memory_accesses, stride
from loopwright.recipes.automatic.rows.bands import choose_rows, room_for_copies, streaming, wants_vectors
from loopwright.recipes.automatic.rows.streams import (
    in_vectors,
    prefetched,
    promoted,
    with_calls_hoisted,
    with_edge_sums_held,
)
from loopwright.recipes.automatic.rows.sums import with_sums_in_lanes
from loopwright.recipes.automatic.shapes import is_box, is_rearranged, temporaries
from loopwright.recipes.automatic.trips import is_short
from loopwright.search import Chooser
from loopwright.steps import unroll_fully
from loopwright.transform.jamming import jam_rows
from loopwright.transform.lowering.tree import constant_range
from loopwright.transform.marking import marked, unroll, unroll_and_jam
from loopwright.transform.marks import EveryLength
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import cuts, distribute, permute, reverse, tile
from loopwright.transform.tree import band

Accesses = Sequence[tuple[Element, bool]]


def in_rows(nest: Nest, name: str, choose: Chooser) -> Nest:
    is_settled = is_rearranged(nest, name)
    nest, order = _reordered(nest, name, is_settled, choose)
    accesses, inner = memory_accesses(nest, nest.leaves_in(order[0])), order[-1]
    long = [loop for loop in order if not is_short(nest, loop)]
    if len(long) > 1 and inner in long:
        nest = _tiled(nest, long, accesses, is_settled, choose)
    room = room_for_copies(nest, inner)
    nest = _apart_from_single_trips(nest, inner)
    if inner not in long:
        return _written_out(nest, inner, room, choose)
    is_alone = len(order) > 1 and len(nest.loop(nest.around(inner)[-1]).body) == 1
    if is_alone and (summed := with_sums_in_lanes(nest, nest.around(inner)[-1], [inner], choose, in_rows)):
        return summed
    if is_alone and (jammed := _jammed(nest, nest.around(inner)[-1], inner, accesses, choose)):
        jammed = streaming(jammed, inner, wants_vectors(jammed, inner, is_jammed=True), choose)
        return with_edge_sums_held(jammed, nest)
    nest = with_calls_hoisted(nest, inner)
    vectors = wants_vectors(nest, inner, is_jammed=False)
    if (found := in_vectors(nest, inner)) and choose.flag("vectorize", vectors.first, vectors.why):
        nest, inner = found
    else:
        factors = [factor for factor in (1, 2, 4, 8) if factor <= max(room, 1)]
        if (factor := choose.one_of("unroll", factors, first=1, why="the compiler unrolls where it pays")) > 1:
            return prefetched(unroll(nest, inner, factor), inner, choose)
    return prefetched(promoted(nest, inner), inner, choose)


def _attempt(step: Callable[[], Nest]) -> Nest | None:
    try:
        return step()
    except Refusal:
        return None


def _reordered(nest: Nest, name: str, is_settled: bool, choose: Chooser) -> tuple[Nest, tuple[str, ...]]:
    """Offer each loop that can be the innermost, if need be with one loop reversed. A settled order comes first."""
    names = tuple(loop.name for loop in band(nest.loop(name)))
    inside = nest.leaves_in(name)
    accesses = memory_accesses(nest, inside)
    best = best_innermost(nest, name, inside)

    def dimension(loop: str) -> float:
        places = [
            d - len(e.subscripts) for e, _ in accesses for d, s in enumerate(e.subscripts) if s and loop in s.names
        ]
        return sum(places) / len(places) if places else -99.0

    options: dict[str, tuple[Nest, tuple[str, ...]]] = {}
    for inner in sorted(names, key=lambda loop: (loop != best, cost(nest, accesses, loop), -names.index(loop)))[:4]:
        others = [loop for loop in names if loop != inner]
        reversible = (None, *names) if inner == best else (None,)
        by_rows = sorted(others, key=dimension)
        gathering = [loop for loop in others if gathers(accesses, loop, [*(o for o in others if o != loop), inner])]
        orders = dict.fromkeys(map(tuple, (sorted(by_rows, key=gathering.__contains__), by_rows, others)))
        for flipped, outer in product(reversible, orders):
            order = (*outer, inner)
            if moved := _attempt(lambda: permute(reverse(nest, flipped) if flipped else nest, order)):  # noqa: B023
                options[",".join(order)] = moved, order
                break
    options.setdefault(",".join(names), (nest, names))
    useful = [key for key, (_, order) in options.items() if order[-1] == best or order == names]
    first = ",".join(names) if is_settled else useful[0]
    why = f"{best} walks along the most rows" if options[first][1][-1] == best else "dependences allow no better one"
    return options[choose.one_of("order", list(options), first, "earlier steps made it" if is_settled else why)]


def _tiled(nest: Nest, order: Sequence[str], accesses: Accesses, is_settled: bool, choose: Chooser) -> Nest:
    """Tiles pay where some access still crosses rows, since its cache lines then serve the next row too."""
    inner = order[-1]
    crossing = [element for element, _ in accesses if stride(element, inner) is Stride.LONG]
    partner = next((loop for loop in order[:-1] if any(stride(e, loop) is Stride.UNIT for e in crossing)), None)
    outer = partner or order[-2]
    pays = partner is not None and not is_settled
    why = "an access crosses rows, and tiles use the rest of its cache lines"
    if not pays:
        why = "earlier steps have arranged these loops" if partner else "no cache line is left half used"
    if not _attempt(lambda: tile(nest, {outer: 2, inner: 2})) or not choose.flag("tile", pays, why):
        return nest
    sizes, fits = [8, 16, 32, 64, 128, 256, 512, 1024], "a tile then fits the nearest cache"
    rows = choose.one_of("tile_rows", sizes[:6], 32, fits if partner else "enough rows to reuse what they share")
    columns = choose.one_of("tile_columns", sizes, *((32, fits) if partner else (512, "long rows stream best")))
    return _attempt(lambda: tile(nest, {outer: rows, inner: columns})) or nest


def _apart_from_single_trips(nest: Nest, inner: str) -> Nest:
    """Statements that were sunk into the inner loop leave it again, so that it tests nothing."""
    inside = nest.leaves_in(inner)
    depths = [len(leaf.statement.counters) for leaf, _ in inside]
    has_temporary = [bool(temporaries(nest, placed)) for placed in inside]
    wanted = [
        k
        for k in range(1, len(inside))
        if depths[k - 1] != depths[k] and not (has_temporary[k - 1] and has_temporary[k])
    ]
    return distribute(nest, inner, [k for k in cuts(nest, inner) if k in wanted]) if wanted else nest


def _written_out(nest: Nest, inner: str, room: int, choose: Chooser) -> Nest:
    """A short loop is unrolled: all of it, if its length is a constant."""
    if whole := _attempt(lambda: unroll_fully(nest, inner)):
        trips = constant_range(Affine.of(inner), some(leaf.domain for leaf, _ in whole.leaves_in(inner)))
        if trips and len(trips) <= room:
            return whole
    factors = [factor for factor in (2, 3, 4, 8) if factor <= room]
    why = "the loop is short, so a longer block would seldom be full"
    return unroll(nest, inner, choose.one_of("unroll", factors, first=2, why=why)) if factors else nest


def _jammed(nest: Nest, outer: str, inner: str, accesses: Accesses, choose: Chooser) -> Nest | None:
    """Jamming shares the loads that the outer loop does not move, and overlaps chains that the inner loop waits for."""
    # Started anew for each row, a loop over a few terms spends much of its time in its last, partial block.
    is_gathering = (
        is_box(nest, outer, inner) and nest.around(outer) and gathers(accesses, outer, [*nest.around(outer), inner])
    )

    def by(rows: int) -> Nest | None:
        if is_gathering:
            return _attempt(lambda: marked(unroll_and_jam(nest, outer, rows), outer, EveryLength()))
        return _attempt(lambda: jam_rows(nest, outer, rows, [inner]))

    if room_for_copies(nest, outer) < 2 or not by(2):
        return None
    rows = choose_rows(nest, outer, [inner], choose)
    return by(rows) if rows > 1 else None

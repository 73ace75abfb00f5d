"""Running several rows side by side: their sums overlap, and they share what does not move from row to row."""

from collections.abc import Sequence

from loopwright.ir.expr import Element
from loopwright.ir.types import Scalar, is_integer
from loopwright.ir.walk import names_in, walk
from loopwright.recipes.automatic.rows.streams import (
    calls_the_library,
    in_vectors,
    prefetched,
    promoted,
    stores_along,
    sums_in,
    with_scalar_sums,
)
from loopwright.recipes.automatic.shapes import busiest
from loopwright.recipes.automatic.trips import is_brief, most_trips
from loopwright.recipes.automatic.way import Opening
from loopwright.search import Chooser
from loopwright.transform.legality import carries
from loopwright.transform.nest import Nest

MAX_NODES_WRITTEN_OUT = 4000
# Two units, each of which takes four cycles for an addition.
CHAINS_IN_FLIGHT = 8
MAX_ROWS = 12
LEAST_SHARED = 0.25
"""Of a body's accesses along the row."""


def room_for_copies(nest: Nest, name: str) -> int:
    return MAX_NODES_WRITTEN_OUT // sum(1 for leaf, _ in nest.leaves_in(name) for _ in walk(leaf.statement.body))


def rows_wanted(nest: Nest, outer: str, inners: Sequence[str]) -> tuple[int, str]:
    """How many rows to jam at first, and why."""
    if all(is_brief(nest, inner) for inner in inners):
        return 1, "the rows are so short that the processor overlaps them by itself"
    if all(calls_the_library(nest, nest.leaves_in(inner)) for inner in inners):
        return 1, "the calls of the maths library take longer than all else"
    if chains := max(sum(outer in names_in(element) for element in ordered_sums(nest, inner)) for inner in inners):
        return max(2, CHAINS_IN_FLIGHT // chains), "each sum waits for its last term, so several should be under way"
    if any(_shares_a_vector(nest, outer, inner) for inner in inners):
        return 4, "the rows share a vector, which is then loaded once for all of them"
    if any(carries(nest, inner) and not sums_in(nest, inner) for inner in inners) and not carries(nest, outer):
        return 4, "each iteration waits for the last, but the rows are independent"
    return 1, "the rows share little, and nothing waits"


def ordered_sums(nest: Nest, inner: str) -> list[Element]:
    """Those of integers take their terms in any order, so they run in vectors."""
    return [element for element, mark in sums_in(nest, inner).items() if not mark.op and not is_integer(element.type)]


def _shares_a_vector(nest: Nest, outer: str, inner: str) -> bool:
    """Saving the loads of one or two does not pay for storing to several rows at once, nor do a few among many."""
    inside = busiest(nest.leaves_in(inner))
    streams = [(names_in(leaf.here(a.element)), a.written) for leaf in inside for a in leaf.statement.accesses]
    shared = [written for names, written in streams if inner in names and outer not in names]
    is_notable = len(shared) >= LEAST_SHARED * sum(inner in names for names, _ in streams)
    return any(shared) or (is_notable and len(shared) > (2 if stores_along(nest, inner) else 0))


def choose_rows(nest: Nest, outer: str, inners: Sequence[str], choose: Chooser) -> int:
    first, why = rows_wanted(nest, outer, inners)
    most = min(room_for_copies(nest, outer), most_trips(nest, outer) or MAX_ROWS)
    offered = [rows for rows in (1, 2, 3, 4, 6, 8, MAX_ROWS) if rows <= max(most, 1) and (rows != 3 or most == 3)]
    return choose.one_of("jam", offered, first, why)


def streaming(nest: Nest, inner: str, vectors: Opening, choose: Chooser) -> Nest:
    """The finishing steps for an innermost loop, which may hold jammed rows."""
    if (found := in_vectors(nest, inner)) and choose.flag("vectorize", vectors.first, vectors.why):
        nest, inner = found
    return prefetched(promoted(with_scalar_sums(nest, inner), inner), inner, choose)


def wants_vectors(nest: Nest, inner: str, is_jammed: bool) -> Opening:
    inside = nest.leaves_in(inner)
    types = {element.type for leaf, _ in inside for element in leaf.statement.elements}
    if any(isinstance(of, Scalar) and is_integer(of) and of.size < 4 for of in types):
        return Opening(False, "compilers have special instructions for narrow integers")
    if is_jammed or len({leaf.statement.counters[-1:] for leaf, _ in inside}) > 1:
        return Opening(True, "a compiler gives up on vectors where so many arrays might overlap")
    if nest.model.regroups_reals or any(not is_integer(element.type) for element in sums_in(nest, inner)):
        return Opening(True, "a sum in the loop keeps the compiler from vectors")
    return Opening(False, "the compiler vectorises such a loop by itself")

"""How accesses move through memory as loops advance."""

from collections.abc import Sequence
from enum import Enum
from itertools import dropwhile

from loopwright.analysis.strides import address_step
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, constant
from loopwright.ir.expr import Element, Member
from loopwright.ir.types import Scalar
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.shapes import busiest
from loopwright.recipes.automatic.trips import is_short
from loopwright.transform.legality import Placed
from loopwright.transform.nest import Nest
from loopwright.transform.tree import loops

SHORT_STRIDE = 4
# Starting a short inner loop over and over costs more than a short stride, and less than a long one.
COST_OF_FEW_TRIPS = 4


class Stride(Enum):
    """The value is a rough cost for each access."""

    NONE = 0
    UNIT = 1
    SHORT = 2
    LONG = 8


def stride(element: Element, loop: str) -> Stride:
    if loop not in names_in(element):
        return Stride.NONE
    step = address_step(element, loop)
    if step and constant(step) is None:
        return Stride.LONG
    # A constant last subscript picks a member of a small row, as in `point[i][2]`.
    *outer, last = list(dropwhile(lambda s: s and not s.terms, reversed(element.subscripts)))[::-1] or (None,)
    slope = last.slope(loop) if last else None
    if not slope or abs(slope) > SHORT_STRIDE or any(subscript and loop in subscript.names for subscript in outer):
        return Stride.UNIT if step == ONE else Stride.LONG
    is_dense = slope == 1 and len(outer) + 1 == len(element.subscripts) and not isinstance(element.place, Member)
    return Stride.UNIT if is_dense else Stride.SHORT


def run_time_stride(nest: Nest, element: Element, loop: str) -> str | None:
    """The parameter by which its innermost loop moves an access, if no loop is known to walk along its rows."""
    step = address_step(element, loop)
    if not isinstance(step, Affine) or len(step.names) != 1 or step != Affine.of(name := min(step.names)):
        return None
    if not names_in(element).isdisjoint(inner.name for inner, _ in loops(nest.loop(loop).body)):
        return None
    others = (address_step(element, other.name) for other, _ in loops(nest.tree))
    is_size = any(name in leaf.statement.domain.names for leaf, _ in nest.leaves_in(loop))
    return None if is_size or any(other and constant(other) for other in others) else name


def memory_accesses(nest: Nest, inside: Sequence[Placed]) -> list[tuple[Element, bool]]:
    """What the deepest statements use outside temporaries, in terms of the loops, and whether it is written."""
    found = (
        (leaf.here(access.element), access.written)
        for leaf in busiest(inside)
        for access in leaf.statement.accesses
        if not nest.model.arrays[access.element.array].temporary
    )
    return list(dict.fromkeys(found))


def cost(nest: Nest, accesses: Sequence[tuple[Element, bool]], loop: str) -> int:
    """What it costs to have `loop` innermost. Updating one element over and over waits for each result."""
    kinds = ((Stride.SHORT if run_time_stride(nest, e, loop) else stride(e, loop), written) for e, written in accesses)
    each = (3 if written and kind is Stride.NONE else kind.value for kind, written in kinds)
    return sum(each) + COST_OF_FEW_TRIPS * is_short(nest, loop)


def best_innermost(nest: Nest, name: str, inside: Sequence[Placed]) -> str:
    """Among the loops from `name` inwards; the present innermost one on a tie."""
    path = inside[0][1]
    accesses = memory_accesses(nest, inside)
    moving = [loop for loop in path[path.index(name) :] if any(loop in names_in(element) for element, _ in accesses)]
    return min(reversed(moving), key=lambda loop: cost(nest, accesses, loop), default=path[-1])


def gathers(accesses: Sequence[tuple[Element, bool]], loop: str, others: Sequence[str]) -> bool:
    """The loop adds whole arrays into the same results, and the `others` reuse nothing, so it loses none inside them.

    The innermost of the `others` comes last.
    """
    streams = [(names_in(element), written) for element, written in accesses if others[-1] in names_in(element)]
    results = [names for names, written in streams if written]
    return bool(results) and all(loop not in names for names in results) and all(n >= set(others) for n, _ in streams)


def widest(inside: Sequence[Placed]) -> int:
    """The bytes of the largest type that the statements compute with."""
    types = (element.type for leaf, _ in inside for element in leaf.statement.elements)
    return max((max(of.size, 4) for of in types if isinstance(of, Scalar)), default=8)


def lanes_in_vector(nest: Nest, inside: Sequence[Placed]) -> int:
    """For the `widest` type, and at least two."""
    return max(2, nest.context.target.vector_bytes // widest(inside))

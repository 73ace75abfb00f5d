"""Right code that compilers are known to get wrong."""

from __future__ import annotations

from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element, Member
from loopwright.ir.stmt import Assign
from loopwright.ir.walk import find, names_in
from loopwright.transform.lowering.tree import Repeat, constant_range, reach, repeats, units
from loopwright.transform.marks import Unroll, Vectorize

# gcc writes out loops of up to this many trips by itself.
MOST_PEELED = 16


def must_stay_scalar(loop: Repeat) -> bool:
    """The loop strides through an array in which one iteration may use what another has stored.

    gcc 12 vectorises such a loop if the dependence runs forwards in the text. It then gathers neighbouring loads at the
    first of them and stores at the last, which turns the dependence round. Jamming and fusing make such neighbours.
    """
    copies = {inner.name: inner.has(Unroll) or _may_vanish(inner) for inner in repeats(loop.body)}
    if not all(copies.values()):
        return False
    body = tuple(statement for unit, _ in units(loop.body) for statement in unit.body)
    stored = {a.target for a in find(body, Assign) if isinstance(a.target, Element) and _strides(a.target, loop.name)}
    return any(
        _may_meet_later(target, other, loop.name, frozenset(copies))
        for target in stored
        for other in set(find(body, Element))
        if other.array == target.array
    )


def _may_vanish(loop: Repeat) -> bool:
    """The loop around it may be the innermost one by the time that the compiler vectorises."""
    values = constant_range(Affine.of(loop.name), reach(loop.body))
    return not loop.has(Vectorize) and values is not None and len(values) <= MOST_PEELED


def _strides(element: Element, loop: str) -> bool:
    if loop not in names_in(element) or not element.subscripts:
        return False
    *outer, last = element.subscripts
    is_dense = last and last.slope(loop) in (1, -1) and not any(s and loop in s.names for s in outer)
    return not is_dense or isinstance(element.place, Member)


def _may_meet_later(target: Element, other: Element, loop: str, copies: frozenset[str]) -> bool:
    moving = [(a, b) for a, b in zip(target.subscripts, other.subscripts, strict=True) if a and loop in a.names]
    return bool(moving) and all(
        a != b or (a is not target.subscripts[-1] and not copies.isdisjoint(a.names)) for a, b in moving
    )

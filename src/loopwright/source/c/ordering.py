"""Whether the order of operands matters. C leaves it to the compiler, so the IR may fix one only if it does not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import AddressOf, Expr, Index, Member, Var
from loopwright.ir.stmt import Assign, Declare, If, Stmt, While
from loopwright.ir.types import Array, Kind, Pointer, Scalar
from loopwright.ir.walk import children, find, walk


def require_independent(operands: Sequence[tuple[Sequence[Stmt], Expr]]) -> None:
    """Each operand is given as its side effects and its value."""
    for (effects, _), (others, value) in permutations(operands, 2):
        own = {declare.variable for declare in find(tuple(effects), Declare)}
        written = {assign.target for assign in find(tuple(effects), Assign) if _root(assign.target) not in own}
        touched = {*loads(value), *_accesses(others)} if written else set()
        if any(may_overlap(target, place) for target in written for place in touched):
            reason = "a call here may change what another operand uses, and C leaves their order open"
            raise Refusal(reason, None, "make the call in a statement of its own")


def _accesses(code: Sequence[Stmt]) -> Iterator[Expr]:
    for node in walk(tuple(code)):
        if isinstance(node, Assign):
            yield from (*loads(node.target), *loads(node.value))
        elif isinstance(node, If | While):
            yield from loads(node.condition)


def loads(value: Expr) -> Iterator[Expr]:
    """The places that evaluating an expression reads."""
    pending = [(value, True)]
    while pending:
        node, is_read = pending.pop()
        if is_read and isinstance(node, Var | Index | Member):
            yield node
        match node:
            case AddressOf(base) | Member(base):
                pending.append((base, False))
            case Index(base, index):
                pending += [(base, not isinstance(base.type, Array)), (index, True)]
            case _:
                pending += [(child, True) for child in children(node) if isinstance(child, Expr)]


def whole_object(place: Expr) -> Expr:
    """What a place is a member or an element of, without going back through a pointer."""
    while isinstance(place, Member) or (isinstance(place, Index) and isinstance(place.base.type, Array)):
        place = place.base
    return place


def _root(place: Expr) -> Var | None:
    """The variable that a place is part of, unless it is reached through a pointer."""
    return whole if isinstance(whole := whole_object(place), Var) else None


def may_overlap(first: Expr, second: Expr) -> bool:
    roots = [root for root in (_root(first), _root(second)) if root]
    if len(set(roots)) == 2 and not any(root.aliased for root in roots):
        return False
    if (len(roots) != 2 or roots[0] != roots[1]) and not all(root.exposed for root in roots):
        return False
    if isinstance(first, Member) and isinstance(second, Member) and first.base.type == second.base.type:
        return first.name == second.name
    one, other = first.type, second.type
    if isinstance(one, Scalar) and isinstance(other, Scalar) and Kind.COMPLEX not in (one.kind, other.kind):
        return 1 in (one.size, other.size) or (one.size, one.kind is Kind.REAL) == (other.size, other.kind is Kind.REAL)
    numbers = [of for of in (one, other) if isinstance(of, Scalar) and of.size > 1]
    return not (numbers and Pointer in (type(one), type(other)))

"""The arithmetic and the loops that array notation leaves unsaid."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import Binary, Const, Expr, Index, Member, Select, Var
from loopwright.ir.stmt import Assign, Body, Declare, While
from loopwright.ir.types import INDEX, INT, Array, Kind, Type
from loopwright.source.fortran.frame import Axis, Frame
from loopwright.source.fortran.types import convert, type_of

ZERO = Const(0, INDEX)
ONE = Const(1, INDEX)


def as_index(value: Expr) -> Expr:
    if type_of(value).kind is not Kind.SIGNED:
        raise Refusal("a subscript or bound here is not an integer")
    return convert(value, INDEX)


def plus(left: Expr, right: Expr) -> Expr:
    if isinstance(left, Const) and isinstance(right, Const):
        return Const(left.value + right.value, INDEX)
    if isinstance(left, Const):
        left, right = right, left
    if isinstance(right, Const) and isinstance(left, Binary) and left.op == "+" and isinstance(left.right, Const):
        return plus(left.left, plus(left.right, right))
    return left if right == ZERO else Binary("+", left, right, INDEX)


def minus(left: Expr, right: Expr) -> Expr:
    return plus(left, Const(-right.value, INDEX)) if isinstance(right, Const) else Binary("-", left, right, INDEX)


def times(left: Expr, right: Expr) -> Expr:
    return right if left == ONE else left if right == ONE else Binary("*", left, right, INDEX)


def trips(first: Expr, last: Expr, step: Expr) -> Expr:
    """How many values there are from first to last. It is zero or negative if there are none."""
    if step == Const(-1, INDEX):
        return plus(minus(first, last), ONE)
    length = plus(last, minus(step, first)) if isinstance(first, Const) else plus(minus(last, first), step)
    return length if step == ONE else Binary("/", length, step, INDEX)


def extent(axis: Axis) -> Expr:
    if axis.upper is None:
        raise Refusal("the size of an assumed-size array is unknown")
    return trips(axis.lower, axis.upper, ONE)


def not_negative(count: Expr) -> Expr:
    if isinstance(count, Const):
        return Const(max(count.value, 0), INDEX)
    return Select(Binary(">", count, ZERO, INT), count, ZERO)


def subscripted(array: Expr, subscripts: Sequence[Expr]) -> Expr:
    for subscript in reversed(subscripts):
        array = Index(array, subscript)
    return array


def root_of(place: Expr) -> Expr:
    while isinstance(place, Index | Member):
        place = place.base
    return place


def counters(frame: Frame, rank: int) -> tuple[Var, ...]:
    return tuple(frame.fresh(f"dim{number + 1}", INDEX) for number in range(rank))


def loops(positions: Sequence[Var], extents: Sequence[Expr], body: Body, span: Span) -> Body:
    """Each counter runs from 0. The first is innermost, as in the order of an array's elements."""
    for counter, count in zip(positions, extents, strict=True):
        step = Assign(counter, plus(counter, ONE), span)
        loop = While((), Binary("<", counter, count, INT), (*body, step), span)
        body = (Declare(counter), Assign(counter, ZERO, span), loop)
    return body


def temporary(frame: Frame, name: str, of: Type, extents: Sequence[Expr]) -> Var:
    for count in extents:
        of = Array(of, count)
    return Var(name, of, frame.shared.serial(object()), exposed=bool(extents))

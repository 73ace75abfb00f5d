"""Writing out the short counted loops inside code that data steers, so that their subscripts are known."""

from __future__ import annotations

from collections.abc import Iterator

from loopwright.analysis.parameters import Point
from loopwright.analysis.values import Values
from loopwright.analysis.variables import assigned_in
from loopwright.ir.expr import AddressOf, Binary, Cast, Const, Expr, Symbol, Var
from loopwright.ir.stmt import Assign, Body, Stmt, While
from loopwright.ir.types import Scalar, is_integer
from loopwright.ir.walk import find, rewrite, walk

MAX_TRIPS = 8
MAX_NODES = 1000


def written_out(body: Body, values: Values) -> Iterator[Stmt]:
    """k = 0; while (k < 2) {S(k); k += 1}   ->   k = 0; S(0); k = 1; S(1); k = 2"""
    for before, statement in zip((None, *body), body, strict=False):
        if isinstance(before, Assign) and isinstance(statement, While) and (trips := _trips(before, statement, values)):
            counter, of = before.target, before.target.type
            assert isinstance(of, Scalar)
            for trip in trips:
                yield from rewrite(statement.body[:-1], lambda node: Const(trip, of) if node == counter else None)  # noqa: B023
                yield Assign(counter, Const(trip + 1, of), statement.span)
        else:
            yield statement


def _trips(start: Assign, loop: While, values: Values) -> range | None:
    counter = start.target
    match loop:
        case While((), Binary("<" | "<=" as op, left, bound), (*work, Assign(target, Binary("+", old, step)))):
            counts = _bare(left) == target == old == counter and _number(step) == 1
        case _:
            return None
    if not counts or not isinstance(counter, Var) or counter.exposed or not is_integer(counter.type):
        return None
    first, last = _number(start.value), _number(bound)
    if (
        first is None
        or last is None
        or counter in assigned_in(tuple(work))
        or AddressOf(counter) in find(loop, AddressOf)
    ):
        return None
    trips = range(first, last + (op == "<="))
    if (
        first < 0
        or last > 100
        or not 0 < len(trips) <= MAX_TRIPS
        or len(trips) * sum(1 for _ in walk(loop)) > MAX_NODES
    ):
        return None
    for macro in (*find(start.value, Symbol), *find(bound, Symbol), *find(step, Symbol)):
        values.pinned(values.exact(macro, Point()), Point())
    return trips


def _bare(value: Expr) -> Expr:
    return (
        _bare(value.operand)
        if isinstance(value, Cast) and is_integer(value.operand.type) and is_integer(value.type)
        else value
    )


def _number(value: Expr) -> int | None:
    bare = _bare(value)
    return (
        bare.value
        if isinstance(bare, Const | Symbol) and is_integer(bare.type) and isinstance(bare.value, int)
        else None
    )

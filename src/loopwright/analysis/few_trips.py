"""Writing out the short counted loops inside code that data steers, so that their subscripts are known."""

from __future__ import annotations

from collections.abc import Iterator

from loopwright.analysis.parameters import Point
from loopwright.analysis.values import Values
from loopwright.analysis.variables import assigned_in
from loopwright.ir.affine import Affine
from loopwright.ir.build import YES, compare
from loopwright.ir.expr import COMPARISONS, AddressOf, Binary, Cast, Const, Expr, Select, Symbol, Var
from loopwright.ir.stmt import Assign, Body, If, Stmt, While
from loopwright.ir.types import Scalar, is_integer
from loopwright.ir.walk import Node, find, rewrite, walk

MAX_TRIPS = 8
MAX_NODES = 1000
_LARGEST_BOUND = 100
"""Every integer type holds the counter's values up to here."""


def written_out(body: Body, values: Values) -> Iterator[Stmt]:
    """k = 0; while (k < 2) {S(k); k += 1}   ->   k = 0; S(0); k = 1; S(1); k = 2"""
    for before, statement in zip((None, *body), body, strict=False):
        passes, macros = passes_of(before, statement)
        for macro in macros:
            values.pinned(values.exact(macro, Point()), Point())
        yield from passes or (statement,)


def passes_of(start: Stmt | None, loop: Stmt) -> tuple[Body, tuple[Symbol, ...]]:
    """What stands for a short loop after its start, and the macros whose values that relies on. Else both are empty."""
    match start, loop:
        case (
            Assign(Var(exposed=False, type=Scalar() as of) as counter, value),
            While((), Binary("<" | "<=" as op, left, bound), (*work, Assign(target, Binary("+", old, step), span))),
        ) if _bare(left) == target == old == counter and is_integer(of) and _number(step) == 1:
            first, last = _number(value), _number(bound)
        case _:
            return (), ()
    if first is None or last is None or first < 0 or last > _LARGEST_BOUND:
        return (), ()
    trips = range(first, last + (op == "<="))
    is_short = 0 < len(trips) <= MAX_TRIPS and len(trips) * sum(1 for _ in walk(loop)) <= MAX_NODES
    if not is_short or counter in assigned_in(tuple(work)) or AddressOf(counter) in find(loop, AddressOf):
        return (), ()

    def one_pass(trip: int) -> Body:
        known = rewrite(tuple(work), lambda node: Const(trip, of) if node == counter else None)
        return *rewrite(known, _taken), Assign(counter, Const(trip + 1, of), span)

    macros = (macro for each in (value, bound, step) for macro in find(each, Symbol))
    return tuple(statement for trip in trips for statement in one_pass(trip)), tuple(macros)


def _taken(node: Node) -> Node | Body | None:
    """The side that a pass never takes may name an element that does not exist, as `if (k > 0) w[k - 1]` does."""
    if isinstance(node, If | Select) and (holds := _decided(node.condition)) is not None:
        side = node.then if holds else node.otherwise
        return rewrite(side, _taken)
    return None


def _decided(test: Expr) -> bool | None:
    match test:
        case Binary("&&" | "||" as op, left, right):
            sides, deciding = {_decided(left), _decided(right)}, op == "||"
            return deciding if deciding in sides else None if None in sides else not deciding
        case Binary(op, left, right) if op in COMPARISONS:
            match _bare(left), _bare(right):
                case Const(int(a)), Const(int(b)) if 0 <= min(a, b) <= max(a, b) <= _LARGEST_BOUND:
                    return compare(Affine.of(a), op, Affine.of(b)) == YES
    return None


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

"""Shorthands for generated index arithmetic and tests, folding what is already known."""

import operator
from collections.abc import Iterable
from functools import reduce

from loopwright.ir.affine import Affine
from loopwright.ir.expr import Binary, Call, Cast, Const, Expr, Unary
from loopwright.ir.types import INDEX, INT, Type

YES = Const(1, INT)
NO = Const(0, INT)
ZERO = Affine.of(0)
ONE = Affine.of(1)
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def helper(name: str, *arguments: Expr, result: Type = INDEX) -> Call:
    """A call of one of the functions that a printer adds to the file."""
    return Call(f".{name}", arguments, result)


def constant(value: Expr) -> int | None:
    return value.constant if isinstance(value, Affine) and not value.terms else None


def add(left: Expr, right: Expr) -> Expr:
    if isinstance(left, Affine) and isinstance(right, Affine):
        return left + right
    if ZERO in (left, right):
        return right if left == ZERO else left
    if isinstance(left, Binary) and left.op == "+" and isinstance(left.right, Affine) and isinstance(right, Affine):
        return add(left.left, left.right + right)
    return Binary("+", left, right, left.type)


def total(terms: Iterable[Expr]) -> Expr:
    start: Expr = ZERO
    return reduce(add, terms, start)


def subtract(left: Expr, right: Expr) -> Expr:
    return add(left, -right) if isinstance(right, Affine) else Binary("-", left, right, left.type)


def multiply(left: Expr, right: Expr) -> Expr:
    for one, other in ((left, right), (right, left)):
        if (factor := constant(one)) is not None:
            if isinstance(other, Affine):
                return other * factor
            if factor in (0, 1):
                return other if factor else ZERO
    return Binary("*", left, right, left.type)


def count(left: Expr, right: Expr) -> Expr:
    """A product that sticks at a huge value instead of overflowing."""
    if ONE in (left, right) or ZERO in (left, right) or None not in (constant(left), constant(right)):
        return multiply(left, right)
    return helper("times", left, right)


def volume(lengths: Iterable[Expr]) -> Expr:
    total: Expr = ONE
    for length in lengths:
        total = count(total, length)
    return total


def least(values: Iterable[Expr]) -> Expr:
    return _extreme("min", values, sign=1)


def greatest(values: Iterable[Expr]) -> Expr:
    return _extreme("max", values, sign=-1)


def _extreme(name: str, values: Iterable[Expr], sign: int) -> Expr:
    best: dict[object, Expr] = {}
    for value in values:
        key = value.terms if isinstance(value, Affine) else value
        rival = best.setdefault(key, value)
        if isinstance(value, Affine) and isinstance(rival, Affine) and sign * (value.constant - rival.constant) < 0:
            best[key] = value
    return reduce(lambda left, right: helper(name, left, right), best.values())


def compare(left: Expr, op: str, right: Expr) -> Expr:
    if (gap := constant(subtract(left, right))) is not None and isinstance(left, Affine):
        return YES if _COMPARISONS[op](gap, 0) else NO
    return Binary(op, left, right, INT)


def all_of(tests: Iterable[Expr]) -> Expr:
    return _connect("&&", tests, neutral=YES, decisive=NO)


def any_of(tests: Iterable[Expr]) -> Expr:
    return _connect("||", tests, neutral=NO, decisive=YES)


def _connect(op: str, tests: Iterable[Expr], neutral: Const, decisive: Const) -> Expr:
    parts = list(dict.fromkeys(test for test in tests if test != neutral))
    if decisive in parts:
        return decisive
    return reduce(lambda left, right: Binary(op, left, right, INT), parts) if parts else neutral


def negate(test: Expr) -> Expr:
    return {YES: NO, NO: YES}[test] if isinstance(test, Const) and test in (YES, NO) else Unary("!", test, INT)


def convert(value: Expr, to: Type) -> Expr:
    return value if value.type == to else Cast(value, to)

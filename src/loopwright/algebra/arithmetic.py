"""Arithmetic on elements. A zero that follows from a matrix's structure drops out of sums and products."""

from collections.abc import Callable

from loopwright.ir.expr import Binary, Call, Const, Expr, Select, Symbol, Unary
from loopwright.ir.types import FLOAT, INT, Scalar
from loopwright.ir.walk import rewrite

Combine = Callable[..., Expr]


def zero(real: Scalar) -> Expr:
    return Symbol("0", real)


def is_zero(value: Expr) -> bool:
    return isinstance(value, Symbol) and value.text == "0"


def with_plain_zeros(value: Expr) -> Expr:
    return rewrite(value, lambda node: number(0, node) if isinstance(node, Symbol) and is_zero(node) else None)


def number(value: float, like: Expr) -> Const:
    assert isinstance(like.type, Scalar)
    return Const(float(value), like.type)


def same(value: Expr) -> Expr:
    return value


def negated(value: Expr) -> Expr:
    return value if is_zero(value) else Unary("-", value, value.type)


def plus(left: Expr, right: Expr) -> Expr:
    return right if is_zero(left) else left if is_zero(right) else Binary("+", left, right, left.type)


def minus(left: Expr, right: Expr) -> Expr:
    return left if is_zero(right) else negated(right) if is_zero(left) else Binary("-", left, right, left.type)


def times(left: Expr, right: Expr) -> Expr:
    return left if is_zero(left) else right if is_zero(right) else Binary("*", left, right, left.type)


def over(left: Expr, right: Expr) -> Expr:
    return Binary("/", left, right, left.type)


def square(value: Expr) -> Expr:
    return times(value, value)


def library(name: str) -> Combine:
    """A function of <math.h>, by its name for double."""
    return lambda *values: Call(f"{name}f" if values[0].type == FLOAT else name, values, values[0].type)


magnitude, root = library("fabs"), library("sqrt")


def where(left: Expr, op: str, right: Expr, then: Expr, otherwise: Expr) -> Expr:
    return Select(Binary(op, left, right, INT), then, otherwise)


def sign(value: Expr) -> Expr:
    nought = number(0, value)
    return where(value, ">", nought, number(1, value), where(value, "<", nought, number(-1, value), value))


def larger_or_nan(most: Expr, value: Expr) -> Expr:
    return where(value, "!=", value, value, where(value, ">", most, value, most))

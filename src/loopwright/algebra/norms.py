"""The Euclidean norm in one pass, without overflow or underflow: large and small elements are scaled and summed apart.

The method is Blue's (ACM TOMS 4, 1978).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from loopwright.algebra.arithmetic import library, magnitude, number, root, square, times, where
from loopwright.algebra.forms import Form
from loopwright.ir.expr import Expr
from loopwright.ir.types import DOUBLE, FLOAT, Type

# For elements that are too large and too small to square: the power of two where they begin, and that which scales.
_EXPONENTS: dict[Type, dict[str, tuple[int, int]]] = {
    DOUBLE: {">": (486, -538), "<": (-511, 537)},
    FLOAT: {">": (52, -76), "<": (-63, 75)},
}


def euclidean(apply: Callable[..., Any], operand: object) -> Any:
    terms = (_ordinary, partial(_extreme, ">"), partial(_extreme, "<"))
    return apply(Form("..,..,..->..", _joined), *(apply(Form("ij->..", term), operand) for term in terms))


def _if_beyond(op: str, value: Expr, then: Expr, otherwise: Expr) -> Expr:
    return where(magnitude(value), op, number(2.0 ** _EXPONENTS[value.type][op][0], value), then, otherwise)


def _ordinary(value: Expr) -> Expr:
    nought = number(0, value)
    return square(_if_beyond(">", value, nought, _if_beyond("<", value, nought, value)))


def _extreme(op: str, value: Expr) -> Expr:
    scale = number(2.0 ** _EXPONENTS[value.type][op][1], value)
    return square(times(_if_beyond(op, value, value, number(0, value)), scale))


def _joined(ordinary: Expr, large: Expr, small: Expr) -> Expr:
    hypot, exponents = library("hypot"), _EXPONENTS[ordinary.type]
    large, small = (times(root(s), number(2.0 ** -exponents[op][1], s)) for op, s in ((">", large), ("<", small)))
    return where(ordinary, "!=", ordinary, ordinary, hypot(hypot(root(ordinary), small), large))

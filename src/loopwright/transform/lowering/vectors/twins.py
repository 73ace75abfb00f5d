"""Branches whose two sides do the same arithmetic on different operands, as upwind schemes have."""

from __future__ import annotations

from dataclasses import replace

from loopwright.ir.expr import Binary, Const, Expr, Select, Unary
from loopwright.ir.stmt import Assign, Body, If
from loopwright.ir.types import Kind, Scalar


def are_twins(branch: If) -> bool:
    """Both sides assign to the same places in the same order, and have some operation in common."""
    pairs = _pairs(branch)
    is_paired = len(pairs) == len(branch.then) == len(branch.otherwise)
    return is_paired and any(_are_alike(one.value, other.value) for one, other in pairs)


def as_one(branch: If, is_taken: Expr) -> Body:
    """Each operation is done once, on the operands of the lane's own side. No assignment may change `is_taken`."""
    return tuple(replace(one, value=_joined(is_taken, one.value, other.value)) for one, other in _pairs(branch))


def _pairs(branch: If) -> list[tuple[Assign, Assign]]:
    return [
        (one, other)
        for one, other in zip(branch.then, branch.otherwise, strict=False)
        if isinstance(one, Assign) and isinstance(other, Assign) and one.target == other.target
    ]


def _joined(is_taken: Expr, one: Expr, other: Expr) -> Expr:
    if repr(one) == repr(other):  # Equality overlooks a zero's sign.
        return one
    match one, other:
        case Binary(), Binary() if _are_alike(one, other):
            left, right = _joined(is_taken, one.left, other.left), _joined(is_taken, one.right, other.right)
            return replace(one, left=left, right=right)
        case Unary(), Unary() if _are_alike(one, other):
            return replace(one, operand=_joined(is_taken, one.operand, other.operand))
    return Select(is_taken, one, other)


def _are_alike(one: Expr, other: Expr) -> bool:
    """Different constant divisors stay apart, since compilers multiply where that is exact."""
    if not (isinstance(one.type, Scalar) and one.type.kind is Kind.REAL and one.type == other.type):
        return False
    match one, other:
        case Binary(op="/", right=Const()), Binary() if one.right != other.right:
            return False
        case Binary(), Binary():
            return one.op == other.op and (one.left.type, one.right.type) == (other.left.type, other.right.type)
        case Unary(), Unary():
            return one.op == other.op and one.operand.type == other.operand.type
    return False

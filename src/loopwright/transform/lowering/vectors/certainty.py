"""What code is sure to do whatever its data, and what may be evaluated where the original would not."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from loopwright.analysis.laziness import sure_operands
from loopwright.ir.affine import Affine
from loopwright.ir.build import add, constant
from loopwright.ir.expr import (
    COMPARISONS,
    Binary,
    Cast,
    Const,
    Element,
    Expr,
    Index,
    Member,
    Select,
    Symbol,
    Unary,
    Var,
)
from loopwright.ir.stmt import Assign, Block, Body, Escape, If, Leave, Stmt, While
from loopwright.ir.types import INDEX, Array, Kind, Scalar
from loopwright.ir.walk import Node, array_name, children, find, operands, walk


@dataclass(frozen=True, slots=True)
class Sure:
    """The places that are used on every way through some code, and those among them that are written.

    `buffers`: the code runs only within its statement's domain, for all of which the variant's buffers have room.
    """

    read: frozenset[Expr] = frozenset()
    written: frozenset[Expr] = frozenset()
    buffers: bool = True

    @staticmethod
    def of(body: Body) -> Sure:
        found = []
        for statement in body:
            found.append(_sure_in(statement))
            if ways_out(statement):
                break
        return Sure(frozenset(chain(*(f.read for f in found))), frozenset(chain(*(f.written for f in found))))

    def __or__(self, other: Sure) -> Sure:
        return Sure(self.read | other.read, self.written | other.written, self.buffers and other.buffers)

    def may_read(self, place: Expr) -> bool:
        """A structure is there as a whole, and so is an array between two of its elements."""
        if place in self.read or self.may_rewrite(place):
            return True
        if isinstance(place, Member):
            return self.may_read(place.base)
        return isinstance(place, Index) and {_beside(place, -1), _beside(place, 1)} <= self.read

    def reads_array_of(self, place: Expr) -> bool:
        return is_buffer(place) or any(array_name(other) == array_name(place) for other in self.read)

    def may_rewrite(self, place: Expr) -> bool:
        return place in self.written or (self.buffers and is_buffer(place) and stays_put(place))


def _beside(place: Index, step: int) -> Index:
    def moved(index: Expr) -> Expr:
        if isinstance(index, Binary) and index.op == "+" and index.type == INDEX:
            return replace(index, right=moved(index.right))
        return add(index, Affine.of(step))

    return Index(place.base, moved(place.index))


def _sure_in(statement: Stmt) -> Sure:
    match statement:
        case Assign(target=target):
            return Sure(_places(target, statement.value), frozenset(filter(stays_put, [target])))
        case If():
            then, otherwise = Sure.of(statement.then), Sure.of(statement.otherwise)
            return Sure(_places(statement.condition) | (then.read & otherwise.read), then.written & otherwise.written)
        case Block() | Escape():
            return Sure.of(statement.body)
    return Sure()


def _places(*values: Expr) -> frozenset[Expr]:
    return frozenset(part for value in values for part in evaluated(value) if is_place(part) and stays_put(part))


def evaluated(value: Expr) -> Iterator[Expr]:
    """The parts of an expression that no condition can skip."""
    yield value
    for part in sure_operands(value):
        yield from evaluated(part)


def stays_put(place: Expr) -> bool:
    if isinstance(place, Index):
        return is_index(place.index) and stays_put(place.base)
    return stays_put(place.base) if isinstance(place, Member) else isinstance(place, Var)


def is_place(expr: Expr) -> bool:
    return isinstance(expr, Index | Member)


def is_buffer(place: Expr) -> bool:
    """It lies in memory that the variant has made."""
    base = place.base if isinstance(place, Index) else None
    return isinstance(base, Var) and not base.serial and (base.restricted or isinstance(base.type, Array))


def is_index(expr: Expr) -> bool:
    """Sums and products of counters and sizes."""
    if isinstance(expr, Binary):
        return expr.op in ("+", "-", "*") and expr.type == INDEX and is_index(expr.left) and is_index(expr.right)
    return isinstance(expr, Affine)


def ways_out(code: Stmt | Body) -> frozenset[str]:
    """The labels outside it that it may jump to."""
    if isinstance(code, Assign):
        return frozenset()
    return frozenset(jump.label for jump in find(code, Leave)) - {escape.label for escape in find(code, Escape)}


def is_harmless(expr: Node, may_read: Callable[[Expr], bool] = lambda _: False) -> bool:
    """It can neither fault, overflow, nor raise a floating-point exception."""
    match expr:
        case Var():
            return not expr.exists_if
        case Const() | Symbol() | Affine():
            return True
        case Index() | Member() | Element():
            return may_read(expr)
        case Unary() | Binary() | Cast() | Select():
            return is_index(expr) or (cannot_raise(expr) and all(is_harmless(p, may_read) for p in children(expr)))
    return False


def raises_no_more(value: Expr, test: Expr) -> bool:
    """It only chooses among constants and what `test` has put in order, where a NaN has raised all that it can."""
    is_order = isinstance(test, Binary) and test.op in ("<", "<=", ">", ">=")
    if isinstance(value, Select) or (isinstance(value, Binary) and value.op in COMPARISONS):
        return all(raises_no_more(part, test) for part in operands(value))
    return is_order and (value in operands(test) or (isinstance(value, Const) and not math.isnan(value.value)))


def cannot_raise(expr: Expr) -> bool:
    """Its own operation is harmless for all operands."""
    match expr:
        case Select():
            return True
        case Cast(operand=Const(value=value)):
            return abs(value) < 127
        case Cast(operand=operand, type=Scalar() as to) if isinstance(source := operand.type, Scalar):
            is_whole = source.kind not in (Kind.REAL, Kind.COMPLEX)
            return is_whole or (to.kind is source.kind and to.size >= source.size)
        case Unary(op=op, type=Scalar(kind=kind)):
            return op != "-" or kind is not Kind.SIGNED or isinstance(expr.operand, Const)
        case Binary(op="==" | "!=" | "&&" | "||" | "&" | "|" | "^"):
            return True
        case Binary(op=op, left=left, right=right) if isinstance(of := left.type, Scalar):
            if of.kind in (Kind.REAL, Kind.COMPLEX):
                return False
            number = right.value if isinstance(right, Const) else constant(right)
            if op in ("/", "%"):
                return number not in (None, 0, -1)
            if op in ("<<", ">>") and (number is None or not 0 <= number < 8 * of.size):
                return False
            return op in COMPARISONS or op == ">>" or of.kind is Kind.UNSIGNED
    return False


def needs_masks(code: Body) -> bool:
    """Data decides whether some real arithmetic is done, or how often. Compilers leave such a loop scalar."""
    return any(map(_steers_real_work, walk(code)))


def _steers_real_work(node: Node) -> bool:
    match node:
        case While():
            return True
        case Escape():
            return any(map(_is_real_work, walk(node)))
        case If(condition=test) | Select(condition=test) | Binary(op="&&" | "||", left=test):
            guarded = {part for side in children(node)[1:] for part in walk(side)} - set(evaluated(test))
            return _reads_data(test) and any(map(_is_real_work, guarded))
    return False


def _reads_data(test: Expr) -> bool:
    return any(isinstance(node, Index | Member | Element | Var) for node in walk(test))


def _is_real_work(node: Node) -> bool:
    if isinstance(node, Stmt | Index | Member | Element | Var | Const | Symbol | Affine) or cannot_raise(node):
        return False
    return any(isinstance(part.type, Scalar) and part.type.kind is Kind.REAL for part in operands(node))

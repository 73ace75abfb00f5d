"""Fortran evaluates too eagerly: both sides of `merge`, `.and.` and `.or.`, and constants even in code that never runs.

Where that could do harm, the former become branches and the latter variables.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from loopwright.ir.affine import Affine
from loopwright.ir.build import constant, negate
from loopwright.ir.expr import (
    COMPARISONS,
    LANE,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    Index,
    Select,
    Symbol,
    Unary,
    Var,
)
from loopwright.ir.stmt import Assign, Block, Body, Declare, Escape, For, If, Leave, Stmt, While
from loopwright.ir.types import INT, LOGICAL, Array, Kind, Pointer, Scalar, Type
from loopwright.ir.walk import children, find, map_children, names_in

_HARMLESS_HELPERS = frozenset({".min", ".max", ".times", ".apart"})


@dataclass(frozen=True)
class Eager:
    numbers: Iterator[int] = field(default_factory=lambda: count(1))

    def body(self, body: Body) -> Body:
        return tuple(part for statement in body for part in self._statement(statement))

    def _statement(self, statement: Stmt) -> Body:
        before: list[Stmt] = []
        match statement:
            case If(condition=Unary(op="!", operand=Binary(op="&&") as both), then=(Leave(),), otherwise=()):
                # A guard: each of its tests can leave by itself.
                if not _is_harmless(both.right):
                    return self.body(tuple(If(negate(side), statement.then) for side in (both.left, both.right)))
            case If(condition=Unary(op="!", operand=Binary(op="||") as either), otherwise=()):
                if not _is_harmless(either.right):
                    return self.body((If(negate(either.left), (If(negate(either.right), statement.then),)),))
            case Assign(value=Select() as choice) if not _can_merge(choice):
                then, otherwise = (replace(statement, value=side) for side in (choice.then, choice.otherwise))
                return self.body((If(choice.condition, (then,), (otherwise,)),))
            case Declare(value=value) if value and not isinstance(statement.variable.type, Pointer):
                return Declare(statement.variable, _UNSET), *self._statement(Assign(statement.variable, value))
            case While():
                test = self._value(statement.condition, before)
                prelude, body = (*self.body(statement.prelude), *before), self.body(statement.body)
                return (replace(statement, prelude=prelude, condition=test, body=body),)
        if isinstance(statement, If):
            test = self._value(statement.condition, before)
            return *before, If(test, self.body(statement.then), self.body(statement.otherwise))
        if isinstance(statement, Block | Escape | For):
            head = map_children(replace(statement, body=()), lambda value: self._value(value, before))
            return *before, replace(head, body=self.body(statement.body))
        done = map_children(statement, lambda value: self._value(value, before))
        return *before, done

    def _value(self, value: Expr, before: list[Stmt]) -> Expr:
        match value:
            case Select() if not _can_merge(value):
                result = self._variable(value.type, before)
                before += self._statement(Assign(result, value))
                return result
            case Binary(op="&&" | "||") if not _is_harmless(value.right):
                result = self._variable(LOGICAL, before)
                rest = If(result if value.op == "&&" else negate(result), (Assign(result, value.right),))
                before += self.body((Assign(result, value.left), rest))
                return Cast(result, value.type)
        value = map_children(value, lambda operand: self._value(operand, before))
        if isinstance(value, Index) and _is_outside(value):
            return replace(value, index=self._held(value.index, before))
        return map_children(value, lambda operand: self._held(operand, before)) if _may_not_fold(value) else value

    def _held(self, value: Expr, before: list[Stmt]) -> Expr:
        if not _is_constant(value):
            return value
        result = self._variable(value.type, before)
        before.append(Assign(result, value))
        return result

    def _variable(self, of: Type, before: list[Stmt]) -> Var:
        variable = Var(f"_value{next(self.numbers)}", of)
        before.append(Declare(variable, _UNSET))
        return variable


_UNSET = Symbol("", LOGICAL)


def needs_no_start(declaration: Declare) -> bool:
    """An assignment follows before any use."""
    return declaration.value is _UNSET


def _may_not_fold(value: Expr) -> bool:
    """Unrolling and inlining make constants, and a compiler rejects `1.0 / 0` or `sqrt(-1.0)` and warns of `1 / 2`."""
    match value:
        case Binary(op="/" | "%", right=right):
            is_plain = constant(right) or isinstance(right, Symbol) or (isinstance(right, Const) and right.value)
            return _is_constant(right) and (_is_constant(value.left) or not is_plain)
        case Cast(type=Scalar(kind=Kind.SIGNED, size=size)):
            return size < INT.size and _is_constant(value)
        case Call(function=name) if not name.startswith("."):
            return _is_constant(value) and next(find(value, Affine), None) is not None
    return False


def _is_outside(element: Index) -> bool:
    """A compiler rejects `w(3)` for an array of two."""
    index, of = constant(element.index), element.base.type
    first, last = of.declared if isinstance(of, Array) else (None, None)
    return index is not None and ((first is not None and index < first) or (last is not None and index > last))


def _is_constant(value: Expr) -> bool:
    return not names_in(value) and not any(find(value, Var))


def _can_merge(choice: Select) -> bool:
    test = choice.condition
    seen = children(test) if isinstance(test, Binary) and test.op in COMPARISONS else ()
    return all(side in seen or _is_harmless(side) for side in (choice.then, choice.otherwise))


def _is_harmless(value: Expr) -> bool:
    """It can neither fault nor raise a floating-point exception."""
    if isinstance(value, Affine | Const | Symbol):
        return True
    if isinstance(value, Var):
        return not value.exists_if
    if isinstance(value, Element):
        return _is_harmless(value.place)
    if isinstance(value, Index) and isinstance(value.base, Var) and isinstance(value.base.type, Array):
        # The copies of a variable for all lanes.
        return not value.base.serial and isinstance(value.index, Affine) and _is_lane(value.index)
    is_call = isinstance(value, Call) and value.function in _HARMLESS_HELPERS
    is_operation = isinstance(value, Unary | Cast | Select) or (
        isinstance(value, Binary) and (value.op not in "/%" or bool(constant(value.right)))
    )
    operands = [operand for operand in children(value) if not isinstance(operand, Stmt)]
    is_whole = all(not isinstance(x.type, Scalar) or x.type.kind not in (Kind.REAL, Kind.COMPLEX) for x in operands)
    return (is_call or is_operation) and is_whole and all(map(_is_harmless, operands))


def _is_lane(index: Affine) -> bool:
    return len(index.names) == 1 and min(index.names).startswith(LANE) and index == Affine.of(min(index.names))

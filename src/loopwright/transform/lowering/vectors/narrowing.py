"""Computing in 16 bits what C does in `int`, where no value needs more. A vector then has twice the lanes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from operator import add, mul, rshift, sub

from loopwright.ir.expr import COMPARISONS, Binary, Call, Cast, Const, Element, Expr, Select, Unary, Var
from loopwright.ir.stmt import Assign, Block, Body, Declare, If, Stmt
from loopwright.ir.types import INT, Kind, Scalar, integer, is_integer
from loopwright.transform.lowering.tidy import is_index_test
from loopwright.transform.lowering.vectors.certainty import is_place, stays_put
from loopwright.transform.lowering.vectors.functions import exact_function

HALF_WORD = integer(2, Kind.SIGNED)
_MONOTONIC = {"+": add, "-": sub, "*": mul, ">>": rshift}

_Range = tuple[int, int]
_TRUTH = 0, 1


class _TooWide(Exception):
    pass


def in_half_words(body: Body) -> Body | None:
    """None unless every value is sure to fit, whatever the data. Only the body's own variables change their type."""
    try:
        return _Narrowing({}).body(body)
    except _TooWide:
        return None


@dataclass(frozen=True)
class _Narrowing:
    """`ranges` holds the least and greatest value that each of the body's variables can have at this point."""

    ranges: dict[Expr, _Range]

    def body(self, body: Body) -> Body:
        return tuple(map(self._statement, body))

    def _statement(self, statement: Stmt) -> Stmt:
        match statement:
            case Declare(variable=variable, value=None) if variable.type == INT:
                self.ranges[variable] = 0, 0
                return Declare(replace(variable, type=HALF_WORD))
            case Declare(variable=variable, value=None) if _is_small(variable):
                return statement
            case Assign(target=Var() as target) if target in self.ranges:
                value, self.ranges[target] = self._value(statement.value)
                return Assign(replace(target, type=HALF_WORD), value)
            case Assign(target=target, value=value) if _is_small(target) and _is_plain(target):
                return Assign(target, Cast(self._value(_uncast(value))[0], target.type))
            case Block():
                return replace(statement, body=self.body(statement.body))
            case If():
                test, other = self._test(statement.condition), _Narrowing(dict(self.ranges))
                branch = If(test, self.body(statement.then), other.body(statement.otherwise))
                self.ranges.update({v: _hull(*r, *self.ranges.get(v, r)) for v, r in other.ranges.items()})
                return branch
        raise _TooWide

    def _test(self, test: Expr) -> Expr:
        match test:
            case _ if is_index_test(test):
                return test
            case Unary(op="!"):
                return replace(test, operand=self._test(test.operand))
            case Binary(op="&&" | "||"):
                return replace(test, left=self._test(test.left), right=self._test(test.right))
            case Binary(op=op) if op in COMPARISONS:
                return replace(test, left=self._value(test.left)[0], right=self._value(test.right)[0])
            case Cast(type=Scalar(kind=Kind.BOOL)):
                return self._test(test.operand)
        return Binary("!=", self._value(test)[0], Const(0, HALF_WORD), INT)

    def _value(self, value: Expr) -> tuple[Expr, _Range]:
        narrow, values = self._unchecked(value)
        if not _is_within(values, HALF_WORD):
            raise _TooWide
        return narrow, values

    def _unchecked(self, value: Expr) -> tuple[Expr, _Range]:
        match value:
            case Unary(op="!") | Cast(type=Scalar(kind=Kind.BOOL)):
                return Cast(self._test(value), HALF_WORD), _TRUTH
            case Binary(op=op) if op in (*COMPARISONS, "&&", "||"):
                return Cast(self._test(value), HALF_WORD), _TRUTH
            case _ if not (value.type == INT or _is_small(value)):
                raise _TooWide
            case Const(value=int(number)):
                return Const(number, HALF_WORD), (number, number)
            case Var() if value in self.ranges:
                return replace(value, type=HALF_WORD), self.ranges[value]
            case Cast(type=Scalar() as to):
                narrow, values = self._value(value.operand)
                return (narrow, values) if _is_within(values, to) else (Cast(Cast(narrow, to), HALF_WORD), to.limits)
            case Select():
                (then, one), (otherwise, other) = self._value(value.then), self._value(value.otherwise)
                return Select(self._test(value.condition), then, otherwise), _hull(*one, *other)
            case _ if isinstance(value.type, Scalar) and _is_small(value) and _is_plain(value):
                return Cast(value, HALF_WORD), value.type.limits
            case Binary(op=op) if value.type == INT:
                (left, one), (right, other) = self._value(value.left), self._value(value.right)
                return Binary(op, left, right, HALF_WORD), _result(op, one, other)
            case Unary(op="-") if value.type == INT:
                operand, (low, high) = self._value(value.operand)
                return Unary("-", operand, HALF_WORD), (-high, -low)
            case Call(arguments=(argument,)) if value.type == INT and exact_function(value, portable=False) == "abs":
                operand, (low, high) = self._value(argument)
                return Call(value.function, (operand,), HALF_WORD), (0, max(-low, high))
        raise _TooWide


def _result(op: str, left: _Range, right: _Range) -> _Range:
    is_constant = right[0] == right[1]
    match op:
        case "+" | "-" | "*" | ">>" if op != ">>" or (is_constant and 0 <= right[0] < 16):
            return _hull(*(_MONOTONIC[op](*corner) for corner in product(left, right)))
        case "<<" if is_constant and 0 <= right[0] < 15 and left[0] >= 0:
            return left[0] << right[0], left[1] << right[0]
        case "/" if is_constant and right[0] > 0:
            return left[0] // right[0], -(-left[1] // right[0])
        case "&" | "|" | "^" if min(*left, *right) >= 0:
            return 0, (1 << max(*left, *right).bit_length()) - 1
    raise _TooWide


def _hull(*values: int) -> _Range:
    return min(values), max(values)


def _is_within(values: _Range, of: Scalar) -> bool:
    return of.limits[0] <= values[0] and values[1] <= of.limits[1]


def _is_small(value: Expr) -> bool:
    return isinstance(value.type, Scalar) and is_integer(value.type) and value.type.size <= HALF_WORD.size


def _is_plain(place: Expr) -> bool:
    """A variable, or an element that no data picks."""
    place = place.place if isinstance(place, Element) else place
    return isinstance(place, Var) or (is_place(place) and stays_put(place))


def _uncast(value: Expr) -> Expr:
    return value.operand if isinstance(value, Cast) else value

"""What a Locus program computes with. No value is changed in place, so none can hold itself."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from loopwright.recipes.blame import suggestion
from loopwright.recipes.recipe import RecipeError
from loopwright.search.trace import is_number

MAX_BITS = 63
MAX_SIZE = 1_000_000
MAX_DEPTH = 20

Value: TypeAlias = Any
"""None, a bool, int, float, str, `Range` or dict, or a tuple for a list."""


@dataclass(frozen=True, slots=True)
class Range:
    low: float
    high: float


def number(text: str) -> float:
    try:
        value = float(text)
        return bounded(int(text) if re.fullmatch(r"\s*[-+]?\d+\s*", text) and math.isfinite(value) else value)
    except ValueError:
        raise RecipeError(f"{described(text)} is not a number") from None


def bounded(value: float) -> float:
    if value.bit_length() > MAX_BITS if isinstance(value, int) else not math.isfinite(value):
        raise _too_large()
    return value


def _too_large() -> RecipeError:
    return RecipeError(f"this number is too large: the limit is 2**{MAX_BITS} for whole numbers, and 1e308 for others")


def size(value: Value) -> int:
    """Its items and characters, at all depths. Refuses a value that is past the limits."""
    total, level = 0, [value]
    for _ in range(MAX_DEPTH + 1):
        total += sum(len(part) for part in level if isinstance(part, str | tuple | dict))
        require_size(total)
        lists = [(*part, *part.values()) if isinstance(part, dict) else part for part in level]
        level = [inner for part in lists if isinstance(part, tuple) for inner in part]
        if not level:
            return total
    raise RecipeError(f"lists are nested more than {MAX_DEPTH} deep")


def require_size(count: int) -> None:
    if count > MAX_SIZE:
        raise RecipeError(f"this value is too large: the limit is {MAX_SIZE:,} items and characters")


def literal(value: Value) -> str:
    """The value in Locus."""
    match value:
        case str():
            return f'"{_escaped(value)}"'
        case tuple():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return f"dict({literal(tuple(value.items()))})"
        case Range(low, high):
            return f"{low} .. {high}"
    return str(value)


def multiline(text: str) -> str:
    return '"""\\\n' + "\n".join(map(_escaped, text.split("\n"))) + '"""'


def _escaped(text: str) -> str:
    short = {"\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\"}
    return re.sub(r'["\\]|[^ -~\U00010000-\U0010ffff]', lambda c: short.get(c[0], f"\\u{ord(c[0]):04x}"), text)


def shown(value: Value) -> str:
    return value if isinstance(value, str) else literal(value)


def described(value: Value) -> str:
    kinds = {str: "the string ", tuple: "the list ", Range: "the range ", int: "the number ", float: "the number "}
    text = literal(value)
    return kinds.get(type(value), "") + (text if len(text) <= 60 else f"{text[:57]}...")


def _divide(a: float, b: float) -> float:
    return a // b if isinstance(a, int) and isinstance(b, int) else a / b


def _power(base: float, exponent: float) -> float:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1 and exponent > MAX_BITS:
        raise OverflowError
    if isinstance(result := base**exponent, complex):
        raise RecipeError("a negative number has no fractional power")
    return float(result) if isinstance(result, float) else int(result)


_ARITHMETIC: dict[str, Callable[[Any, Any], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": operator.mod,
    "**": _power,
}
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def binary(symbol: str, a: Value, b: Value) -> Value:
    numbers = is_number(a) and is_number(b)
    if symbol in ("==", "!="):
        return (a == b) == (symbol == "==")
    if symbol in _ORDERS and (numbers or (isinstance(a, str) and isinstance(b, str))):
        return _ORDERS[symbol](a, b)
    if symbol.startswith("..") and numbers:
        return Range(a, b)
    if symbol in _ARITHMETIC and numbers:
        try:
            return bounded(_ARITHMETIC[symbol](a, b))
        except ZeroDivisionError:
            raise RecipeError("division by zero", way_out="test the divisor first") from None
        except OverflowError:
            raise _too_large() from None
    if symbol == "+" and isinstance(a, str | tuple) and type(a) is type(b):
        return operator.add(a, b)
    if symbol == "*" and isinstance(a, str | tuple) and type(b) is int:
        require_size(len(a) * b)
        return a * b
    way_out = "convert with str() or int()" if isinstance(a, str) != isinstance(b, str) else None
    raise RecipeError(f"cannot apply {symbol} to {described(a)} and {described(b)}", way_out=way_out)


def key(value: Value) -> Value:
    """The value, if it can be chosen or looked up."""
    try:
        hash(value)
    except TypeError:
        raise RecipeError("a dict cannot be a key, or the value of a choice", way_out="use a name for it") from None
    return value


def item(whole: Value, index: Value) -> Value:
    if isinstance(whole, dict):
        if key(index) not in whole:
            raise RecipeError(
                f"the dict has no key {literal(index):.60}", None, suggestion(literal(index), map(literal, whole))
            )
    elif not isinstance(whole, tuple | str):
        raise RecipeError(f"{described(whole)} has no items")
    elif type(index) is not int or not -len(whole) <= index < len(whole):
        way_out = f"they count from 0 to {len(whole) - 1}" if whole else "it is empty"
        raise RecipeError(f"{described(whole)} has no item {literal(index):.60}", way_out=way_out)
    return whole[index]


def with_item(whole: Value, index: Value, value: Value) -> Value:
    if isinstance(whole, dict):
        return {**whole, key(index): value}
    item(whole, index)
    if isinstance(whole, str):
        raise RecipeError("a string cannot be changed", way_out="build a new one with +")
    return (*whole[:index], value, *whole[index:][1:])

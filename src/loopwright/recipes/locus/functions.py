"""The functions that every Locus program has, apart from the search constructs."""

from __future__ import annotations

import os
from collections.abc import Sequence

from loopwright.recipes.locus.signatures import Callee
from loopwright.recipes.locus.values import Value, bounded, described, key, number, require_size, shown
from loopwright.recipes.recipe import RecipeError


def _seq(start: int, stop: int, step: int = 1) -> tuple[int, ...]:
    if step == 0:
        raise RecipeError("seq's step cannot be 0")
    require_size((stop - start) // step)
    return tuple(range(start, stop, step))


def _len(value: str | Sequence[Value] | dict[Value, Value]) -> int:
    return len(value)


def _int(value: str | float) -> float:
    return bounded(int(number(value) if isinstance(value, str) else value))


def _dict(pairs: Sequence[Sequence[Value]] = (), **named: Value) -> dict[Value, Value]:
    if odd := [pair for pair in pairs if len(pair) != 2]:
        raise RecipeError(f"{described(odd[0])} is not a key and a value")
    return {key(name): value for name, value in pairs} | named


def _min(first: float, second: float, *others: float) -> float:
    return min(first, second, *others)


def _max(first: float, second: float, *others: float) -> float:
    return max(first, second, *others)


def getenv(seen: dict[str, Value], name: str, default: Value = None) -> Value:
    """With a number as the default, the variable is read as a number."""
    text = os.environ.get(name)
    seen[name] = default if text is None else number(text) if type(default) in (int, float) else text
    return seen[name]


FUNCTIONS = {
    "seq": Callee(_seq),
    "len": Callee(_len),
    "str": Callee(shown),
    "int": Callee(_int),
    "dict": Callee(_dict),
    "min": Callee(_min),
    "max": Callee(_max),
    "getenv": Callee(getenv, hidden=1),
}

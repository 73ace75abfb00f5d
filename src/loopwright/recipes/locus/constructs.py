"""The search constructs. Each offers the chooser a bounded number of values, however wide its range."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import permutations
from typing import Protocol

from loopwright.recipes.blame import suggestion
from loopwright.recipes.locus.signatures import Callee
from loopwright.recipes.locus.values import MAX_BITS, Range, Value, described, key, literal
from loopwright.recipes.recipe import RecipeError
from loopwright.search import Invalid
from loopwright.search.trace import is_number

MAX_LISTED = 1024
GRID_STEPS = 128
MAX_PERMUTED_AT_ONCE = 6
_POWERS = tuple(2**exponent for exponent in range(MAX_BITS))


class Ask(Protocol):
    """Makes the choice of one place in the program; `part` tells several choices of that place apart."""

    def __call__(self, values: Iterable[Value], first: Value, part: str = "") -> Value: ...


def _enum(ask: Ask, *values: Value, init: Value = None) -> Value:
    offered = key(values[0] if len(values) == 1 and isinstance(values[0], tuple) else values)
    if not offered:
        raise Invalid("enum has no values")
    if init is not None and init not in offered and not (is_number(init) and any(map(is_number, offered))):
        way_out = suggestion(literal(init), map(literal, offered))
        raise RecipeError(f"init is {described(init)}, which is not among the values", way_out=way_out)
    return ask(offered, init)


def _integer(ask: Ask, bounds: Range, *, init: int | None = None) -> Value:
    low, high = _whole(bounds)
    if high - low < MAX_LISTED:
        return _among(ask, bounds, range(low, high + 1), init)
    even = (low + (high - low) * step // GRID_STEPS for step in range(GRID_STEPS))
    return _among(ask, bounds, (*even, *_POWERS, high, init), init)


def _float(ask: Ask, bounds: Range, *, init: float | None = None) -> Value:
    return _reals(ask, bounds, lambda share: bounds.low * (1 - share) + bounds.high * share, init)


def _poweroftwo(ask: Ask, bounds: Range, *, init: int | None = None) -> Value:
    return _among(ask, bounds, _POWERS, init)


def _loginteger(ask: Ask, bounds: Range, *, init: int | None = None) -> Value:
    ends, at = _whole(bounds), _logarithmic(bounds)
    return _among(ask, bounds, (*(round(at(step / GRID_STEPS)) for step in range(1, GRID_STEPS)), *ends, init), init)


def _logfloat(ask: Ask, bounds: Range, *, init: float | None = None) -> Value:
    return _reals(ask, bounds, _logarithmic(bounds), init)


def _permutation(ask: Ask, items: Sequence[Value], *, init: Sequence[Value] | None = None) -> Value:
    remaining = list(key(items if init is None else init))
    if sorted(map(literal, remaining)) != sorted(map(literal, items)):
        raise RecipeError(f"init is {described(init)}, which is no order of {described(items)}")
    if len(items) <= MAX_PERMUTED_AT_ONCE:
        return ask(permutations(remaining), tuple(remaining))
    order: list[Value] = []
    while len(remaining) > 1:
        order.append(ask(remaining, remaining[0], f".{len(order)}"))
        remaining.remove(order[-1])
    return (*order, *remaining)


def _whole(bounds: Range) -> tuple[int, int]:
    if not (isinstance(bounds.low, int) and isinstance(bounds.high, int)):
        raise RecipeError(f"the ends of {described(bounds)} must be whole numbers", way_out="use float() or int()")
    return bounds.low, bounds.high


def _logarithmic(bounds: Range) -> Callable[[float], float]:
    if bounds.low > bounds.high:
        raise _empty(bounds)
    if bounds.low <= 0:
        raise RecipeError(f"{described(bounds)} has no logarithmic scale", way_out="start it above 0")
    return lambda share: float(bounds.low ** (1 - share) * bounds.high**share)


def _reals(ask: Ask, bounds: Range, at: Callable[[float], float], init: float | None) -> Value:
    inside = (float(f"{at(step / GRID_STEPS):.12g}") for step in range(1, GRID_STEPS))
    exact = (float(value) for value in (bounds.low, bounds.high, init) if value is not None)
    return _among(ask, bounds, (*inside, *exact), init)


def _among(ask: Ask, bounds: Range, values: Iterable[float | None], init: float | None) -> Value:
    offered = sorted({value for value in values if value is not None and bounds.low <= value <= bounds.high})
    if not offered:
        raise _empty(bounds)
    return ask(offered, init)


def _empty(bounds: Range) -> Invalid:
    return Invalid(f"{described(bounds)} has no value to choose")


CONSTRUCTS = {
    construct.__name__.removeprefix("_"): Callee(construct, hidden=1)
    for construct in (_enum, _integer, _float, _poweroftwo, _loginteger, _logfloat, _permutation)
}

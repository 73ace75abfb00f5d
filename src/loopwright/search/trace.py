"""What a space offered and what was chosen."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import asinh, isfinite
from numbers import Real
from typing import Any, Generic, TypeGuard, TypeVar

from loopwright.search.orders import Order, Orders

T = TypeVar("T")
Path = tuple[Hashable, ...]
"""The values of one run of a space, in order. They tell it from every other run."""


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, (int, float, Real)) and not isinstance(value, bool)


def finite(cost: float | None) -> float | None:
    """NaN and infinity count as failures, as None does."""
    return float(cost) if cost is not None and isfinite(cost) else None


def distance(a: object, b: object) -> float:
    """Numbers differ roughly by the logarithm of their ratio, tuples part by part, and anything else by 0 or 1."""
    if is_number(a) and is_number(b):
        return abs(asinh(a) - asinh(b))
    if isinstance(a, tuple) and isinstance(b, tuple):
        return sum(map(distance, a, b)) + abs(len(a) - len(b))
    return float(a != b)


@dataclass(frozen=True, slots=True)
class Offer:
    """The values open to one choice. `first` is the space's own best guess, if it has one, and `why` its reason.

    `values` that are a `range` or `Orders` may be far too many to go through.
    """

    name: str
    values: tuple[Hashable, ...] | range | Orders
    first: Hashable = None
    why: str = field(default="", compare=False)

    @property
    def default(self) -> Hashable:
        return self.values[0] if self.first is None else self.nearest(self.first)

    @property
    def listed(self) -> tuple[Hashable, ...]:
        """The values, or just the first and the last where they may be too many."""
        return self.values if isinstance(self.values, tuple) else (self.values[0], self.values[-1])

    @property
    def numbers(self) -> Sequence[float]:
        """The values that are numbers, least first."""
        if isinstance(self.values, range):
            return self.values if self.values.step > 0 else self.values[::-1]
        return sorted(filter(is_number, self.listed))

    @property
    def categories(self) -> list[Hashable]:
        return [value for value in self.listed if not is_number(value)]

    @property
    def permuted(self) -> Order:
        """The items of which every value is an order, if there are such."""
        one = self.values[0]
        if not isinstance(one, tuple) or len(items := set(one)) < len(one):
            return ()
        are_orders = (isinstance(each, tuple) and len(each) == len(one) and set(each) == items for each in self.listed)
        return one if all(are_orders) else ()

    def nearest(self, wanted: Hashable) -> Hashable:
        """Return the value most like `wanted`, or the default if none is of its sort."""
        if isinstance(self.values, Orders) and isinstance(wanted, tuple):
            return self.values.like(wanted)
        values: Sequence[Hashable] = self.listed
        if isinstance(self.values, range) and is_number(wanted):
            place = bisect_left(self.numbers, wanted)
            values = self.numbers[max(place - 1, 0) : place + 1]
        if wanted in values:
            return values[values.index(wanted)]
        alike = [value for value in values if _comparable(value, wanted)]
        if alike:
            return min(alike, key=lambda value: (distance(value, wanted), value != self.first))
        return self.values[0] if wanted is self.first else self.default


def _comparable(a: object, b: object) -> bool:
    return (is_number(a) and is_number(b)) or (isinstance(a, tuple) and isinstance(b, tuple))


Pick = Callable[[Offer], Hashable]
"""Answers every offer of one run of a space."""


def following(wanted: Mapping[str, Hashable]) -> Pick:
    """Take the value nearest to the wanted one, and the default for a choice that is not named."""
    return lambda offer: offer.nearest(wanted[offer.name]) if offer.name in wanted else offer.default


@dataclass(frozen=True, slots=True)
class Choice:
    offer: Offer
    value: Hashable

    @property
    def name(self) -> str:
        return self.offer.name


@dataclass(frozen=True, slots=True)
class Trace:
    """The choices of one run of a space, in order. Their names differ."""

    choices: tuple[Choice, ...] = ()

    def __iter__(self) -> Iterator[Choice]:
        return iter(self.choices)

    @property
    def path(self) -> Path:
        return tuple(choice.value for choice in self.choices)

    def as_dict(self) -> dict[str, Hashable]:
        return {choice.offer.name: choice.value for choice in self.choices}

    def to_json(self) -> list[dict[str, Any]]:
        """Return plain lists and dictionaries, ready for `json.dumps`."""
        return [
            {
                "name": choice.name,
                "value": _with_lists(choice.value),
                "offered": _with_lists(choice.offer.listed),
                "first": _with_lists(choice.offer.first),
                **_unlisted(choice.offer),
            }
            for choice in self
        ]

    @staticmethod
    def from_json(items: Sequence[Mapping[str, Any]]) -> Trace:
        def choice(item: Mapping[str, Any]) -> Choice:
            values = with_tuples(item["offered"])
            if "step" in item:
                values = range(values[0], values[-1] + item["step"], item["step"])
            elif item.get("permuted"):
                values = Orders(values[0])
            return Choice(Offer(item["name"], values, with_tuples(item["first"])), with_tuples(item["value"]))

        return Trace(tuple(map(choice, items)))


def _unlisted(offer: Offer) -> dict[str, object]:
    """What lies between the two ends that are listed."""
    if isinstance(offer.values, range):
        return {"step": offer.values.step}
    return {"permuted": True} if isinstance(offer.values, Orders) else {}


def _with_lists(value: object) -> object:
    return [_with_lists(part) for part in value] if isinstance(value, tuple) else value


@dataclass(frozen=True, slots=True)
class Trial(Generic[T]):
    value: T
    cost: float | None
    trace: Trace


def with_tuples(value: Any) -> Any:
    """Lists and NumPy's arrays become tuples, and NumPy's numbers Python's."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value

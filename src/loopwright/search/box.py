"""A space seen as a box with a coordinate from 0 to 1 for each choice, for strategies that need geometry."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from loopwright.search.trace import Choice, Offer, Pick, Trace, is_number

Position = tuple[float, ...]
Key = tuple[Hashable, ...]
"""A choice's name, and for a permutation one of its items."""


@dataclass(frozen=True, slots=True)
class Axis:
    """`size` values share the axis equally. Unless they are `ordered`, neighbours are no more alike than others."""

    key: Key
    size: int
    ordered: bool


class Box:
    """A coordinate is a share of whatever is on offer when the choice comes, so it suits dependent choices too.

    A permutation has an axis for each item, and sorts the items by their coordinates.
    """

    def __init__(self, offers: Iterable[Offer]) -> None:
        self._offers = {offer.name: offer for offer in offers if len(offer.values) > 1}
        self.axes = tuple(axis for offer in self._offers.values() for axis in _axes(offer))

    def pick(self, position: Sequence[float]) -> Pick:
        """A choice that the box does not know takes its guess."""
        shares = {axis.key: share for axis, share in zip(self.axes, position, strict=True)}

        def pick(offer: Offer) -> Hashable:
            if (offer.name,) in shares:
                return _value_at(offer, shares[offer.name,])
            if offer.name in self._offers and (items := offer.permuted):
                return offer.nearest(tuple(sorted(items, key=lambda item: shares.get((offer.name, item), 1))))
            return offer.default

        return pick

    def locate(self, trace: Trace) -> Position:
        guesses = (Choice(offer, offer.default) for offer in self._offers.values())
        shares = dict(item for choice in (*guesses, *trace) for item in _shares(choice))
        return tuple(shares[axis.key] for axis in self.axes)


def cell(share: float, size: int) -> int:
    return min(int(share * size), size - 1)


def middle(cell: int, size: int) -> float:
    return (cell + 0.5) / size


def _axes(offer: Offer) -> list[Axis]:
    if items := offer.permuted:
        return [Axis((offer.name, item), len(items), True) for item in items]
    return [Axis((offer.name,), len(offer.values), len(offer.numbers) > 1)]


def _value_at(offer: Offer, share: float) -> Hashable:
    place, numbers = cell(share, len(offer.values)), offer.numbers
    if not numbers:
        value: Hashable = offer.values[place]
        return value
    return numbers[place] if place < len(numbers) else offer.categories[place - len(numbers)]


def _shares(choice: Choice) -> Iterator[tuple[Key, float]]:
    value, offer = choice.value, choice.offer
    if isinstance(value, tuple) and offer.permuted:
        yield from (((offer.name, item), middle(place, len(value))) for place, item in enumerate(value))
    elif is_number(value):
        yield (offer.name,), middle(bisect_left(offer.numbers, value), len(offer.values))
    else:
        yield (offer.name,), middle(len(offer.numbers) + offer.categories.index(value), len(offer.values))

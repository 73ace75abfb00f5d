"""A space is a function that asks a `Chooser` for its choices and returns the value they lead to."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from random import Random
from typing import TypeVar, cast

from loopwright.search.orders import Orders
from loopwright.search.trace import Choice, Offer, Pick, Trace, following
from loopwright.search.tree import Tree

T = TypeVar("T")
V = TypeVar("V", bound=Hashable)

LONGEST_LISTED_RANGE = 1024


class Invalid(Exception):
    """Raised by a space to reject the choices made so far."""


class Unmet(Invalid):
    """The choices break a constraint of the user's, so they were never meant to be a point."""


def _numbered(name: str, uses: Counter[str]) -> str:
    uses[name] += 1
    return name if uses[name] == 1 else f"{name}#{uses[name]}"


def _kept(values: Iterable[Hashable]) -> tuple[Hashable, ...] | range | Orders:
    if isinstance(values, range) and values[sys.maxsize :]:
        raise ValueError(f"{values} has more than {sys.maxsize} values")
    if isinstance(values, Orders) or (isinstance(values, range) and len(values) > LONGEST_LISTED_RANGE):
        return values
    return tuple(dict.fromkeys(values))


@dataclass(frozen=True, slots=True)
class _Fixed:
    """Answers given in advance. Repeated names are numbered from where they were given."""

    values: Mapping[str, Hashable]
    uses: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True, slots=True)
class Chooser:
    """Makes the choices of one run of a space, and records them."""

    _pick: Pick
    _made: dict[str, Choice] = field(default_factory=dict)
    _prefix: str = ""
    _uses: Counter[str] = field(default_factory=Counter)
    _fixed: tuple[_Fixed, ...] = ()

    def one_of(self, name: str, values: Iterable[V], first: V | None = None, why: str = "") -> V:
        """Choose among `values`: numbers are ordered, anything else is a category.

        The search starts at the value nearest to `first`, or else at the first value. With no values the point is
        invalid. A name that was used before in this run is a new choice, recorded as `name#2`, `name#3` and so on.
        `why` tells the user the reason for `first`.
        """
        name = self._prefix + name
        offer = Offer(_numbered(name, self._uses), _kept(values), first, why)
        if not offer.values:
            raise Invalid(f"no value is on offer for {offer.name}")
        given = [fixed.values[key] for fixed in self._fixed if (key := _numbered(name, fixed.uses)) in fixed.values]
        if given:
            return cast(V, offer.nearest(given[-1]))
        self._made[offer.name] = Choice(offer, self._pick(offer))
        return cast(V, self._made[offer.name].value)

    def flag(self, name: str, first: bool = True, why: str = "") -> bool:
        return self.one_of(name, (False, True), first, why)

    def permutation(
        self, name: str, items: Iterable[V], first: Iterable[V] | None = None, why: str = ""
    ) -> tuple[V, ...]:
        """Choose an order of up to 20 `items`. The search starts at `first`, or else at the order given."""
        guess = None if first is None else tuple(first)
        return cast(tuple[V, ...], self.one_of(name, Orders(tuple(items)), guess, why))

    def within(self, prefix: str) -> Chooser:
        """Return a chooser that records `name` as `prefix.name`, in the same trace."""
        return replace(self, _prefix=f"{self._prefix}{prefix}.")

    def fixing(self, values: Mapping[str, Hashable]) -> Chooser:
        """Return a chooser that answers these names with the nearest value on offer, and does not record them."""
        fixed = _Fixed({self._prefix + name: value for name, value in values.items()})
        return replace(self, _fixed=(*self._fixed, fixed))

    @property
    def trace(self) -> Trace:
        return Trace(tuple(self._made.values()))


def guessing() -> Chooser:
    """A chooser that takes every first guess, and whose choices no search sees."""
    return Chooser(following({}))


Space = Callable[[Chooser], T]


def replay(space: Space[T], wanted: Trace | Mapping[str, Hashable]) -> tuple[T, Trace]:
    """Run `space` with the wanted values, or the nearest on offer. A choice that is not named takes its `first`."""
    choose = Chooser(following(wanted.as_dict() if isinstance(wanted, Trace) else wanted))
    return space(choose), choose.trace


def first_guess(space: Space[T]) -> tuple[T, Trace]:
    return replay(space, {})


def sample(space: Space[T], random: Random, attempts: int = 1000) -> tuple[T, Trace]:
    """Return a random valid point. Raises the last `Invalid` once the attempts or the points have run out."""
    rejected, misses = Tree(), 0
    while True:
        choose = Chooser(rejected.anywhere(random, misses))
        try:
            return space(choose), choose.trace
        except Invalid:
            rejected.add(choose.trace)
            misses += 1
            if misses >= attempts or rejected.exhausted:
                raise

"""The part of a space that has been seen, as a tree of choices."""

from __future__ import annotations

from bisect import bisect_right, insort
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from random import Random

from loopwright.search.trace import Offer, Path, Pick, Trace

_MISSES_BEFORE_RETREAT = 12


@dataclass(slots=True)
class Tree:
    """Each run of the space, valid or not, is a path from the root. `exhausted`: every path below here was run."""

    offer: Offer | None = None
    branches: dict[Hashable, Tree] = field(default_factory=dict)
    exhausted: bool = False
    _closed: list[int] = field(default_factory=list)
    """Where in the offer the exhausted branches are, in order."""

    def add(self, trace: Trace) -> bool:
        """Record a run, and return whether it is new."""
        node = self
        above: list[tuple[Tree, Sequence[Hashable], Hashable]] = []
        for choice in trace:
            node.offer = node.offer or choice.offer
            above.append((node, node.offer.values, choice.value))
            node = node.branches.setdefault(choice.value, Tree())
        if node.exhausted:
            return False
        node.exhausted = True
        for node, values, value in reversed(above):
            with suppress(ValueError):  # a space that changes its offers
                insort(node._closed, values.index(value))
            if len(node._closed) < len(values):
                break
            node.exhausted = True
        return True

    def path_of(self, pick: Pick) -> Path | None:
        """Return the run that `pick` would repeat, if any, without running the space."""
        node, path = self, []
        while node.offer and node.branches:
            path.append(pick(node.offer))
            if path[-1] not in node.branches:
                return None
            node = node.branches[path[-1]]
        return tuple(path) if node.exhausted else None

    def has_seen(self, pick: Pick) -> bool:
        return self.path_of(pick) is not None

    def somewhere_new(self, select: Callable[[int], int], preferred: Pick | None = None) -> Pick:
        """Return a pick for one run that repeats none.

        It takes the `preferred` value if something is left below that. Otherwise `select` is told how many values have
        something left, and returns the number of one.
        """
        node = self

        def pick(offer: Offer) -> Hashable:
            nonlocal node
            value = preferred(offer) if preferred else None
            if not preferred or (value in node.branches and node.branches[value].exhausted):
                value = node._open_value(offer, select)
            node = node.branches.get(value) or Tree()
            return value

        return pick

    def anywhere(self, random: Random, misses: int) -> Pick:
        """A random new pick. After many `misses`, every other one keeps a share of the defaults.

        Where few points are valid, that is mostly because each change from the defaults can spoil one.
        """
        if misses < _MISSES_BEFORE_RETREAT or misses % 2:
            return self.somewhere_new(random.randrange)
        kept = random.uniform(0.5, 1)
        return self.somewhere_new(
            random.randrange, lambda offer: offer.default if random.random() < kept else random.choice(offer.values)
        )

    def _open_value(self, offer: Offer, select: Callable[[int], int]) -> Hashable:
        closed = self._closed if len(self._closed) < len(offer.values) else []
        number = select(len(offer.values) - len(closed))
        skipped = bisect_right(range(len(closed)), number, key=lambda count: closed[count] - count)
        value: Hashable = offer.values[number + skipped]
        return value

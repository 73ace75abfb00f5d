"""Letting a library that knows only fixed parameters search a space of ours."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from random import Random
from typing import Protocol

from loopwright.search.blind import anywhere
from loopwright.search.box import Axis, Box, cell, middle
from loopwright.search.edits import near_the_best
from loopwright.search.ledger import Ledger
from loopwright.search.trace import Path, Pick

Cells = tuple[int, ...]
"""A point as a library sees it: for each axis the number of a value."""

# Libraries repeat themselves and know no constraints, and a suggestion takes them far longer than an edit takes us.
SUGGESTIONS_PER_POINT = 5


class Optimiser(Protocol):
    def ask(self) -> Cells | None:
        """None if it has nothing to suggest just now."""

    def tell(self, cells: Cells, cost: float) -> None:
        """The point need not have been suggested. A failure costs infinity."""

    def close(self) -> None: ...


def driven(make: Callable[[Sequence[Axis], int], Optimiser], ledger: Ledger, random: Random) -> Iterator[Pick]:
    """When a new choice or a wider offer comes to light, a new optimiser is told all that is known."""
    if ledger.latest is None:
        yield from anywhere(ledger, random)
    while True:
        box = Box(ledger.offers.values())
        with closing(make(box.axes, random.getrandbits(31))) as optimiser:
            exchange = _Exchange(optimiser, box, ledger)
            while Box(ledger.offers.values()).axes == box.axes:
                for pick in exchange.suggestions():
                    yield pick
                    if ledger.misses_in_a_row == 0:
                        break
                else:
                    yield from near_the_best(ledger, random)


class _Exchange:
    """Passes suggestions one way and costs the other."""

    def __init__(self, optimiser: Optimiser, box: Box, ledger: Ledger) -> None:
        self._optimiser, self._box, self._ledger = optimiser, box, ledger
        self._sizes = [axis.size for axis in box.axes]
        self._unanswered: list[tuple[Cells, Pick]] = []
        self._suggested: set[Path | None] = set()
        self._read = 0

    def suggestions(self) -> Iterator[Pick]:
        """Yield those of the next few that are new. The others are answered from the ledger."""
        for _ in range(SUGGESTIONS_PER_POINT):
            self._report()
            if (cells := self._optimiser.ask()) is not None:
                pick = self._box.pick(list(map(middle, cells, self._sizes)))
                self._unanswered.append((cells, pick))
                if not self._ledger.tree.has_seen(pick):
                    yield pick

    def _report(self) -> None:
        asked, self._unanswered = self._unanswered, []
        for cells, pick in asked:
            self._suggested.add(path := self._ledger.tree.path_of(pick))
            if outcome := self._ledger.outcome(path):
                self._optimiser.tell(cells, outcome.estimate)
            else:
                self._unanswered.append((cells, pick))
        for outcome in self._ledger.observations[self._read :]:
            if outcome.trace.path not in self._suggested:
                self._optimiser.tell(tuple(map(cell, self._box.locate(outcome.trace), self._sizes)), outcome.estimate)
        self._read = len(self._ledger.observations)

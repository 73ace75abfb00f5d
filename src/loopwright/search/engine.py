"""The ask-and-tell interface that every strategy sits behind."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from math import inf
from random import Random
from time import monotonic
from typing import Generic, TypeVar

from loopwright.search.ledger import Ledger, Observation
from loopwright.search.precedent import TRUSTED, Precedent
from loopwright.search.space import Chooser, Invalid, Space
from loopwright.search.strategies import strategy_named
from loopwright.search.trace import Pick, Trace, finite, following, with_tuples

T = TypeVar("T")
_PRECEDENTS_TRIED = 2


@dataclass(frozen=True, slots=True)
class Point(Generic[T]):
    value: T
    trace: Trace


class Search(Generic[T]):
    """Hands out the valid points of a space, none twice.

    It begins at `start`, or as near as the offers allow. A choice that `start` does not name takes its guess.
    The best points of the likeliest `precedents` follow it, or with no `start` come first.
    """

    def __init__(
        self,
        space: Space[T],
        strategy: str | None = None,
        seed: int | None = None,
        start: Trace | Mapping[str, Hashable] | None = None,
        precedents: Iterable[Precedent] = (),
    ) -> None:
        self._space = space
        alike = sorted((each for each in precedents if each.best is not None), key=lambda each: -each.weight)
        self._ledger = Ledger(precedents=alike)
        wanted = start.as_dict() if isinstance(start, Trace) else start or {}
        own = following({name: with_tuples(value) for name, value in wanted.items()})
        predicted = [following(each.best or {}) for each in alike[:_PRECEDENTS_TRIED] if each.weight >= TRUSTED]
        openings = [*predicted, own] if start is None else [own, *predicted]
        self._picks: Iterator[Pick] = chain(openings, strategy_named(strategy)(self._ledger, Random(seed)))
        self._last_run_seconds = 0.0
        self._given_up = False

    def ask(self, count: int = 1, deadline: float | None = None) -> list[Point[T]]:
        """Return `count` new points, or fewer if the space or the time runs out.

        `deadline` is a value of `time.monotonic()`. No run of the space starts that would end after it, to judge by
        the run before.
        """
        points: list[Point[T]] = []
        while len(points) < count and not self.ended:
            if monotonic() + self._last_run_seconds >= (inf if deadline is None else deadline):
                break
            if point := self.try_next():
                points.append(point)
        return points

    @property
    def ended(self) -> bool:
        """Every point was run, or the strategy gave up."""
        return self._given_up or self._ledger.tree.exhausted

    def close(self) -> None:
        """End the search now, so that its strategy frees what it holds. Dropping the search does the same."""
        self._picks, self._given_up = iter(()), True

    def try_next(self) -> Point[T] | None:
        """Run the space once, and return the point if it is valid and new."""
        pick = None if self.ended else next(self._picks, None)
        self._given_up = pick is None
        return None if pick is None else self._run(pick)

    def tell(self, point: Point[T], cost: float | None, at_least: bool = False) -> None:
        """Report a point's cost, or None if it failed. `at_least`: the trial was cut short at this cost."""
        if point.trace not in self._ledger.pending:
            raise ValueError("this point did not come from ask(), or its cost was told before")
        self._observe(point.trace, cost, at_least)

    def recall(self, trace: Trace, cost: float | None, at_least: bool = False) -> None:
        """Report a point of this very space that an earlier search has measured. It is not handed out."""
        if self._ledger.record_run(trace, valid=True):
            self._observe(trace, cost, at_least)

    def _observe(self, trace: Trace, cost: float | None, at_least: bool) -> None:
        self._ledger.record_result(Observation(trace, finite(cost), at_least))

    def _run(self, pick: Pick) -> Point[T] | None:
        choose = Chooser(pick)
        started = monotonic()
        try:
            point = Point(self._space(choose), choose.trace)
        except Invalid:
            point = None
        self._last_run_seconds = monotonic() - started
        return point if self._ledger.record_run(choose.trace, valid=point is not None) else None

"""Trials from another setting, such as another size or machine. They are never taken for results of this search."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from typing import Any

from loopwright.search.trace import Trace, Trial, finite, with_tuples

Choices = Mapping[str, Hashable]
Earlier = Trial[Any] | tuple[Trace | Choices, float | None]
TRUSTED = 0.5
"""A precedent of less weight only informs the model, and gets no trials of its own."""


@dataclass(frozen=True, slots=True)
class Precedent:
    """One earlier search, the best trial first. A failure costs infinity. `weight`, up to 1, is how alike it was."""

    trials: Sequence[tuple[Choices, float]]
    weight: float = 1.0

    @staticmethod
    def of(trials: Iterable[Earlier], weight: float = 1.0) -> "Precedent":
        """Their costs need only be comparable with each other."""
        pairs = ((each.trace, each.cost) if isinstance(each, Trial) else each for each in trials)
        costs = ((given, finite(cost)) for given, cost in pairs)
        known = ((_choices(given), inf if cost is None else cost) for given, cost in costs)
        return Precedent(sorted(known, key=lambda trial: trial[1]), weight)

    @property
    def best(self) -> Choices | None:
        return self.trials[0][0] if self.trials and self.trials[0][1] < inf else None


def _choices(given: Trace | Choices) -> Choices:
    """A value that no choice could have offered says nothing."""
    if isinstance(given, Trace):
        return given.as_dict()
    found = {}
    for name, each in given.items():
        with suppress(TypeError):
            hash(value := with_tuples(each))
            found[name] = value
    return found

"""What a search has learnt so far. The engine writes it and strategies read it."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from loopwright.search.trace import Trace
from loopwright.search.tree import Tree


@dataclass(frozen=True, slots=True)
class Observation:
    """`cost` is None for a failure. `at_least`: the trial was cut short, so the true cost is higher."""

    trace: Trace
    cost: float | None
    at_least: bool = False


@dataclass(slots=True)
class Ledger:
    """`pending` holds the points that were handed out and have no result yet."""

    tree: Tree = field(default_factory=Tree)
    observations: list[Observation] = field(default_factory=list)
    pending: list[Trace] = field(default_factory=list)
    misses_in_a_row: int = 0
    _cleared: set[tuple[str, Hashable]] = field(default_factory=set)
    _suspected: Counter[tuple[str, Hashable]] = field(default_factory=Counter)

    def record_run(self, trace: Trace, valid: bool) -> bool:
        """Record a run of the space, and return whether it gave a point to hand out."""
        usable = self.tree.add(trace) and valid
        self.misses_in_a_row = 0 if usable else self.misses_in_a_row + 1
        (self._cleared if valid else self._suspected).update(trace.as_dict().items())
        if usable:
            self.pending.append(trace)
        return usable

    def suspicion(self, values: Mapping[str, Hashable]) -> int:
        """Count the rejected runs that shared one of `values`, leaving out values that some valid point has."""
        return sum(self._suspected[item] for item in values.items() - self._cleared)

    def handed_out(self) -> list[Trace]:
        return [each.trace for each in self.observations] + self.pending

    def leaders(self, count: int) -> list[Trace]:
        measured = [each for each in self.observations if each.cost is not None]
        measured.sort(key=lambda each: (each.at_least, each.cost))
        return [each.trace for each in measured[:count]]

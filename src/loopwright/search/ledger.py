"""What a search has learnt so far. The engine writes it and strategies read it."""

from bisect import insort
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf

from loopwright.search.precedent import Precedent
from loopwright.search.trace import Offer, Path, Trace
from loopwright.search.tree import Tree


@dataclass(frozen=True, slots=True)
class Observation:
    """`cost` is None for a failure. `at_least`: the trial was cut short, so the true cost is higher."""

    trace: Trace
    cost: float | None
    at_least: bool = False

    @property
    def estimate(self) -> float:
        """The trial as one number: infinity for a failure, and twice a cost that was cut short."""
        if self.cost is None:
            return inf
        return self.cost + (abs(self.cost) or 1) if self.at_least else self.cost


REJECTED = Observation(Trace(), None)


@dataclass(slots=True)
class Ledger:
    """`pending` holds the points that were handed out and have no result yet, and `latest` is the last valid one.

    `offers` has the widest offer that each choice has made in a valid point.
    Of the `precedents`, the likeliest is first.
    """

    tree: Tree = field(default_factory=Tree)
    observations: list[Observation] = field(default_factory=list)
    pending: list[Trace] = field(default_factory=list)
    offers: dict[str, Offer] = field(default_factory=dict)
    precedents: Sequence[Precedent] = ()
    latest: Trace | None = None
    misses_in_a_row: int = 0
    _outcomes: dict[Path | None, Observation | None] = field(default_factory=dict)
    _ranking: list[Observation] = field(default_factory=list)
    _cleared: set[tuple[str, Hashable]] = field(default_factory=set)
    _suspected: Counter[tuple[str, Hashable]] = field(default_factory=Counter)

    def record_run(self, trace: Trace, valid: bool) -> bool:
        """Record a run of the space, and return whether it gave a point to hand out."""
        usable = self.tree.add(trace) and valid
        self.misses_in_a_row = 0 if usable else self.misses_in_a_row + 1
        (self._cleared if valid else self._suspected).update(trace.as_dict().items())
        if usable:
            self.pending.append(trace)
            self.latest = trace
            self._outcomes[trace.path] = None
            for choice in trace:
                if len(choice.offer.values) > len(self.offers.setdefault(choice.name, choice.offer).values):
                    self.offers[choice.name] = choice.offer
        return usable

    def record_result(self, observation: Observation) -> None:
        self.pending.remove(observation.trace)
        self.observations.append(observation)
        self._outcomes[observation.trace.path] = observation
        if observation.cost is not None:
            insort(self._ranking, observation, key=lambda each: (each.at_least, each.cost or 0))

    def outcome(self, path: Path | None) -> Observation | None:
        """What came of a run: None while it is pending, and the failure `REJECTED` if the space found it invalid."""
        return self._outcomes.get(path, REJECTED)

    def suspicion(self, values: Mapping[str, Hashable]) -> int:
        """Count the rejected runs that shared one of `values`, leaving out values that some valid point has."""
        return sum(self._suspected[item] for item in values.items() if item not in self._cleared)

    def handed_out(self) -> list[Trace]:
        return [each.trace for each in self.observations] + self.pending

    def leaders(self, count: int) -> list[Trace]:
        return [each.trace for each in self._ranking[:count]]

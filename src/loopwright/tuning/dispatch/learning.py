"""From a mix of cases to a tree: search for each part of it, time the leaders on all, and grow the tree."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from loopwright.learn.growing import Grown, Sample, grow
from loopwright.measure.build import Binary
from loopwright.measure.outcome import Failed, TrialFailed
from loopwright.measure.probe import Counts
from loopwright.search import Precedent
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.dispatch.code import Leaf
from loopwright.tuning.dispatch.focus import Focus, groups
from loopwright.tuning.dispatch.mix import Mix
from loopwright.tuning.dispatch.stopwatch import Lineup, Stopwatch, call_seconds
from loopwright.tuning.results import Step
from loopwright.tuning.searching import Searched, Searcher

_SEARCH_SHARE = 0.65
_FINALISTS = 2
_FEWEST_PASSES, _MOST_PASSES = 2, 5


@dataclass(slots=True)
class Learner:
    """`leaders` are those of the search for one variant, the best first. Its methods raise `TrialFailed`."""

    searcher: Searcher
    searched: Searched
    leaders: Sequence[Candidate]
    watch: Stopwatch
    _original: Sequence[Counts] = ()
    _binaries: list[Binary | Failed] = field(default_factory=list)
    trials: int = 0

    @property
    def mix(self) -> Mix:
        return self.watch.mix

    def learn(self, allowance: Allowance) -> tuple[Grown, list[Leaf]]:
        started, fork = time.monotonic(), self.mix.fork
        original = fork.original
        single = [Leaf(each.rewrite.pieces[fork.number], each.trace) for each in self.leaders]
        try:
            (first,) = self._built([self._lineup(original, ())])
            if isinstance(counts := self.watch.run(first), Failed):
                raise TrialFailed(counts)
            self._original, usual = counts, (single or [original])[0]
            focuses = self._searched(usual, allowance, started + _SEARCH_SHARE * allowance.seconds)
            general = [*single, *(leaf for each in focuses if not each.given for leaf in each.leaders(1))]
            costs = self._table(original, first, general, focuses, usual, started + allowance.seconds)
        finally:
            self._discard()
        by_calls = sorted(range(len(counts)), key=lambda at: -counts[at].calls)
        samples = [
            Sample(self.mix.cases[at].features, [own[at] for own in costs.values()], self.mix.share(at))
            for at in by_calls
        ]
        return grow(samples, self.mix.identifying), list(costs)

    def _searched(self, usual: Leaf, allowance: Allowance, deadline: float) -> list[Focus]:
        earlier = Precedent.of((each.trace, each.cost) for each in self.searched.ranking)
        focuses = [
            Focus(self.mix, cases, given, self._original, self.searcher, self.searched.journal.search, earlier)
            for cases, given in groups(self.mix, self._original)
        ]
        for turn in count():
            if turn and (turn >= allowance.trials or time.monotonic() > deadline):
                break
            asked = [(each, leaf) for each in focuses if (leaf := each.ask(deadline if turn else math.inf))]
            if not asked:
                break
            self.searcher.progress(Step(f"tuning for {len(asked)} groups of sizes at once, round {turn + 1}"))
            (binary,) = self.watch.build([self._lineup(usual, asked)])
            costs, self.trials = self._costs(binary), self.trials + len(asked)
            if isinstance(binary, Binary):
                binary.discard()
            for each, _ in asked:
                each.tell(costs)
        return focuses

    def _table(
        self,
        original: Leaf,
        first: Binary | Failed,
        general: Sequence[Leaf],
        focuses: Sequence[Focus],
        usual: Leaf,
        deadline: float,
    ) -> dict[Leaf, list[float]]:
        """What each version costs in each case, by the best of a few runs in turn."""
        self.searcher.progress(Step("timing the leaders at every size"))
        distinct = {leaf.piece.variant: leaf for leaf in general if leaf.piece.variant}.values()
        lineups = [self._lineup(leaf, ()) for leaf in distinct]
        for place in range(_FINALISTS):
            special = [(each, leaf) for each in focuses if each.given for leaf in each.leaders(place + 1)[place:]]
            lineups += [self._lineup(usual, special)] if special else []
        entrants = [(self._lineup(original, ()), first), *zip(lineups, self._built(lineups), strict=True)]
        table = {original: self._scaled(self._original)}
        for turn in range(_MOST_PASSES):
            if turn >= _FEWEST_PASSES and time.monotonic() > deadline:
                break
            # The original is slow, and has had one run.
            for lineup, binary in entrants if turn == 1 else entrants[1:]:
                if not isinstance(costs := self._costs(binary), Failed):
                    for at, cost in enumerate(costs):
                        own = table.setdefault(lineup[at], [math.inf] * len(costs))
                        own[at] = min(own[at], cost)
        return table

    def _lineup(self, usual: Leaf, own: Sequence[tuple[Focus, Leaf]]) -> Lineup:
        """Calls that no search is for share a general version, so that the build has one fewer."""
        usual = next((leaf for focus, leaf in reversed(own) if not focus.given), usual)
        chosen = {at: leaf for focus, leaf in own for at in focus.cases}
        return [chosen.get(at, usual) for at in range(len(self.mix.cases) + 1)]

    def _costs(self, binary: Binary | Failed) -> list[float] | Failed:
        return counts if isinstance(counts := self.watch.run(binary), Failed) else self._scaled(counts)

    def _scaled(self, counts: Sequence[Counts]) -> list[float]:
        """A case that is missing from either run counts as unchanged."""
        times = ((call_seconds(new), call_seconds(old)) for new, old in zip(counts, self._original, strict=True))
        return [
            case.seconds * (new / old if new and old else 1)
            for case, (new, old) in zip(self.mix.cases, times, strict=True)
        ]

    def _built(self, lineups: Sequence[Lineup]) -> list[Binary | Failed]:
        self._binaries += (built := self.watch.build(lineups))
        return built

    def _discard(self) -> None:
        for binary in self._binaries:
            if isinstance(binary, Binary):
                binary.discard()

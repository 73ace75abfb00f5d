"""Searching for the best version for some of the cases. Several such searches share each build and run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from loopwright.learn.growing import COMMON
from loopwright.learn.likeness import precedents
from loopwright.measure.outcome import Failed
from loopwright.measure.probe import Counts
from loopwright.search import Point, Precedent, Search
from loopwright.store.records import SearchRecord, TrialRecord, new_id
from loopwright.tuning.dispatch.code import Features, Leaf
from loopwright.tuning.dispatch.mix import Mix
from loopwright.tuning.dispatch.stopwatch import call_seconds
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.searching import Searcher

_MOST_SPECIALISED = 4
_FEWEST_CALLS = 8
_UNLIKE = 4.0
_MOST_REPEATS = 20


class Focus:
    """`given` are the values that its versions are specialised for. `tried` has each version's cost."""

    def __init__(
        self,
        mix: Mix,
        cases: Sequence[int],
        given: Features,
        original: Sequence[Counts],
        searcher: Searcher,
        whole: SearchRecord,
        earlier: Precedent,
    ) -> None:
        self.cases, self.given, self.tried = cases, given, dict[Leaf, float]()
        self._number, self._log = mix.fork.number, searcher.log
        self._record = _described(whole, mix, cases, given, original)
        self._trials: list[TrialRecord] = []
        none: list[Precedent] = []
        known = self._log.read(lambda history: precedents(history, self._record), none) if given else [earlier]
        start = {} if given else earlier.best
        self._search = Search(mix.fork.space(given).space, searcher.strategy, searcher.seed, start or {}, known)
        self._asked: tuple[Point[Rewrite], Leaf] | None = None

    def leaders(self, count: int) -> list[Leaf]:
        timed = (leaf for leaf, cost in self.tried.items() if cost < math.inf)
        return sorted(timed, key=self.tried.__getitem__)[:count]

    def ask(self, deadline: float) -> Leaf | None:
        """A version with new code, if there is one."""
        self._asked = None
        for _ in range(_MOST_REPEATS):
            if not (points := self._search.ask(1, deadline)):
                break
            (point,), costs = points, {leaf.piece.variant: cost for leaf, cost in self.tried.items()}
            piece = point.value.pieces[self._number]
            if point.value.is_plain and piece.variant not in costs:
                self._asked = point, Leaf(piece, point.trace, self.given)
                return self._asked[1]
            self._search.tell(point, costs.get(piece.variant))
        return None

    def tell(self, costs: Sequence[float] | Failed) -> None:
        """`costs` are those of all cases."""
        if not self._asked:
            return
        point, leaf = self._asked
        trial = TrialRecord(search=self._record, number=len(self._trials) + 1, trace=point.trace, recipe=leaf.title)
        if isinstance(costs, Failed):
            cost, trial = math.inf, replace(trial, outcome=costs.cause.value, cause=costs.detail)
        else:
            cost = sum(costs[case] for case in self.cases)
            trial = replace(trial, cost=cost, relative=cost / self._record.original_cost)
        self.tried[leaf] = cost
        self._search.tell(point, cost)
        self._trials.append(trial)
        self._log.write(self._record, [trial], self._trials)


def groups(mix: Mix, original: Sequence[Counts]) -> Iterator[tuple[list[int], Mapping[str, int]]]:
    """Each common case with its values, and then the rest: in two parts if some calls are far shorter than others."""
    common = [at for at, counts in enumerate(original) if mix.share(at) >= COMMON and counts.calls >= _FEWEST_CALLS]
    special = [at for at in common if mix.parameters(at)][:_MOST_SPECIALISED]
    yield from (([at], mix.parameters(at)) for at in special)
    times = {at: time for at, counts in enumerate(original) if at not in special and (time := call_seconds(counts))}
    rest = sorted(times, key=times.__getitem__)
    gaps = {
        cut: times[longer] / times[shorter]
        for cut, (shorter, longer) in enumerate(pairwise(rest), start=1)
        if min(sum(map(mix.share, rest[:cut])), sum(map(mix.share, rest[cut:]))) >= COMMON
    }
    is_wide = gaps and times[rest[max(gaps)]] > _UNLIKE**2 * times[rest[min(gaps) - 1]]
    cut = max(gaps, key=gaps.__getitem__) if is_wide or max(gaps.values(), default=0) > _UNLIKE else 0
    yield from ((part, {}) for part in (rest[:cut], rest[cut:]) if sum(map(mix.share, part)) >= COMMON)


def _described(
    whole: SearchRecord, mix: Mix, cases: Sequence[int], given: Features, original: Sequence[Counts]
) -> SearchRecord:
    return replace(
        whole,
        id=new_id(),
        sizes={name: sorted({mix.cases[at].features[name] for at in cases}) for name in mix.identifying},
        options={**whole.options, "part_of": whole.id, "given": dict(given)},
        original_cost=max(sum(mix.cases[at].seconds for at in cases), 1e-9),
        counters={"calls": sum(mix.cases[at].seconds / (call_seconds(original[at]) or math.inf) for at in cases)},
        timings=(),
    )

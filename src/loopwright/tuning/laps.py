"""Timing the leaders and the original in turn, since their trials met different noise."""

import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from loopwright.measure.confirm import SMALLEST_GAIN, repeats_for
from loopwright.measure.metric import ratio, worsened
from loopwright.measure.outcome import Abandoned, Timed
from loopwright.measure.process import GiveUp
from loopwright.measure.referee import Referee
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.journal import Journal, Stage

_CLOSE = 1.08
_WITHIN_NOISE = 1.6
_STEADY = 1.03
_STEADY_LAPS = 3
_RACE_ROUNDS = 9
_FEWEST_ROUNDS = 2
_DECISIVE_ROUNDS = 3
_RETIME_SECONDS = 2.0
_QUICK_SECONDS = 0.1
"""One wait for the scheduler can make a run of less than this seem any number of times slower."""
_TURNS_SECONDS = 0.4
_FEWEST_QUICK_PAIRS = 3
_LAPS_REMEMBERED = 40
_FRESH_SECONDS = 1.0
_DRIFT_SHARE = 0.02


class Laps:
    """None stands for the original, and `original_cost` is the least that it has shown.

    `pace` is how many times slower than at its best the machine ran in the latest lap.
    """

    def __init__(self, referee: Referee, journal: Journal, give_up: GiveUp) -> None:
        self._referee = referee
        self._journal = journal
        self._give_up = give_up
        self._slowdowns = deque[float](maxlen=_LAPS_REMEMBERED)
        self._last_lap = self._last_original = time.monotonic()
        self.original_cost = journal.original_cost
        self.pace = 1.0

    def follow_drift(self) -> None:
        """Time the original again, as often as that takes a small share of the search."""
        if time.monotonic() - self._last_original > max(_FRESH_SECONDS, self._referee.original_seconds / _DRIFT_SHARE):
            self._lap(None, Stage.RETIMING)

    def retimed(self, candidate: Candidate, outcome: Timed, leader: Candidate | None) -> Timed:
        """A shared machine has slow spells, so a possible leader is timed in turn with the present one.

        How much slower than ever the leader runs just now is taken off the newcomer's time. While the machine is
        steady, only a close newcomer needs that.
        """
        candidate.fastest, to_beat = outcome.cost, leader.cost if leader else self.original_cost
        is_quick = outcome.seconds < _QUICK_SECONDS and self._may_be_interrupted
        reach = math.inf if is_quick else _CLOSE if self._is_steady else _WITHIN_NOISE * self.pace
        if not to_beat or outcome.seconds > _RETIME_SECONDS or self._referee.batch:
            return outcome
        if not 1 / _WITHIN_NOISE < ratio(outcome.cost, to_beat) < reach:
            return outcome
        cost = math.inf
        with suppress(Abandoned):
            lag = self._lag(candidate, leader, outcome, is_quick)
            cost = worsened(self._fastest(leader), lag) if 0 < lag < math.inf else cost
        if leader and isinstance(leader.outcome, Timed) and leader.fastest < leader.cost:
            leader.outcome = replace(leader.outcome, cost=leader.fastest)
        return replace(outcome, cost=min(candidate.fastest, cost))

    def _lag(self, candidate: Candidate, leader: Candidate | None, trial: Timed, is_quick: bool) -> float:
        """How many times the leader's cost it has, in runs that take turns.

        A spell that begins or ends among them misleads the ratio of the best runs, and single waits mislead the median
        ratio. So they go on while these two disagree, and the higher counts.
        """
        own, leaders = [trial.cost], [self._lap(leader, Stage.RETIMING)]
        while True:
            low, high = sorted([ratio(min(own), min(leaders)), statistics.median(map(ratio, own, leaders))])
            fewest = _FEWEST_QUICK_PAIRS if is_quick else 2 if high < _CLOSE else 1
            has_time = 2 * len(own) * max(trial.seconds, 1e-3) < _TURNS_SECONDS
            if len(own) >= fewest and (high <= _STEADY * low or not has_time):
                return high
            own.append(self._lap(candidate, Stage.RETIMING))
            leaders.append(self._lap(leader, Stage.RETIMING))

    def race(self, finalists: Sequence[Candidate], best_cost: float, is_late: Callable[[], bool]) -> list[Candidate]:
        """Return the finalists, best first. Only whole rounds count. The original takes part if it is close."""
        field: list[Candidate | None] = [*finalists]
        is_close = finalists and ratio(self.original_cost, finalists[0].cost) < _CLOSE
        field += [None] if is_close and self._referee.original_seconds < _RETIME_SECONDS else []
        rounds: list[dict[Candidate | None, float]] = []
        with suppress(Abandoned):
            for turn in range(_RACE_ROUNDS if len(field) > 1 else 0):
                winners = {min(costs, key=costs.__getitem__) for costs in rounds}
                if (turn >= _FEWEST_ROUNDS and is_late()) or (turn >= _DECISIVE_ROUNDS and len(winners) == 1):
                    break
                self._referee.prepare([each.binary for each in finalists if each.binary], self._give_up)
                rounds.append(self._round(field[:: -1 if turn % 2 else 1]))

        def lag(candidate: Candidate) -> float:
            # The trial counts as one more round, so that a single noisy round cannot decide.
            lags = (ratio(costs[candidate], min(costs.values())) for costs in rounds)
            return statistics.median([ratio(candidate.cost, best_cost), *lags])

        ranking = sorted(finalists, key=lag)
        for candidate in finalists if rounds and None in field else ():
            self._credit(candidate, statistics.median(ratio(costs[None], costs[candidate]) for costs in rounds))
        return ranking

    def _round(self, field: Sequence[Candidate | None]) -> dict[Candidate | None, float]:
        """Each one's best of as many laps as the spread asks for, if they are quick."""
        started, costs = time.monotonic(), dict.fromkeys(field, math.inf)
        for _ in range(1 if self._referee.batch else repeats_for(self._slowdowns)):
            costs = {each: min(cost, self._lap(each, Stage.RACE)) for each, cost in costs.items()}
            if time.monotonic() - started > _TURNS_SECONDS:
                break
        return costs

    def _credit(self, candidate: Candidate, gain: float) -> None:
        """One that beat the original side by side is worth confirming, even if the original once had better luck."""
        if isinstance(candidate.outcome, Timed) and SMALLEST_GAIN < gain < math.inf:
            cost = min(candidate.fastest, candidate.cost)
            if ratio(self.original_cost, cost) <= SMALLEST_GAIN:
                cost = worsened(self.original_cost, 1 / gain)
            candidate.outcome = replace(candidate.outcome, cost=cost)

    @property
    def _may_be_interrupted(self) -> bool:
        return len(self._slowdowns) < _LAPS_REMEMBERED / 2 or max(self._slowdowns) > _WITHIN_NOISE

    @property
    def _is_steady(self) -> bool:
        latest = [*self._slowdowns][-_STEADY_LAPS:]
        is_known = len(latest) == _STEADY_LAPS and time.monotonic() - self._last_lap < _FRESH_SECONDS
        return is_known and all(1 / _STEADY < each < _STEADY for each in latest)

    def _fastest(self, candidate: Candidate | None) -> float:
        return candidate.fastest if candidate else self.original_cost

    def _lap(self, candidate: Candidate | None, stage: Stage) -> float:
        if self._give_up():
            raise Abandoned
        fastest = self._fastest(candidate)
        if candidate:
            assert candidate.binary
            outcome = self._referee.time(candidate.binary, worsened(fastest, self.pace), self._give_up)
        else:
            outcome = self._referee.time_original(self._give_up)
        self._journal.note(candidate, stage, outcome)
        cost, self._last_lap = outcome.cost if isinstance(outcome, Timed) else worsened(fastest, 2), time.monotonic()
        self._slowdowns.append(slowdown := ratio(cost, fastest))
        self.pace = slowdown if 1 < slowdown < math.inf else 1.0
        if candidate:
            candidate.fastest = min(fastest, cost)
        else:
            self.original_cost, self._last_original = min(fastest, cost), self._last_lap
        return cost

"""Timing the leaders in turn, since their trials met different noise."""

import math
import statistics
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from loopwright.measure.metric import ratio, worsened
from loopwright.measure.outcome import Abandoned, Timed
from loopwright.measure.process import GiveUp
from loopwright.measure.referee import Referee
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.journal import Journal, Stage

_CLOSE = 1.08
_WITHIN_NOISE = 1.6
_RACE_ROUNDS = 9
_FEWEST_ROUNDS = 2
_RETIME_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Laps:
    referee: Referee
    journal: Journal
    give_up: GiveUp

    def retimed(self, candidate: Candidate, outcome: Timed, leader: Candidate | None) -> Timed:
        """A shared machine has slow spells, so a possible leader is timed in turn with the present one.

        How much slower than ever the leader runs just now is taken off the newcomer's time.
        """
        candidate.fastest = outcome.cost
        if leader is None or not leader.cost or outcome.seconds > _RETIME_SECONDS or self.referee.batch:
            return outcome
        if not 1 / _WITHIN_NOISE < ratio(outcome.cost, leader.cost) < _WITHIN_NOISE:
            return outcome
        slowdown = 1.0
        with suppress(Abandoned):
            leaders_time = self._lap(leader, Stage.RETIMING)
            if ratio(outcome.cost, leaders_time) < _CLOSE:
                self._lap(candidate, Stage.RETIMING)
                leaders_time = min(leaders_time, self._lap(leader, Stage.RETIMING))
            slowdown = ratio(leaders_time, leader.fastest)
        if isinstance(leader.outcome, Timed) and leader.fastest < leader.cost:
            leader.outcome = replace(leader.outcome, cost=leader.fastest)
        return replace(outcome, cost=worsened(candidate.fastest, 1 / slowdown if slowdown < math.inf else 1))

    def race(self, finalists: Sequence[Candidate], best_cost: float, is_late: Callable[[], bool]) -> list[Candidate]:
        """Return the finalists, best first. Only whole rounds count."""
        ratios: dict[Candidate, list[float]] = {candidate: [] for candidate in finalists}
        with suppress(Abandoned):
            for turn in range(_RACE_ROUNDS if len(finalists) > 1 else 0):
                if turn >= _FEWEST_ROUNDS and is_late():
                    break
                self.referee.prepare([each.binary for each in finalists if each.binary], self.give_up)
                costs = {c: self._lap(c, Stage.RACE) for c in (reversed(finalists) if turn % 2 else finalists)}
                for candidate, cost in costs.items():
                    ratios[candidate].append(ratio(cost, min(costs.values())))
        # The trial counts as one more round, so that a single noisy round cannot decide.
        return sorted(finalists, key=lambda c: statistics.median([ratio(c.cost, best_cost), *ratios[c]]))

    def _lap(self, candidate: Candidate, stage: Stage) -> float:
        assert candidate.binary
        if self.give_up():
            raise Abandoned
        outcome = self.referee.time(candidate.binary, candidate.fastest, self.give_up)
        self.journal.note(candidate, stage, outcome)
        cost = outcome.cost if isinstance(outcome, Timed) else worsened(candidate.fastest, 2)
        candidate.fastest = min(candidate.fastest, cost)
        return cost

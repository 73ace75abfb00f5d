"""The search of one region: draw variants, build them, judge them, and race the best."""

import math
import os
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from loopwright.measure.build import Binary
from loopwright.measure.metric import ratio, worsened
from loopwright.measure.outcome import Abandoned, Cause, Failed, Outcome, Timed
from loopwright.measure.referee import Referee
from loopwright.measure.tradeoffs import TradeOff, pareto_front
from loopwright.search import Invalid, Point, Search, Trace, replay
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.candidates import Candidates
from loopwright.tuning.interrupt import Interrupt
from loopwright.tuning.journal import Journal, Stage
from loopwright.tuning.laps import Laps
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.site import Site

_LARGEST_BATCH = 4
_FINALISTS = 4
_NEAR = 1.25
_RACE_SHARE = 0.1
_SUGGESTIONS_SHARE = 0.4
_MOST_REPEATS_IN_A_ROW = 200


class Trials:
    """`on_trial` hears of each new candidate once it is judged and in the journal."""

    def __init__(
        self,
        site: Site,
        referee: Referee,
        allowance: Allowance,
        interrupt: Interrupt,
        on_trial: Callable[[Candidate], None],
        journal: Journal,
    ) -> None:
        self._site = site
        self._referee = referee
        self._allowance = allowance
        self._interrupt = interrupt
        self._on_trial = on_trial
        self._journal = journal
        self._started = time.monotonic() - referee.strict.reference_seconds
        self._candidates = Candidates(site, journal)
        self._laps = Laps(referee, journal, self._give_up)
        self._repeats = 0
        self._measured: list[Candidate] = []
        self.replayed: Candidate | None = None
        self._ended = math.inf
        self.nodes_used = 1

    @property
    def original_cost(self) -> float:
        return self._laps.original_cost

    @property
    def trade_offs(self) -> tuple[TradeOff, ...]:
        """Among the original and the variants of this run and of earlier ones. Empty with only one metric."""
        if len(metrics := self._referee.metrics) == 1:
            return ()
        variants = [(each.description, each.trace, each.outcome) for each in self._candidates.known]
        met = {each.identity for each in self._candidates.known}
        variants += [
            (each.recipe, each.trace, each.outcome) for each in self._journal.past()[1] if each.identity not in met
        ]
        original, first = TradeOff("the original", None, self._referee.original_figures), metrics[0]
        options = [(original, self.original_cost)] + [
            (TradeOff(recipe, trace, outcome.figures), outcome.cost)
            for recipe, trace, outcome in variants
            if isinstance(outcome, Timed)
        ]
        return pareto_front(
            (replace(each, values={**each.values, first.name: first.turned(cost)}) for each, cost in options), metrics
        )

    @property
    def judged(self) -> list[Candidate]:
        """Those that no earlier run had tried."""
        return [candidate for candidate in self._measured if not candidate.recalled]

    @property
    def recalled(self) -> int:
        return self._candidates.recalled

    @property
    def count(self) -> int:
        return len(self.judged) + self.recalled

    @property
    def failures(self) -> list[Failed]:
        outcomes = [*(each.outcome for each in self._candidates.known), *(each for _, each in self._candidates.past)]
        return [outcome for outcome in outcomes if isinstance(outcome, Failed)]

    @property
    def seconds(self) -> float:
        """The strict run of the original belongs to the confirmation, even when a trial needs it early."""
        return min(time.monotonic() - self._started - self._referee.strict.reference_seconds, self._ended)

    @property
    def fraction(self) -> float:
        return min(max(self.seconds / self._allowance.seconds, self.count / self._allowance.trials), 1.0)

    @property
    def best_cost(self) -> float:
        """Of this run, since a recalled cost is too uncertain to cut others short."""
        return min([self.original_cost, *(candidate.cost for candidate in self._measured)])

    def run(self, search: Search[Rewrite], stored: Mapping[str, Hashable] | None) -> list[Candidate]:
        """Return the timed candidates, best first.

        The leaders of earlier runs go first, then the point where a user's recipe starts, then the `stored` variant.
        What a profile suggests follows the first guess.
        """
        ranking: list[Candidate] = []
        with suppress(Abandoned):
            self._resume(search)
            if point := self._site.opening:
                self._try(self._candidate(point.value, point.trace))
            if stored is not None:
                with suppress(Invalid):
                    self.replayed = self._candidate(*replay(self._site.plan.space, stored))
                self._try(self.replayed)
            self._explore(search)
            # Where no budget ends it, the race stays in proportion to the search.
            deadline = self.seconds / (1 - 2 * _RACE_SHARE)
            ranking = self._laps.race(self._finalists(), self.best_cost, lambda: self.seconds > deadline)
        self._journal.commit()
        for candidate in self._measured:
            if candidate.binary:
                candidate.binary.discard()
        self._ended = self.seconds
        return ranking + [candidate for candidate in _timed(self._candidates.known) if candidate not in ranking]

    def _explore(self, search: Search[Rewrite]) -> None:
        if self._step(search):
            self._try_suggestions(self._site.plan.suggestions)
            while self._step(search):
                pass

    def _has_race(self) -> bool:
        return len(self._finalists()) > 1

    def _give_up(self) -> bool:
        return self._interrupt.requested or self.seconds > self._allowance.seconds

    def _seconds_left(self) -> float:
        """Until the race starts, if there is anyone to race."""
        share = _RACE_SHARE if self._has_race() else 0
        return self._allowance.seconds * (1 - share) - self.seconds

    def _done(self) -> bool:
        return (
            self._interrupt.requested
            or self._seconds_left() <= 0
            or self.count >= self._allowance.trials
            or any(candidate.cost <= self._allowance.goal for candidate in self._measured)
            or any(isinstance(c.outcome, Failed) and c.outcome.cause is Cause.UNREPEATABLE for c in self._measured)
        )

    def _resume(self, search: Search[Rewrite]) -> None:
        leaders = self._candidates.resume(_FINALISTS, self._give_up)
        best = min([self.original_cost, *(candidate.cost for candidate in leaders)])
        if finalists := [candidate for candidate in leaders if ratio(candidate.cost, best) <= _NEAR]:
            self._judge(finalists)
        for trace, outcome in self._candidates.past:
            search.recall(trace, *told(outcome))

    def _try(self, candidate: Candidate | None) -> None:
        if candidate and not candidate.outcome and not (self.count and self._done()):
            self._judge([candidate])

    def _try_suggestions(self, suggestions: Iterable[Mapping[str, Hashable]]) -> None:
        for choices in takewhile(lambda _: self.fraction < _SUGGESTIONS_SHARE, suggestions):
            with suppress(Invalid):
                self._try(self._candidate(*replay(self._site.plan.space, choices)))

    def _step(self, search: Search[Rewrite]) -> bool:
        """The first guess waits for no other point, so that a short budget is enough to time it."""
        batch = self._referee.batch or (min(len(os.sched_getaffinity(0)), _LARGEST_BATCH) if self._measured else 1)
        drawn = list(self._draw(search, batch))
        self._judge(list(dict.fromkeys(candidate for _, candidate in drawn if candidate.outcome is None)))
        for point, candidate in drawn:
            search.tell(point, *told(candidate.outcome))
        return bool(drawn)

    def _draw(self, search: Search[Rewrite], batch: int) -> Iterator[tuple[Point[Rewrite], Candidate]]:
        """Points that need a trial. The others are answered on the spot."""
        drawn = 0
        while drawn < min(batch, self._allowance.trials - self.count) and self._repeats < _MOST_REPEATS_IN_A_ROW:
            if self._done() or not (points := search.ask(1, time.monotonic() + self._seconds_left())):
                return
            (point,), met = points, len(self._candidates)
            candidate = self._candidate(point.value, point.trace)
            self._repeats = 0 if len(self._candidates) > met else self._repeats + 1
            if candidate is None:
                search.tell(point, self.original_cost)
            elif candidate.outcome:
                search.tell(point, *told(candidate.outcome))
            else:
                drawn += 1
                yield point, candidate

    def _candidate(self, rewrite: Rewrite, trace: Trace) -> Candidate | None:
        """One that another recipe has tried is measured again if it would be a finalist."""
        candidate, is_foreign = self._candidates.of(rewrite, trace, self.best_cost)
        if candidate and is_foreign and candidate in self._leading([*self._measured, candidate]):
            self._judge([candidate])
        return candidate

    def _judge(self, batch: list[Candidate]) -> None:
        binaries = self._referee.build([candidate.version for candidate in batch], self._give_up)
        if self._measured and batch:
            self._laps.follow_drift()
        self._referee.prepare([binary for binary in binaries if isinstance(binary, Binary)], self._give_up)
        for candidate, binary in zip(batch, binaries, strict=True):
            candidate.outcome = binary if isinstance(binary, Failed) else self._outcome(candidate, binary)
            self._record(candidate)
        finalists = self._finalists()
        for candidate in self._measured:
            if candidate.binary and candidate not in finalists:
                candidate.binary.discard()
                candidate.binary = None

    def _record(self, candidate: Candidate) -> None:
        is_wrong = isinstance(candidate.outcome, Failed) and candidate.outcome.cause is Cause.WRONG_ANSWER
        if candidate.recalled and is_wrong:
            self._candidates.renew(candidate)
        self._measured.append(candidate)
        self._journal.commit(candidate)
        if not candidate.recalled:
            self._on_trial(candidate)

    def _outcome(self, candidate: Candidate, binary: Binary) -> Outcome:
        candidate.binary = binary
        outcome = self._referee.judge(
            candidate.version, binary, worsened(self.best_cost, self._laps.pace), self._give_up
        )
        self._journal.note(candidate, Stage.TRIAL, outcome)
        if isinstance(outcome, Failed):
            return outcome
        return self._laps.retimed(candidate, outcome, next(iter(self._finalists()), None))

    def _leading(self, candidates: list[Candidate]) -> list[Candidate]:
        return [each for each in _timed(candidates)[:_FINALISTS] if ratio(each.cost, self.best_cost) <= _NEAR]

    def _finalists(self) -> list[Candidate]:
        return [candidate for candidate in self._leading(self._measured) if candidate.binary]


def _timed(candidates: list[Candidate]) -> list[Candidate]:
    return sorted((each for each in candidates if isinstance(each.outcome, Timed)), key=lambda each: each.cost)


def told(outcome: Outcome | None) -> tuple[float | None, bool]:
    """The cost for a strategy, and whether the true one is higher."""
    if isinstance(outcome, Failed):
        return outcome.at_least, outcome.at_least is not None
    return outcome.cost if outcome else None, False

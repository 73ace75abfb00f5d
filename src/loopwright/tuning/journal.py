"""One region's search in the history: what it finds is written there, and what earlier ones found is recalled."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import count
from typing import Any

from loopwright.deploy import Key
from loopwright.learn.likeness import outline_of, precedents
from loopwright.measure.baseline import Version
from loopwright.measure.metric import ratio, worsened
from loopwright.measure.outcome import Cause, Failed, Outcome, Timed
from loopwright.measure.probe import Counts
from loopwright.measure.race import can_be_probed
from loopwright.measure.referee import Referee
from loopwright.profile.values import cases_of
from loopwright.search import Precedent, Trace
from loopwright.store.records import TIMED, SearchRecord, Timing, TrialRecord
from loopwright.transform.lowering.tallies import reported
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.conditions import COUNTERS, build_of, conditions_of, contents, counters, described, digest
from loopwright.tuning.logbook import Logbook
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site

# A strategy is told this many earlier trials. Any other is looked up when it is drawn.
_BEST_TOLD, _OTHERS_TOLD = 100, 200
_CASES = 4


class Stage(StrEnum):
    TRIAL = "trial"
    RETIMING = "retiming"
    RACE = "race"
    CONFIRMATION = "confirmation"
    PROGRAM = "whole program"


@dataclass(frozen=True, slots=True)
class Memory:
    """An earlier trial, with its cost scaled by how the original's has changed since."""

    identity: str
    trace: Trace
    outcome: Outcome
    is_of_this_space: bool
    recipe: str = ""


class Journal:
    """`knows_recipe`: any change to the recipe makes another space. That is not so for a function with no file."""

    def __init__(
        self, log: Logbook, key: Key, runners: Runners, site: Site, referee: Referee, options: Mapping[str, Any]
    ) -> None:
        self._log, self._site, self._referee = log, site, referee
        self._metric = runners.program.workload.metric
        self._numbers = count(1)
        self._timings = defaultdict[Candidate | None, list[Timing]](list)
        self._records: dict[Candidate, TrialRecord] = {}
        self.original_cost = referee.original_cost()
        for cost in referee.original_costs or [self.original_cost]:
            self._add(None, Stage.TRIAL, cost)

        recipe, counts = site.plan.recipe, runners.baseline.run.counts[site.probe]
        self._search = replace(
            described(log.run, log.project, key, runners.program, site, counts),
            options={**options, "reassociate": site.plan.reassociate, **_nests(site, runners)},
            original_cost=self._turned(self.original_cost),
        )
        self._conditions = conditions_of(self._search, runners.program, site)
        self._search = replace(self._search, counters={**referee.original_figures, **self._search.counters})
        opening = site.opening and [site.opening.trace.to_json(), site.opening.value.code()]
        own = [
            recipe and contents(recipe.inputs),
            opening,
            *([given.signature] if (given := site.plan.parameters) else []),
            *site.plan.suggestions,
            *site.plan.given.items(),
        ]
        self._space = digest(self._conditions, site.plan.reassociate, *own)
        self.knows_recipe = recipe is None or bool(recipe.inputs)

    @property
    def search(self) -> SearchRecord:
        return self._search

    def precedents(self) -> list[Precedent]:
        """Searches under other conditions, which can guide this one."""
        return self._log.read(lambda history: precedents(history, self._search, self._space), [])

    def identity(self, rewrite: Rewrite, version: Version) -> str:
        code, build = rewrite.code(), version.commands and build_of(version.commands)
        helpers = self._site.plan.helpers(code)
        return digest(self._conditions, code, helpers, build, version.regrouped, version.unproved)

    def past(self) -> tuple[int, list[Memory]]:
        """How many variants of this space were tried, and the ones that a strategy should know of."""
        nothing: tuple[int, list[TrialRecord]] = 0, []
        tried, records = self._log.read(lambda history: history.tried(self._space, _BEST_TOLD, _OTHERS_TOLD), nothing)
        return tried, [self._memory(record) for record in records]

    def recall(self, identity: str) -> Memory | None:
        records: list[TrialRecord] = self._log.read(lambda history: history.latest([identity]), [])
        return self._memory(records[0]) if records else None

    def note(self, candidate: Candidate | None, stage: Stage, outcome: Outcome) -> None:
        """A timing, which goes out with the next commit. None stands for the original."""
        if isinstance(outcome, Timed):
            self._add(candidate, stage, outcome.cost, _numbers(outcome))

    def commit(self, *ended: Candidate) -> None:
        """Write the outcomes of these, and all timings that are new."""
        for candidate in ended:
            self._records[candidate] = self._record(candidate)
        changed = {
            candidate: replace(record, timings=tuple(self._timings[candidate]))
            for candidate, record in self._records.items()
            if candidate in ended or len(self._timings[candidate]) > len(record.timings)
        }
        self._records |= changed
        if self._records:
            search = replace(self._search, timings=tuple(self._timings[None]))
            self._log.write(search, list(changed.values()), list(self._records.values()))

    def conclude(self, ranking: Sequence[Candidate]) -> None:
        """Write what the final checks found of the candidates that had been timed."""
        original = self._site.original()
        for old, new, confirmation in self._referee.confirmations:
            stage = Stage.CONFIRMATION if confirmation.counts or self._metric else Stage.PROGRAM
            for version, costs in ((old, confirmation.comparison.old), (new, confirmation.comparison.new)):
                candidate = next((each for each in ranking if each.version is version), None)
                for cost in costs if candidate or version.probed == original.probed else ():
                    self._add(candidate, stage, cost)
        unwritten = (each for each in ranking if self._timings[each] and each not in self._records)
        self.commit(*dict.fromkeys([*unwritten, *(each for each in ranking if isinstance(each.outcome, Failed))]))

    def _add(
        self, candidate: Candidate | None, stage: Stage, cost: float, numbers: Mapping[str, float] | None = None
    ) -> None:
        timing = Timing(next(self._numbers), stage.value, self._turned(cost), numbers or {})
        self._timings[candidate].append(timing)

    def _record(self, candidate: Candidate) -> TrialRecord:
        outcome = candidate.outcome
        assert outcome
        record = self._records.get(candidate) or TrialRecord(
            search=self._search,
            number=len(self._records) + 1,
            trace=candidate.trace,
            recipe=candidate.description,
            recalled=candidate.recalled,
        )
        if isinstance(outcome, Timed):
            cost: float | None = outcome.cost
            record = replace(record, difference=outcome.difference, counters=_numbers(outcome))
        else:
            cost, record = outcome.at_least, replace(record, outcome=outcome.cause.value, cause=outcome.detail)
        is_known = candidate.identity and (isinstance(outcome, Timed) or outcome.lies_in_the_variant)
        return replace(
            record,
            cost=None if cost is None else self._turned(cost),
            relative=None if cost is None else ratio(cost, self.original_cost),
            identity=candidate.identity if is_known else None,
            space=self._space if is_known and _survives_json(candidate.trace) else None,
        )

    def _memory(self, record: TrialRecord) -> Memory:
        drift = ratio(self.original_cost, self._turned(record.search.original_cost))
        cost = (
            None if record.cost is None else worsened(self._turned(record.cost), drift if 0 < drift < math.inf else 1)
        )
        if record.outcome == TIMED and cost is not None:
            seen: dict[str, Any] = {name: int(record.counters.get(name, 0)) for name in COUNTERS}
            figures = {name: value for name, value in record.counters.items() if name not in COUNTERS}
            outcome: Outcome = Timed(cost, Counts(cost, **seen), 0.0, record.difference or 0.0, figures)
        else:
            outcome = Failed(Cause(record.outcome), record.cause, cost)
        return Memory(record.identity or "", record.trace, outcome, record.space == self._space, record.recipe)

    def _turned(self, number: float) -> float:
        return self._metric.turned(number) if self._metric else number


def _nests(site: Site, runners: Runners) -> dict[str, Any]:
    """What other searches know them by, their share of the run, and their commonest cases by time."""
    run, plan = runners.baseline.run, site.plan
    counts = run.counts[site.probe]
    share = min(counts.seconds / run.ending.seconds, 1.0) if counts.calls and can_be_probed(counts) else None
    models, recorded, seconds = [each.model for each in plan.excerpts], run.values(site.probe), Counter[str]()
    for model in models:
        for values, _, time in cases_of(model, recorded):
            named = (f"{each.label}={values[each.name]}" for each in reported(model) if each.label)
            seconds.update({" ".join(named): time})
    cases = {title: round(time / seconds.total(), 3) for title, time in seconds.most_common(_CASES) if title and time}
    return {**outline_of(models), "given": dict(plan.given), "share": share, "cases": cases}


def _numbers(outcome: Timed) -> dict[str, float]:
    return {**outcome.figures, **counters(outcome.counts)}


def _survives_json(trace: Trace) -> bool:
    """Else a strategy would take the names of a recipe's own objects for the values on offer."""
    return Trace.from_json(json.loads(json.dumps(trace.to_json(), default=repr))) == trace

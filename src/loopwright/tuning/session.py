"""Sharing the budget among the regions, and searching, confirming and storing each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from loopwright.measure.metric import ratio
from loopwright.measure.outcome import Cause, Timed
from loopwright.measure.referee import Referee, vacuity
from loopwright.search import Search
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.interrupt import Interrupt
from loopwright.tuning.journal import Journal
from loopwright.tuning.logbook import Logbook
from loopwright.tuning.results import (
    Application,
    Basis,
    Note,
    Progress,
    RegionResult,
    Status,
    Step,
    Trial,
    TrialEnded,
    Winner,
)
from loopwright.tuning.runners import Runners
from loopwright.tuning.runners_up import RunnersUp
from loopwright.tuning.shelf import Shelf
from loopwright.tuning.site import Site
from loopwright.tuning.succession import Succession, protection
from loopwright.tuning.together import Entry, Together
from loopwright.tuning.trials import Trials
from loopwright.tuning.validity import Watched
from loopwright.tuning.verdict import NONE_FASTER, Confirmed, decide, promising, with_incumbent

_WORTHWHILE_SHARE = 0.03
_LONG_RUN_SECONDS = 2.0


def together_for(runners: Runners, progress: Progress) -> Together | None:
    """None where winners need not be confirmed on the whole application."""
    workload = runners.program.workload
    as_whole = (workload.build and not workload.metric) or workload.check or workload.confirm_run
    return Together(runners, progress) if as_whole else None


def _left_alone(site: Site, reason: str) -> RegionResult:
    return RegionResult(site.region.name, site.region.span, Status.LEFT_ALONE, reason, site.plan.refusals)


@dataclass(frozen=True, slots=True)
class _Searched:
    """A region after its search. `ranking` is of the timed variants; `incumbent` is the stored one among them."""

    site: Site
    shelf: Shelf
    referee: Referee
    result: RegionResult
    trials: Trials
    journal: Journal
    ranking: Sequence[Candidate]
    incumbent: Candidate | None


@dataclass(frozen=True, slots=True)
class Session:
    runners: Runners
    store: Path
    anchor: Path
    tags: Mapping[str, str]
    tuned_with: Mapping[str, Any]
    strategy: str | None
    seed: int | None
    interrupt: Interrupt
    progress: Progress
    log: Logbook
    keep: int | None = None

    @property
    def basis(self) -> Basis:
        return Basis.METRIC if self.runners.program.workload.metric else Basis.REGION

    def tune_all(self, allowance: Allowance, skip_cold: bool) -> tuple[list[RegionResult], Application | None]:
        """A winner is stored at once, unless it waits to be confirmed with the others on the whole application."""
        together = together_for(self.runners, self.progress)
        results, weights = self._worthwhile(skip_cold)
        waiting: list[tuple[_Searched, Entry]] = []
        for searched in self._searches(weights, allowance):
            if isinstance(searched, RegionResult):
                results.append(searched)
            elif isinstance(entry := self._entry(searched, together is not None), Entry):
                waiting.append((searched, entry))
            else:
                results.append(self._concluded(searched, entry))
        if not (together and waiting):
            return results, None
        self._announce_ending()
        verdicts, application = together.decide([entry for _, entry in waiting])
        return results + [self._concluded(each, verdicts[each.site.probe]) for each, _ in waiting], application

    def _worthwhile(self, skip_cold: bool) -> tuple[list[RegionResult], dict[int, float]]:
        """The regions that are left alone, and the others' shares of the budget, hottest first."""
        baseline, results, weights = self.runners.baseline, [], {}
        seconds = {probe: baseline.run.counts[probe].seconds for probe in self.runners.sites}
        total = sum(seconds.values()) or 1.0
        for probe in sorted(seconds, key=seconds.__getitem__, reverse=True):
            site, share = self.runners.sites[probe], seconds[probe] / total
            if reason := vacuity(baseline, probe, self.runners.is_watched(probe)):
                results.append(_left_alone(site, f"{reason}, so no variant could be checked"))
            elif skip_cold and not site.source.marked and share < _WORTHWHILE_SHARE:
                results.append(_left_alone(site, f"it takes only {share:.1%} of the time in loops"))
            else:
                weights[probe] = max(share, _WORTHWHILE_SHARE)
        return results, weights

    def _searches(self, weights: Mapping[int, float], allowance: Allowance) -> Iterator[_Searched | RegionResult]:
        """Time that one region does not use goes to the rest."""
        left = allowance.seconds - self.runners.set_up(list(weights), allowance, lambda: self.interrupt.requested)
        for number, probe in enumerate(weights):
            site = self.runners.sites[probe]
            if self.interrupt.requested or left <= 0:
                why = "the search was interrupted" if self.interrupt.requested else "the budget was spent"
                yield _left_alone(site, f"{why} before its turn")
                continue
            own = left * weights[probe] / sum(list(weights.values())[number:])
            if self.runners.program.workload.build:
                own = max(own, min(left, self.runners.least_seconds(probe)))
            searched = self._search(site, replace(allowance, seconds=own))
            left -= searched.result.seconds if isinstance(searched, _Searched) else 0
            yield searched

    def _search(self, site: Site, allowance: Allowance) -> _Searched | RegionResult:
        shelf = Shelf(self.store, self.anchor, site, self.runners, self.tags, self.tuned_with)
        shelf.follow_edits()
        if reason := protection(shelf.stored):
            if shelf.in_use:
                return replace(_left_alone(site, reason), status=Status.KEPT)
            return _left_alone(site, f"{reason}; it is out of date, so no build uses it (`loopwright store refresh`)")
        referee, runner = self.runners.referee(site.probe)
        if not self.runners.is_watched(site.probe) and (blind := referee.strict.blindness()):
            return _left_alone(site, f"{blind.detail}, so no variant could be checked")

        def on_trial(candidate: Candidate) -> None:
            trial = self._trial(candidate)
            costs = (self._shown(trials.best_cost), self._shown(trials.original_cost))
            figures = (*costs, ratio(trials.original_cost, trials.best_cost), trials.fraction)
            self.progress(TrialEnded(site.region.name, trials.count, trial, self.basis, *figures))

        self.progress(Step(f"searching for variants of {site.region.name}"))
        options = {"runner": runner, "strategy": self.strategy, "seed": self.seed}
        journal = Journal(self.log, shelf.key, self.runners, site, referee, options)
        trials, space = Trials(site, referee, allowance, self.interrupt, on_trial, journal), Watched(site.plan)
        ranking = trials.run(Search(space, self.strategy, self.seed), shelf.choices)
        referee.close()
        result = replace(_left_alone(site, ""), original_cost=self._shown(trials.original_cost), seconds=trials.seconds)
        result = replace(result, refused_points=len(space.refused), commonest_refusal=space.commonest_reason)
        incumbent = next((each for each in ranking if each is trials.replayed and shelf.holds(each)), None)
        ranking = with_incumbent(ranking, incumbent, referee, self.progress)
        result = replace(result, runner=runner, steady=self.runners.baseline.run.images[site.probe].are_steady)
        return _Searched(site, shelf, referee, result, trials, journal, ranking, incumbent)

    def _entry(self, searched: _Searched, as_whole: bool) -> Entry | Confirmed | str:
        """With the user's own build, which may be long, winners share their builds and runs wherever they can."""
        site, referee, workload = searched.site, searched.referee, self.runners.program.workload
        if not (contenders := promising(searched.ranking, searched.trials.original_cost, referee)):
            return NONE_FASTER if searched.ranking else self._why_none_was_timed(searched.trials)
        plain = not any(each.version.unproved or each.version.commands for each in contenders)
        whole_calls = not self.runners.baseline.run.counts[site.probe].unfinished_calls
        if workload.build and not workload.metric and plain and whole_calls and self.runners.is_watched(site.probe):
            return Entry(site, referee, contenders)
        self._announce_ending()
        verdict = decide(contenders, site.original(), referee, self.progress)
        if as_whole and isinstance(verdict, Confirmed) and not verdict.candidate.version.commands:
            return Entry(site, referee, [verdict.candidate], verdict.confirmation)
        return verdict

    def _concluded(self, searched: _Searched, verdict: Confirmed | str) -> RegionResult:
        former = searched.shelf.stored
        result = self._stored(searched, verdict)
        if isinstance(verdict, Confirmed) and result.winner:
            inherited = len(former.runners_up) if former and result.status is Status.TUNED else None
            if (count := inherited if self.keep is None else self.keep) is not None:
                result = replace(result, runners_up=self._runners_up(searched, count, verdict.candidate, result.winner))
        searched.journal.conclude(searched.ranking)
        return replace(
            result,
            trials=tuple(map(self._trial, searched.trials.judged)),
            recalled=searched.trials.recalled,
            trade_offs=searched.trials.trade_offs,
        )

    def _stored(self, searched: _Searched, verdict: Confirmed | str) -> RegionResult:
        site, shelf, result = searched.site, searched.shelf, searched.result
        if isinstance(verdict, str):
            return replace(result, status=Status.KEPT if shelf.in_use else Status.LEFT_ALONE, reason=verdict)
        candidate, winner = verdict.candidate, verdict.winner(self.runners.program.workload.metric)
        succession = Succession(site, shelf, searched.referee, self.progress, searched.incumbent, searched.ranking[0])
        if isinstance(path := succession.install(candidate, winner), Path):
            direct = shelf.save_direct(candidate.rewrite)
            return replace(result, status=Status.TUNED, winner=winner, stored_at=path, direct_program=direct)
        kept = replace(result, status=Status.KEPT if shelf.in_use else Status.LEFT_ALONE, reason=path)
        if shelf.holds(candidate):
            return replace(kept, winner=winner, direct_program=shelf.save_direct(candidate.rewrite))
        return kept

    def _runners_up(self, searched: _Searched, count: int, best: Candidate, winner: Winner) -> tuple[Winner, ...]:
        place, metric = (searched.site, searched.shelf, searched.referee), self.runners.program.workload.metric
        keeper = RunnersUp(*place, metric, self.progress, lambda: self.interrupt.requested)
        return keeper.keep(count, best, winner, searched.ranking)

    def _announce_ending(self) -> None:
        seconds = self.runners.baseline.run.ending.seconds
        if self.interrupt.requested:
            self.progress(Note("interrupted: confirming the best so far; press Ctrl-C again to stop at once"))
        if seconds > _LONG_RUN_SECONDS:
            self.progress(Note(f"confirming a winner takes at least three runs of the original, {seconds:.0f} s each"))

    def _why_none_was_timed(self, trials: Trials) -> str:
        failures = trials.failures
        if unrepeatable := [failed for failed in failures if failed.cause is Cause.UNREPEATABLE]:
            return str(unrepeatable[0])
        if any(failed.cause is Cause.CUT_SHORT for failed in failures):
            return NONE_FASTER
        if failures:
            return f"every variant failed; the first: {failures[0]}"
        if self.interrupt.requested:
            return "the search was interrupted before a variant was timed"
        if trials.fraction > 0.9:
            return "the budget ended before a variant was timed"
        return "no legal rewrite was found"

    def _trial(self, candidate: Candidate) -> Trial:
        outcome = candidate.outcome
        assert outcome
        if isinstance(outcome, Timed):
            outcome = replace(outcome, cost=self._shown(outcome.cost))
        return Trial(candidate.description, candidate.trace, outcome)

    def _shown(self, cost: float) -> float:
        metric = self.runners.program.workload.metric
        return metric.turned(cost) if metric else cost

"""Sharing the budget among the regions, and searching, confirming and storing each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.measure.baseline import Baseline, Version
from loopwright.measure.metric import ratio
from loopwright.measure.outcome import Cause, Failed, Timed
from loopwright.measure.program import Program
from loopwright.measure.referee import Referee, vacuity
from loopwright.search import Search
from loopwright.tuning.interrupt import Interrupt
from loopwright.tuning.results import Basis, Note, Progress, RegionResult, Status, Step, Trial, TrialEnded, Winner
from loopwright.tuning.shelf import Shelf
from loopwright.tuning.site import Site
from loopwright.tuning.trials import Allowance, Candidate, Trials
from loopwright.tuning.validity import Watched
from loopwright.tuning.verdict import Confirmed, decide, loses_to, with_incumbent

_WORTHWHILE_SHARE = 0.03
_LONG_RUN_SECONDS = 2.0
_OWN_BUILD_HINT = " (if it does run, see that the commands use relative paths, and that --cflags has the build's -D)"


def _left_alone(site: Site, reason: str) -> RegionResult:
    return RegionResult(site.region.name, site.region.span, Status.LEFT_ALONE, reason, site.plan.refusals)


@dataclass(frozen=True, slots=True)
class Session:
    program: Program
    baseline: Baseline
    store: Path
    tags: Mapping[str, str]
    strategy: str | None
    seed: int | None
    interrupt: Interrupt
    progress: Progress

    @property
    def basis(self) -> Basis:
        return Basis.METRIC if self.program.workload.metric else Basis.REGION

    def tune_all(self, sites: Sequence[Site], allowance: Allowance, skip_cold: bool) -> Iterator[RegionResult]:
        """The hottest region comes first, and time that one does not use goes to the rest."""
        seconds = {site: self.baseline.run.counts[site.probe].seconds for site in sites}
        total = sum(seconds.values()) or 1.0
        weights = {}
        for site in sorted(sites, key=seconds.__getitem__, reverse=True):
            share = seconds[site] / total
            if reason := vacuity(self.baseline, site.probe, site.plan.watched):
                unseen = self.program.workload.build and not self.baseline.run.counts[site.probe].calls
                yield _left_alone(site, f"{reason}, so no variant could be checked{_OWN_BUILD_HINT if unseen else ''}")
            elif skip_cold and not site.source.marked and share < _WORTHWHILE_SHARE:
                yield _left_alone(site, f"it takes only {share:.1%} of the time in loops")
            else:
                weights[site] = max(share, _WORTHWHILE_SHARE)
        left = allowance.seconds
        for number, site in enumerate(weights):
            if self.interrupt.requested or left <= 0:
                why = "the search was interrupted" if self.interrupt.requested else "the budget was spent"
                yield _left_alone(site, f"{why} before its turn")
                continue
            own = left * weights[site] / sum(list(weights.values())[number:])
            result = self._tune(site, replace(allowance, seconds=own))
            left -= result.seconds
            yield result

    def _tune(self, site: Site, allowance: Allowance) -> RegionResult:
        toolchain, original = self.program.toolchain.for_file(site.source.path), site.original()
        shelf = Shelf(self.store, site, toolchain, self.tags)
        openmp = bool(self.program.workload.build) or toolchain.family.has_openmp(toolchain.flags)
        referee = Referee(self.program, self.baseline, original, site.probe, site.threaded and openmp, site.blank())
        if not site.plan.watched and (blind := referee.check_strictly.blindness()):
            return _left_alone(site, f"{blind.detail}, so no variant could be checked")

        def on_trial(candidate: Candidate) -> None:
            trial = self._trial(candidate)
            shelf.record(trial.trace, trial.outcome)
            costs = (self._shown(search.best_cost), self._shown(search.original_cost))
            figures = (*costs, ratio(search.original_cost, search.best_cost), search.fraction)
            self.progress(TrialEnded(site.region.name, len(search.judged), trial, self.basis, *figures))

        self.progress(Step(f"searching for variants of {site.region.name}"))
        search, space = Trials(site, referee, allowance, self.interrupt, on_trial), Watched(site.plan)
        ranking = search.run(Search(space, self.strategy, self.seed), shelf.choices)
        result = replace(_left_alone(site, ""), original_cost=self._shown(search.original_cost), seconds=search.seconds)
        result = replace(result, refused_points=len(space.refused), commonest_refusal=space.commonest_reason)
        self._announce_ending(bool(ranking))

        incumbent = next((each for each in ranking if each is search.replayed and shelf.holds(each)), None)
        ranking = with_incumbent(ranking, incumbent, referee, self.progress)
        verdict = decide(ranking, original, search.original_cost, referee, self.progress)
        for candidate in ranking:
            if isinstance(candidate.outcome, Failed):
                shelf.record(candidate.trace, candidate.outcome)
        result = replace(result, trials=tuple(map(self._trial, search.judged)))
        if isinstance(verdict, str):
            reason = verdict if ranking else self._why_none_was_timed(result.trials, search.fraction)
            return replace(result, status=Status.KEPT if shelf.in_use else Status.LEFT_ALONE, reason=reason)
        kept, winner = (
            replace(result, status=Status.KEPT, reason="no variant beat the stored one"),
            self._winner(verdict),
        )
        rewrite, stored = verdict.candidate.rewrite, shelf.in_use
        if shelf.holds(verdict.candidate):
            return replace(kept, winner=winner, direct_program=shelf.save_direct(rewrite))
        # A build that the store names is not run, and a regrouped sum counts only where that is still allowed.
        if stored and not incumbent and not stored.build and (site.plan.reassociate or not stored.reassociated):
            texts = site.with_code(stored.code, stored.helpers)
            if loses_to(Version(texts, lambda: texts), verdict.candidate, referee, self.progress):
                return kept
        path = shelf.save(rewrite, winner)
        return replace(
            result, status=Status.TUNED, winner=winner, stored_at=path, direct_program=shelf.save_direct(rewrite)
        )

    def _announce_ending(self, something_to_confirm: bool) -> None:
        seconds = self.baseline.run.ending.seconds
        if something_to_confirm and self.interrupt.requested:
            self.progress(Note("interrupted: confirming the best so far; press Ctrl-C again to stop at once"))
        if something_to_confirm and seconds > _LONG_RUN_SECONDS:
            self.progress(Note(f"confirming a winner takes at least three runs of the original, {seconds:.0f} s each"))

    def _why_none_was_timed(self, trials: Sequence[Trial], fraction: float) -> str:
        failures = [trial.outcome for trial in trials if isinstance(trial.outcome, Failed)]
        if unrepeatable := [failed for failed in failures if failed.cause is Cause.UNREPEATABLE]:
            return str(unrepeatable[0])
        if any(failed.cause is Cause.CUT_SHORT for failed in failures):
            return "no variant was faster than the original"
        if failures:
            return f"every variant failed; the first: {failures[0]}"
        if self.interrupt.requested:
            return "the search was interrupted before a variant was timed"
        if fraction > 0.9:
            return "the budget ended before a variant was timed"
        return "no legal rewrite was found"

    def _winner(self, verdict: Confirmed) -> Winner:
        candidate, trial, counts = verdict.candidate, verdict.trial, verdict.confirmation.counts
        commands, metric = candidate.version.commands, self.program.workload.metric
        return Winner(
            recipe=candidate.rewrite.recipe or "the original text",
            trace=candidate.trace,
            regrouped=candidate.version.regrouped,
            difference=trial.difference,
            basis=Basis.PROGRAM if counts is None and self.basis is Basis.REGION else self.basis,
            comparison=verdict.confirmation.comparison,
            counts=counts or trial.counts,
            maximize=metric is not None and metric.maximize,
            unproved=candidate.rewrite.unproved,
            build=commands.as_dict() if commands else {},
        )

    def _trial(self, candidate: Candidate) -> Trial:
        outcome = candidate.outcome
        assert outcome
        if isinstance(outcome, Timed):
            outcome = replace(outcome, cost=self._shown(outcome.cost))
        return Trial(candidate.description, candidate.trace, outcome)

    def _shown(self, cost: float) -> float:
        metric = self.program.workload.metric
        return metric.turned(cost) if metric else cost

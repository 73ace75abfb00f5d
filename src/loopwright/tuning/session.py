"""`tune`: run the original, share the budget among its regions, and search, confirm and store each."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.ir.errors import LoopwrightError, Span
from loopwright.measure.baseline import Baseline, caveats, run_original
from loopwright.measure.outcome import Cause, Failed, Timed
from loopwright.measure.probe import MOST_REGIONS
from loopwright.measure.program import Program, Workload, open_program
from loopwright.measure.referee import Referee, vacuity
from loopwright.measure.toolchain import find_toolchain
from loopwright.search import STRATEGIES, Search
from loopwright.store import History
from loopwright.tuning.errors import UsageError
from loopwright.tuning.interrupt import Interrupt, deferred_interrupt
from loopwright.tuning.reading import DEFAULT_FLAGS, Reading, read_files
from loopwright.tuning.results import (
    Basis,
    Note,
    Progress,
    RegionResult,
    Status,
    Step,
    Trial,
    TrialEnded,
    TuneResult,
    Winner,
)
from loopwright.tuning.shelf import Shelf
from loopwright.tuning.site import Site, probe_all
from loopwright.tuning.trials import Allowance, Candidate, Trials
from loopwright.tuning.verdict import Confirmed, decide, with_incumbent

DEFAULT_BUDGET = 60.0
_WORTHWHILE_SHARE = 0.03
_LONG_RUN_SECONDS = 2.0


def tune(
    files: Sequence[str],
    arguments: Sequence[str] = (),
    *,
    region: str | None = None,
    budget: float | None = None,
    trials: int | None = None,
    goal: float | None = None,
    strategy: str | None = None,
    seed: int | None = None,
    threads: int = 1,
    reassociate: bool = False,
    cc: str | None = None,
    cflags: Sequence[str] = DEFAULT_FLAGS,
    build: str | None = None,
    run: str | None = None,
    metric: re.Pattern[str] | None = None,
    tags: Mapping[str, str] | None = None,
    store: Path = Path(".loopwright"),
    stdin: int | None = None,
    progress: Progress = lambda event: None,
) -> TuneResult:
    """Search for faster variants of the regions of `files`, and store those that are confirmed.

    `budget` is in seconds for all regions together, and is a minute unless `trials`, a count for each region, is
    given. `stdin` is a file descriptor whose data every run receives.
    """
    if not files:
        raise UsageError("name the source files to tune")
    if stray := [file for file in files[1:] if not file.endswith(".c") and not Path(file).exists()]:
        raise LoopwrightError(f"{stray[0]}: no such file", way_out="put the program's arguments after --")
    if build and not run:
        raise UsageError("--build needs --run, to say how the program is started")
    if metric and not metric.groups:
        raise UsageError(f"--metric {metric.pattern} needs a group in parentheses around the number")
    if strategy is not None and strategy not in STRATEGIES:
        raise UsageError(f"no strategy is called {strategy!r}; choose from {', '.join(STRATEGIES)}")
    toolchain = find_toolchain(cc, cflags, threads)
    progress(Step("reading the source"))
    readings = read_files(files, toolchain, region, reassociate)
    for note in (note for reading in _relevant(readings) for note in reading.notes):
        progress(Note(note))
    files, sites = [reading.source.path for reading in readings], _sites(readings)
    results, interrupted = list(_refused(readings)), False
    if sites:
        History(store)  # An unusable store is reported before any time is spent.
        with open_program(Workload(tuple(files), tuple(arguments), stdin, build, run, metric), toolchain) as program:
            progress(Step("running the original once, on top of the budget"))
            baseline = run_original(program, probe_all(sites), [site.probe for site in sites])
            for caveat in caveats(program):
                progress(Note(caveat))
            seconds = budget or (math.inf if trials else DEFAULT_BUDGET)
            with deferred_interrupt() as interrupt:
                session = _Session(program, baseline, store, tags or {}, strategy, seed, interrupt, progress)
                results += session.tune_all(sites, Allowance(seconds, trials or math.inf, goal or 0.0), region is None)
            interrupted = interrupt.requested
    order = {path: number for number, path in enumerate(files)}
    results.sort(key=lambda result: (order.get(result.span.path, len(order)), result.span.line))
    return TuneResult(toolchain, Basis.METRIC if metric else Basis.REGION, bool(build), tuple(results), interrupted)


def _sites(readings: Sequence[Reading]) -> list[Site]:
    plans = [(reading.source, plan) for reading in _relevant(readings) for plan in reading.plans if plan.tunable]
    if len(plans) > MOST_REGIONS:
        raise LoopwrightError(f"there are more than {MOST_REGIONS} regions", way_out="mark some, or use --region")
    return [Site(source, plan, probe) for probe, (source, plan) in enumerate(plans)]


def _relevant(readings: Sequence[Reading]) -> Sequence[Reading]:
    """Where some file has marks, the loops of the unmarked files are not candidates."""
    return [each for each in readings if each.source.marked and (each.plans or each.refused)] or readings


def _refused(readings: Sequence[Reading]) -> Iterator[RegionResult]:
    for reading in _relevant(readings):
        for name, refusal in reading.refused:
            span = refusal.span or Span(reading.source.path, 1)
            yield RegionResult(name, span, Status.LEFT_ALONE, "it cannot be read", (refusal,))
        for plan in reading.plans:
            if not plan.tunable:
                region = plan.region
                yield RegionResult(region.name, region.span, Status.LEFT_ALONE, "no rewrite applies", plan.refusals)


def _left_alone(site: Site, reason: str) -> RegionResult:
    return RegionResult(site.region.name, site.region.span, Status.LEFT_ALONE, reason, site.plan.refusals)


@dataclass(frozen=True, slots=True)
class _Session:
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
            if reason := vacuity(self.baseline, site.probe):
                yield _left_alone(site, f"{reason}, so no variant could be checked")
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
        toolchain, original = self.program.toolchain, site.original()
        shelf = Shelf(self.store, site, toolchain, self.tags)
        openmp = bool(self.program.workload.build) or any(flag.startswith("-fopenmp") for flag in toolchain.flags)
        referee = Referee(self.program, self.baseline, original, site.probe, site.threaded and openmp)

        def on_trial(candidate: Candidate) -> None:
            trial = _trial(candidate)
            shelf.record(trial.trace, trial.outcome)
            figures = (search.best_cost, search.original_cost, search.fraction)
            self.progress(TrialEnded(site.region.name, len(search.judged), trial, self.basis, *figures))

        self.progress(Step(f"searching for variants of {site.region.name}"))
        search = Trials(site, referee, allowance, self.interrupt, on_trial)
        ranking = search.run(Search(site.plan.space, self.strategy, self.seed), shelf.choices)
        result = replace(_left_alone(site, ""), original_cost=search.original_cost, seconds=search.seconds)
        self._announce_ending(bool(ranking))

        incumbent = search.replayed if shelf.in_use else None
        ranking = with_incumbent(ranking, incumbent, referee, self.progress)
        verdict = decide(ranking, original, search.original_cost, referee, self.progress)
        for candidate in ranking:
            if isinstance(candidate.outcome, Failed):
                shelf.record(candidate.trace, candidate.outcome)
        result = replace(result, trials=tuple(map(_trial, search.judged)))
        if isinstance(verdict, str):
            reason = verdict if ranking else self._why_none_was_timed(result.trials, search.fraction)
            return replace(result, status=Status.KEPT if shelf.in_use else Status.LEFT_ALONE, reason=reason)
        winner = self._winner(verdict)
        if verdict.candidate is incumbent and incumbent.rewrite.code() == shelf.in_use:
            return replace(result, status=Status.KEPT, reason="no variant beat the stored one", winner=winner)
        path = shelf.save(verdict.candidate.rewrite, winner)
        return replace(result, status=Status.TUNED, winner=winner, stored_at=path)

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
        return "the budget ended before a variant was timed" if fraction > 0.9 else "no legal rewrite was found"

    def _winner(self, verdict: Confirmed) -> Winner:
        rewrite, trial, counts = verdict.candidate.rewrite, verdict.trial, verdict.confirmation.counts
        basis = Basis.PROGRAM if counts is None and self.basis is Basis.REGION else self.basis
        figures = (trial.difference, basis, verdict.confirmation.comparison, counts or trial.counts)
        return Winner(rewrite.recipe, verdict.candidate.trace, rewrite.regrouped, *figures)


def _trial(candidate: Candidate) -> Trial:
    assert isinstance(candidate.outcome, Timed | Failed)
    return Trial(candidate.rewrite.recipe, candidate.trace, candidate.outcome)

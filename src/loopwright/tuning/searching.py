"""One search, from its first trial to the contenders for confirming. It may be of a region or of a whole program."""

import shlex
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.deploy import Key, Platform
from loopwright.measure.metric import ratio
from loopwright.measure.outcome import Cause, Timed
from loopwright.measure.referee import Referee
from loopwright.measure.remote.program import RemoteWorkload
from loopwright.measure.toolchain import Toolchain
from loopwright.search import Search, strategy_named
from loopwright.store import key_for
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.errors import UsageError
from loopwright.tuning.interrupt import Interrupt
from loopwright.tuning.journal import Journal
from loopwright.tuning.logbook import Logbook
from loopwright.tuning.results import Basis, Note, Progress, RegionResult, Runner, Status, Step, Trial, TrialEnded
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site
from loopwright.tuning.spreading import SpreadTrials
from loopwright.tuning.trials import Trials
from loopwright.tuning.validity import Watched
from loopwright.tuning.verdict import NONE_FASTER, Confirmed, decide, promising

_LONG_RUN_SECONDS = 2.0


def require_strategy(name: str | None) -> None:
    try:
        strategy_named(name)
    except ValueError as error:
        raise UsageError(str(error)) from error


def left_alone(site: Site, reason: str) -> RegionResult:
    return RegionResult(site.region.name, site.region.span, Status.LEFT_ALONE, reason, site.plan.refusals)


def unstored_key(store: Path, path: str, name: str, toolchain: Toolchain, tags: Mapping[str, str]) -> Key:
    """What the history knows a search by whose winner does not go to the store."""
    machine, flags = toolchain.machine, shlex.join(toolchain.flags)
    platform = Platform(machine.cpu, machine.instruction_set, toolchain.title, flags, toolchain.team, 1)
    return key_for(store, path, name, 0, platform, tags)


@dataclass(frozen=True, slots=True)
class Searched:
    """`ranking` is of the timed variants."""

    site: Site
    referee: Referee
    result: RegionResult
    trials: Trials
    journal: Journal
    ranking: Sequence[Candidate]


@dataclass(frozen=True, slots=True)
class Searcher:
    runners: Runners
    strategy: str | None
    seed: int | None
    interrupt: Interrupt
    progress: Progress
    log: Logbook

    @property
    def basis(self) -> Basis:
        return Basis.METRIC if self.runners.program.workload.metric else Basis.REGION

    def search(
        self,
        site: Site,
        key: Key,
        referee: Referee,
        runner: Runner,
        allowance: Allowance,
        stored: Mapping[str, Hashable] | None = None,
    ) -> Searched:
        """The history knows it by `key`. `stored` are the choices of a variant to try early."""

        def on_trial(candidate: Candidate) -> None:
            trial = self._trial(candidate)
            costs = (self._shown(trials.best_cost), self._shown(trials.original_cost))
            figures = (*costs, ratio(trials.original_cost, trials.best_cost), trials.fraction)
            self.progress(TrialEnded(site.region.name, trials.count, trial, self.basis, *figures))

        self.progress(Step(f"searching for variants of {site.region.name}"))
        options = {"runner": runner, "strategy": self.strategy, "seed": self.seed}
        journal = Journal(self.log, key, self.runners, site, referee, options)
        workload, space = self.runners.program.workload, Watched(site.plan)
        nodes = workload.nodes if isinstance(workload, RemoteWorkload) and workload.nodes.spread else None
        parts = site, referee, allowance, self.interrupt, on_trial, journal
        trials = SpreadTrials(nodes, *parts) if nodes else Trials(*parts)
        ranking = trials.run(Search(space, self.strategy, self.seed, {}, journal.precedents()), stored)
        referee.close()
        result = replace(
            left_alone(site, ""),
            original_cost=self._shown(trials.original_cost),
            seconds=trials.seconds,
            refused_points=len(space.reasons),
            commonest_refusal=space.commonest_reason,
            runner=runner,
            steady=self.runners.baseline.run.images[site.probe].are_steady,
        )
        return Searched(site, referee, result, trials, journal, ranking)

    def best(
        self, site: Site, key: Key, referee: Referee, runner: Runner, allowance: Allowance
    ) -> tuple[RegionResult, Candidate | None]:
        """Search and confirm, and store nothing but the trials."""
        searched = self.search(site, key, referee, runner, allowance)
        verdict: Confirmed | str
        if isinstance(contenders := self.contenders(searched), str):
            verdict = contenders
        else:
            self.announce_ending()
            verdict = decide(contenders, site.original(), referee, self.progress)
        if isinstance(verdict, str):
            return self.concluded(searched, replace(searched.result, reason=verdict)), None
        winner = verdict.winner(self.runners.program.workload.metric)
        return self.concluded(searched, replace(searched.result, status=Status.TUNED, winner=winner)), verdict.candidate

    def contenders(self, searched: Searched) -> list[Candidate] | str:
        """Or the reason why there are none."""
        found = promising(searched.ranking, searched.trials.original_cost, searched.referee)
        return found or (NONE_FASTER if searched.ranking else self._why_none_was_timed(searched))

    def announce_ending(self) -> None:
        seconds = self.runners.baseline.run.ending.seconds
        if self.interrupt.requested:
            self.progress(Note("interrupted: confirming the best so far; press Ctrl-C again to stop at once"))
        if seconds > _LONG_RUN_SECONDS:
            self.progress(Note(f"confirming a winner takes at least three runs of the original, {seconds:.0f} s each"))

    def concluded(self, searched: Searched, result: RegionResult) -> RegionResult:
        """Record what the final checks found, and give `result` its trials."""
        searched.journal.conclude(searched.ranking)
        trials = searched.trials
        judged = tuple(map(self._trial, trials.judged))
        return replace(
            result, trials=judged, recalled=trials.recalled, nodes=trials.nodes_used, trade_offs=trials.trade_offs
        )

    def _why_none_was_timed(self, searched: Searched) -> str:
        failures = searched.trials.failures
        if unrepeatable := [failed for failed in failures if failed.cause is Cause.UNREPEATABLE]:
            return str(unrepeatable[0])
        if any(failed.cause is Cause.CUT_SHORT for failed in failures):
            return NONE_FASTER
        if failures:
            return f"every variant failed; the first: {failures[0]}"
        if self.interrupt.requested:
            return "the search was interrupted before a variant was timed"
        if searched.trials.fraction > 0.9:
            run = f"one run of the program takes {self.runners.baseline.run.ending.seconds:.3g} s"
            return f"the budget ended before a variant was timed; {run}, so give a longer --budget"
        return "no legal rewrite was found" if searched.site.plan.tunable else "no other values give other commands"

    def _trial(self, candidate: Candidate) -> Trial:
        outcome = candidate.outcome
        assert outcome
        if isinstance(outcome, Timed):
            outcome = replace(outcome, cost=self._shown(outcome.cost))
        return Trial(candidate.description, candidate.trace, outcome)

    def _shown(self, cost: float) -> float:
        metric = self.runners.program.workload.metric
        return metric.turned(cost) if metric else cost

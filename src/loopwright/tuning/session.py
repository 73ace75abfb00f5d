"""Sharing the budget among the regions, and searching, confirming and storing each."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loopwright.measure.referee import vacuity
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.dispatch.stage import SHARE, Dispatching, dispatched
from loopwright.tuning.results import Application, Progress, RegionResult, Status, Winner
from loopwright.tuning.runners import Runners
from loopwright.tuning.runners_up import RunnersUp
from loopwright.tuning.searching import Searched, Searcher, left_alone
from loopwright.tuning.shelf import Shelf
from loopwright.tuning.site import Site
from loopwright.tuning.succession import Succession, protection
from loopwright.tuning.together import Entry, Together
from loopwright.tuning.verdict import Confirmed, decide, with_incumbent

_WORTHWHILE_SHARE = 0.03


def together_for(runners: Runners, progress: Progress) -> Together | None:
    """None where winners need not be confirmed on the whole application."""
    workload = runners.program.workload
    as_whole = (workload.build and not workload.metric) or workload.check or workload.confirm_run
    return Together(runners, progress) if as_whole else None


@dataclass(frozen=True, slots=True)
class _Searched(Searched):
    """A region after its search. `incumbent` is the stored variant among those of the ranking."""

    shelf: Shelf
    incumbent: Candidate | None


@dataclass(frozen=True, slots=True)
class Session:
    searcher: Searcher
    store: Path
    anchor: Path
    tags: Mapping[str, str]
    tuned_with: Mapping[str, Any]
    keep: int | None = None
    dispatching: Dispatching = field(default_factory=Dispatching)

    @property
    def runners(self) -> Runners:
        return self.searcher.runners

    @property
    def progress(self) -> Progress:
        return self.searcher.progress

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
        self.searcher.announce_ending()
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
                results.append(left_alone(site, f"{reason}, so no variant could be checked"))
            elif skip_cold and not site.source.marked and share < _WORTHWHILE_SHARE:
                results.append(left_alone(site, f"it takes only {share:.1%} of the time in loops"))
            else:
                weights[probe] = max(share, _WORTHWHILE_SHARE)
        return results, weights

    def _searches(self, weights: Mapping[int, float], allowance: Allowance) -> Iterator[_Searched | RegionResult]:
        """Time that one region does not use goes to the rest."""
        interrupt = self.searcher.interrupt
        left = allowance.seconds - self.runners.set_up(list(weights), allowance, lambda: interrupt.requested)
        for number, probe in enumerate(weights):
            site = self.runners.sites[probe]
            if interrupt.requested or left <= 0:
                why = "the search was interrupted" if interrupt.requested else "the budget was spent"
                yield left_alone(site, f"{why} before its turn")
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
                return replace(left_alone(site, reason), status=Status.KEPT)
            return left_alone(site, f"{reason}; it is out of date, so no build uses it (`loopwright store refresh`)")
        referee, runner = self.runners.referee(site.probe)
        if not self.runners.is_watched(site.probe) and (blind := referee.strict.blindness()):
            return left_alone(site, f"{blind.detail}, so no variant could be checked")

        started, is_picking = time.monotonic(), shelf.stored and shelf.stored.runners_up and self.keep is None
        mix = None if is_picking else self.dispatching.mix(site, self.runners, allowance)
        surveyed, own = time.monotonic() - started, allowance.part(1 - SHARE) if mix else allowance
        found = self.searcher.search(site, shelf.key, referee, runner, own, shelf.choices)
        incumbent = next((each for each in found.ranking if each is found.trials.replayed and shelf.holds(each)), None)
        ranking = with_incumbent(found.ranking, incumbent, referee, self.progress)
        result = found.result
        if mix and not self.searcher.interrupt.requested:
            rest = replace(allowance.part(SHARE), seconds=allowance.seconds - surveyed - result.seconds)
            dispatch, tree = dispatched(self.searcher, found, ranking, mix, rest)
            result = replace(result, dispatch=dispatch, seconds=surveyed + result.seconds + dispatch.seconds)
            ranking = [tree, *ranking] if tree else ranking
        return _Searched(site, referee, result, found.trials, found.journal, ranking, shelf, incumbent)

    def _entry(self, searched: _Searched, as_whole: bool) -> Entry | Confirmed | str:
        """With the user's own build, which may be long, winners share their builds and runs wherever they can."""
        site, referee, workload = searched.site, searched.referee, self.runners.program.workload
        if isinstance(contenders := self.searcher.contenders(searched), str):
            return contenders
        plain = not (site.plan.parameters or any(each.version.unproved or each.version.commands for each in contenders))
        whole_calls = not self.runners.baseline.run.counts[site.probe].unfinished_calls
        if workload.build and not workload.metric and plain and whole_calls and self.runners.is_watched(site.probe):
            return Entry(site, referee, contenders)
        self.searcher.announce_ending()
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
        return self.searcher.concluded(searched, result)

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
        keeper = RunnersUp(*place, metric, self.progress, lambda: self.searcher.interrupt.requested)
        return keeper.keep(count, best, winner, searched.ranking)

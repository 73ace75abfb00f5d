"""Choosing for each region the cheapest way to run its trials that is safe."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.baseline import Baseline, first_run, run_original
from loopwright.measure.inplace.forks import hold
from loopwright.measure.inplace.host import Host
from loopwright.measure.inplace.ranks import Ranks
from loopwright.measure.inplace.referee import SampledReferee
from loopwright.measure.inplace.sample import Stop, sample
from loopwright.measure.inplace.stops import Stage
from loopwright.measure.outcome import Abandoned
from loopwright.measure.probe import Orders
from loopwright.measure.process import GiveUp
from loopwright.measure.program import Program
from loopwright.measure.referee import Referee, trial_seconds
from loopwright.measure.run import Limits, Run
from loopwright.measure.whole.referee import WholeReferee
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.hosting import hosted
from loopwright.tuning.results import Note, Progress, Runner, Step
from loopwright.tuning.site import Site, probe_all

_HOST_BUILDS = 3
"""Outlining and building the host take about as long as this many plain builds."""
_FORKING_SECONDS = 0.3
_WORTHWHILE = 1.5
_LONG_CALL_SECONDS = 3.0
_SHORT_CALL_SECONDS = 1e-3
_MANY_CALLS = 100
_FEWEST_TRIALS = 4
_RACE_TIMINGS = 6
_MAKING_SECONDS = 1.0
_QUICK_RUN_SECONDS = 3.0


@dataclass(slots=True)
class Runners:
    """`sites` are the regions by their probes' numbers, with their functions where the `host` has them."""

    program: Program
    baseline: Baseline
    sites: dict[int, Site]
    progress: Progress
    host: Host | None = None
    _pace: Run | None = None
    _stages: dict[int, Stage] = field(default_factory=dict)

    @staticmethod
    def start(program: Program, sites: Sequence[Site], progress: Progress) -> Runners:
        """Run the original. A build of the user's may be long, so the host stands in if it has every region."""
        started, by_probe = time.monotonic(), {site.probe: site for site in sites}
        own_build = program.workload.build and not program.workload.metric
        host, guests = _hosted(program, sites, progress) if own_build else (None, [])
        progress(Step("running the original once, on top of the budget"))
        baseline = None
        if host and len(guests) == len(sites):
            try:
                baseline = first_run(program, host.binary, list(by_probe), time.monotonic() - started)
            except LoopwrightError as error:
                baseline, host = run_original(program, probe_all(sites), list(by_probe)), None
                progress(Note(_rebuilt_because(sites[0], f"with its nests outlined and {error.reason}")))
        if baseline and (unseen := [site for site in guests if not baseline.run.counts[site.probe].calls]):
            # Another region's library may hold its own copy of the function around such a one.
            baseline, guests = None, [site for site in guests if site not in unseen]
        by_probe |= {site.probe: site for site in guests if host}
        baseline = baseline or run_original(program, probe_all(sites), list(by_probe))
        informed = {probe: _informed(site, baseline) for probe, site in by_probe.items()}
        return Runners(program, baseline, informed, progress, host)

    def set_up(self, probes: Sequence[int], allowance: Allowance, give_up: GiveUp) -> float:
        """Get ready for the trials of these regions. Returns the seconds that count against the budget."""
        started, workload = time.monotonic(), self.program.workload
        if not (workload.build or workload.metric):
            paying = [self.sites[probe] for probe in probes if self._pays(probe, allowance)]
            self.host, guests = _hosted(self.program, paying, self.progress)
            self.sites |= {site.probe: site for site in guests}
        samples = {probe: stops for probe in probes if self.sites[probe].functions and (stops := self._sample(probe))}
        if self.host and samples:
            self._make_stages(self.host, samples, give_up)
        if self.host and self._is_quick and any(probe not in self._stages for probe in probes):
            self._pace = self._fastest_run(self.host, probes)
        return 0.0 if workload.build else time.monotonic() - started

    def referee(self, probe: int) -> tuple[Referee, Runner]:
        site = self.sites[probe]
        if self.host and (stage := self._stages.get(probe)):
            runner = Runner.RANKS if isinstance(stage, Ranks) else Runner.FORK
            return SampledReferee(self.host, self.baseline, site.original(), stage), runner
        blank, host = None if self.is_watched(probe) else site.blank(), self.host if site.functions else None
        referee = (WholeReferee if site.plan.parameters else Referee)(
            self.program,
            self.baseline,
            site.original(),
            probe,
            self.is_threaded(probe),
            blank,
            host,
            self._pace if host else None,
        )
        return referee, Runner.RELOAD if host else Runner.REBUILD

    def is_watched(self, probe: int) -> bool:
        return self.sites[probe].plan.watched and not self.baseline.run.counts[probe].aside

    def is_threaded(self, probe: int) -> bool:
        """The user's own OpenMP runs the region."""
        site = self.sites[probe]
        toolchain = self.program.toolchain.for_file(site.source.path)
        return site.threaded and toolchain.family.has_openmp(toolchain.flags)

    def close(self) -> None:
        for stage in self._stages.values():
            stage.close()

    def least_seconds(self, probe: int) -> float:
        """A region that gets less of the budget than this would have too few trials to be worth starting."""
        run, rebuilt = self.baseline.run.ending.seconds, not self.sites[probe].functions
        forked = probe in self._stages and not self._stages[probe].batch
        build = self.baseline.build_seconds if rebuilt else 0
        return _FEWEST_TRIALS * (build + _MAKING_SECONDS + (0 if forked else run))

    @property
    def _is_quick(self) -> bool:
        return self.baseline.run.ending.seconds < _QUICK_RUN_SECONDS

    def _fastest_run(self, host: Host, probes: Sequence[int]) -> Run | None:
        """The first run also recorded memory, and may have been cold."""
        runs = []
        for _ in range(2):
            with self.program.run(
                host.binary, dict.fromkeys(probes, Orders()), Limits(self.baseline.wall_limit())
            ) as run:
                if not run.failure:
                    runs.append(run)
        return min(runs, key=lambda run: run.ending.seconds, default=None)

    def _sample(self, probe: int) -> list[Stop]:
        """Empty where a call cannot be repeated: it is not known what it writes, or other threads take part.

        Very short calls depend on what has run just before, so they too are timed in whole runs if those are quick.
        """
        counts, images = self.baseline.run.counts[probe], self.baseline.run.images[probe]
        if self.program.workload.timing.needs_whole_runs or self.program.workload.further:
            return []
        in_a_team = self.is_threaded(probe) and self.program.toolchain.team > 1
        if not (self.is_watched(probe) and counts.marks) or counts.unfinished_calls or in_a_team:
            return []
        are_short = counts.calls >= _MANY_CALLS and median(mark.seconds for mark in counts.marks) < _SHORT_CALL_SECONDS
        if are_short and self._is_quick and counts.ranks == 1:
            return []
        return sample(probe, counts, images, one_nest=len(self.sites[probe].plan.excerpts) == 1)

    def _pays(self, probe: int, allowance: Allowance) -> bool:
        """Whether trials in place would be clearly more than plain ones, or the calls are long enough for slices."""
        if not (stops := self._sample(probe)):
            return False
        counts, build = self.baseline.run.counts[probe], self.baseline.build_seconds
        first, last = counts.period
        once = _HOST_BUILDS * build + first + (last - first) * (stops[-1].call - 1) / counts.calls
        each = build + _FORKING_SECONDS + sum(stop.seconds for stop in stops)
        plain = build + trial_seconds(self.program, self.baseline, probe)
        if max(stop.seconds for stop in stops) > _LONG_CALL_SECONDS:
            return once < allowance.seconds / 4
        trials = min(allowance.trials, (allowance.seconds - once) / each)
        timings = trials + _RACE_TIMINGS if allowance.seconds == math.inf and trials > 1 else trials
        return 0 < trials < math.inf and (once + timings * each) * _WORTHWHILE < timings * plain

    def _make_stages(self, host: Host, samples: dict[int, list[Stop]], give_up: GiveUp) -> None:
        if any(self.baseline.run.counts[probe].ranks > 1 for probe in samples):
            self._stages = {probe: Ranks(host, self.baseline, stops) for probe, stops in samples.items()}
            return
        self.progress(Step("running the program up to the calls at which trials will fork"))
        try:
            stages = hold(host, self.baseline, samples, give_up)
        except Abandoned:
            return
        self._stages = {probe: stage for probe, stage in stages.items() if not isinstance(stage, str)}
        for reason in dict.fromkeys(stage for stage in stages.values() if isinstance(stage, str)):
            names = ", ".join(self.sites[probe].region.name for probe in stages if stages[probe] == reason)
            self.progress(Note(f"the program is run for each trial of {names}, since {reason}"))


def _informed(site: Site, baseline: Baseline) -> Site:
    """A user's recipe keeps the space that it was checked against."""
    if site.plan.recipe:
        return site
    return replace(site, plan=replace(site.plan, recorded=baseline.run.values(site.probe)))


def _hosted(program: Program, sites: Sequence[Site], progress: Progress) -> tuple[Host | None, list[Site]]:
    """Parameters may bear on the whole program, and a GPU's context outlives no fork, so neither is tried in place."""
    if sites := [site for site in sites if program.is_local and not (site.plan.parameters or site.plan.target.gpu)]:
        progress(Step("building the program once, with its nests outlined"))
    host, guests, unfit = hosted(program, sites)
    for site, reason in unfit.items():
        progress(Note(_rebuilt_because(site, reason)))
    return host, guests


def _rebuilt_because(site: Site, reason: str) -> str:
    return f"{site.region.span}: {site.region.name}: the program is built and run for each trial, since {reason}"

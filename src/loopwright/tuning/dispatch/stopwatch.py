"""Timing versions of a nest in whole runs of the program, each case by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from loopwright.measure.build import Binary
from loopwright.measure.outcome import Failed
from loopwright.measure.probe import Counts, Orders
from loopwright.measure.process import GiveUp
from loopwright.measure.run import Limits
from loopwright.measure.sources import Mode
from loopwright.tuning.dispatch.code import Leaf
from loopwright.tuning.dispatch.mix import Mix
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site

Lineup = Sequence[Leaf]
"""A version for each case, and then one for all other calls."""


@dataclass(frozen=True, slots=True)
class Stopwatch:
    """The region's other nests are as in `base`."""

    runners: Runners
    site: Site
    mix: Mix
    base: Rewrite
    give_up: GiveUp

    def build(self, lineups: Sequence[Lineup]) -> list[Binary | Failed]:
        cases = [{name: case.features[name] for name in self.mix.identifying} for case in self.mix.cases]
        codes = (self.mix.fork.timing(self.base, cases, lineup) for lineup in lineups)
        jobs = [(self.site.with_code(code, self.site.helpers(code)), None) for code in codes]
        return self.runners.program.build_all(jobs, Mode.TIME_ONLY, self.give_up, 3 * self.runners.baseline.build_limit)

    def run(self, binary: Binary | Failed) -> list[Counts] | Failed:
        if isinstance(binary, Failed):
            return binary
        orders, limits = dict.fromkeys(range(len(self.mix.cases)), Orders()), Limits(self.runners.baseline.wall_limit())
        with self.runners.program.run(binary, orders, limits, counted=False, give_up=self.give_up) as run:
            return run.failure or list(run.counts.values())


def call_seconds(counts: Counts) -> float | None:
    return max(counts.seconds, 1e-9) / counts.calls if counts.calls else None

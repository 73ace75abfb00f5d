"""Judging by the time of whole runs, since a parameter may bear on any part of a program."""

from dataclasses import replace
from typing import Any

from loopwright.measure import output
from loopwright.measure.baseline import Baseline, Version
from loopwright.measure.build import Binary
from loopwright.measure.outcome import Failed, Outcome
from loopwright.measure.process import GiveUp, never
from loopwright.measure.program import Program
from loopwright.measure.referee import Confirmation, Referee
from loopwright.measure.run import Limits, Run
from loopwright.measure.whole.program import is_loose

_SLACK_SECONDS = 0.1
"""The start of a process varies far more than a loop does."""


class WholeReferee(Referee):
    """What the region writes is still compared."""

    def __init__(self, program: Program, baseline: Baseline, *others: Any) -> None:
        super().__init__(program, replace(baseline, run=_as_whole(baseline.run)), *others)

    def confirm(self, old: Version, new: Version, *, whole: bool = False) -> Confirmation | Failed:
        return super().confirm(old, new, whole=True)

    def _run(self, binary: Binary, best: float, give_up: GiveUp) -> Run:
        hung, slow = self._baseline.wall_limit(), self._limit(best) + _SLACK_SECONDS
        run = self._program.run(binary, {self._region: self._orders}, Limits(min(hung, slow)), give_up=give_up)
        return replace(_as_whole(run), too_slow=run.ending.status is None and slow < hung)


class OutputReferee(WholeReferee):
    """For a program with no region, all of whose runs keep their output. Trials and confirming runs are judged."""

    def judge(self, variant: Version, binary: Binary, best: float, give_up: GiveUp = never) -> Outcome:
        with self._run(binary, best, give_up) as run:
            if isinstance(outcome := self._outcome(run, best), Failed):
                return outcome
            is_doubtful = outcome.cost < best or (variant.commands and is_loose(variant.commands))
            failed = self._wrong_output(variant, binary, run)
        return (self.check_strictly(variant, 0, give_up) if is_doubtful else None) or failed or outcome

    def _wrong_output(self, variant: Version, binary: Binary, run: Run) -> Failed | None:
        workload, reference = self._program.workload, self._baseline.run.written
        if workload.check:
            return self._program.check(binary, run)
        assert reference and run.written
        is_other = output.mismatch(reference, run.written, self.strict.noise, workload.metric, 0.0, workload.further)
        return self.strict.of_output(run, variant.regrouped) if is_other else None


def _as_whole(run: Run) -> Run:
    counts = {region: replace(each, seconds=run.ending.seconds, events=()) for region, each in run.counts.items()}
    return replace(run, counts=counts)

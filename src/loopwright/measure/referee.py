"""Judging the variants of one region: is the answer right, and what does it cost?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from loopwright.measure.baseline import Baseline, Version
from loopwright.measure.build import Binary, side_by_side
from loopwright.measure.confirm import Comparison
from loopwright.measure.images import Difference, Images, compare
from loopwright.measure.inplace.host import Host
from loopwright.measure.metric import TIME
from loopwright.measure.outcome import Cause, Failed, Outcome, Timed, TrialFailed
from loopwright.measure.probe import Counts, Orders
from loopwright.measure.process import GiveUp, never
from loopwright.measure.program import Program
from loopwright.measure.race import can_be_probed, racing
from loopwright.measure.run import Limits, Run
from loopwright.measure.sources import Mode, Texts
from loopwright.measure.strict import StrictCheck

_CLEARLY_SLOWER = 2.0
_PREFIX_SECONDS = 0.5
_QUICK_RUN_SECONDS = 0.3
_SLOWEST_PACE = 2.0
_PACED_SECONDS = 0.1
"""One wait for the scheduler would make a shorter run seem slow throughout."""


@dataclass(frozen=True, slots=True)
class Confirmation:
    """`counts` are those of one run of the variant, or None if the whole program was measured with no probes."""

    comparison: Comparison
    counts: Counts | None


def vacuity(baseline: Baseline, region: int, watched: bool = True) -> str | None:
    """Why comparing what the region writes would prove nothing, if that is so."""
    counts, images = baseline.run.counts[region], baseline.run.images[region]
    if not counts.calls:
        return "the region never ran to its end" if counts.unfinished_calls else "the region never ran"
    if not watched:
        return None
    if not images.calls:
        return "the region wrote no memory that could be watched"
    if not images.are_telling(images.calls):
        return "the region wrote only zeros or NaN"
    return None


class Referee:
    """`threaded`: the region runs inside the user's own threads, so answers are compared in runs on one thread.

    `blank` is given for a region whose memory cannot be watched: the files with that region left out.
    With a `host`, a trial runs that with the variant as a library, and the program is not built again.
    `pace` is an undisturbed run of the original. If most of it lies outside the region, that part tells how slowly
    the machine ran during each trial.
    `batch` is the number of variants that it likes to get at once, where it times them together.
    `original_costs` and `confirmations`, each of an old and a new version, are kept for the history.
    """

    batch: int | None = None
    final_check = "with strict arithmetic"

    def __init__(
        self,
        program: Program,
        baseline: Baseline,
        original: Version,
        region: int,
        threaded: bool,
        blank: Texts | None = None,
        host: Host | None = None,
        pace: Run | None = None,
    ) -> None:
        self._host = host
        self._program = program
        self._baseline = baseline
        self._region = region
        self._counts = baseline.run.counts[region]
        self._serial = threaded
        self._tolerance = 1.0
        self.strict = StrictCheck(program, baseline, original, [region], threaded, blank)
        self.by_metric = program.workload.metric is not None
        self.metrics = program.workload.metrics
        self.original_figures = self._figures(baseline.run, self._counts.seconds)
        self.original_costs: list[float] = []
        self.confirmations: list[tuple[Version, Version, Confirmation]] = []

        self._may_stop = _may_stop(program, self._counts)
        may_pace = not (self._may_stop or program.workload.timing.needs_whole_runs)
        is_paced = pace and may_pace and max(2 * pace.counts[region].seconds, _PACED_SECONDS) < pace.ending.seconds
        self._pace = pace if is_paced and not self._counts.aside else None
        images = baseline.run.images[region]
        useful = [call for call in images.calls if images.evidence(call) or images.is_steady(call)]
        calls, seconds = _prefix(self._counts, min(useful, default=1)) if self._may_stop else (0, self._counts.seconds)
        self._scale = self._counts.seconds / seconds if seconds else 1.0
        self._watched_call = max(
            (call for call in useful if call <= (calls or math.inf)), key=images.evidence, default=0
        )
        self._orders = Orders(watched_call=self._watched_call, last_call=calls)
        self._reference: Images | None = None if threaded else images

    def original_cost(self, give_up: GiveUp = never) -> float:
        """The first run may have been cold or unlucky, so a quick program gets two more."""
        if self._pace:
            return self._pace.counts[self._region].seconds
        costs = [self._baseline.run.cost(self._counts.seconds, self._region)]
        if self._baseline.run.ending.seconds < _QUICK_RUN_SECONDS:
            outcomes = [self.time(self._baseline.binary, math.inf, give_up) for _ in range(2)]
            costs += [outcome.cost for outcome in outcomes if isinstance(outcome, Timed)]
            for outcome in outcomes:
                if isinstance(outcome, Timed) and outcome.cost == min(costs) and len(self.metrics) > 1:
                    self.original_figures = dict(outcome.figures)
        self.original_costs = costs
        return min(costs)

    @property
    def original_seconds(self) -> float:
        """About how long `time_original` takes."""
        return trial_seconds(self._program, self._baseline, self._region)

    def time_original(self, give_up: GiveUp = never) -> Outcome:
        return self.time(self._host.binary if self._host else self._baseline.binary, math.inf, give_up)

    def build(self, variants: Sequence[Version], give_up: GiveUp = never) -> list[Binary | Failed]:
        def build(job: tuple[Version, Texts | None], give_up: GiveUp) -> Binary | Failed:
            (variant, outlined), limit = job, self._baseline.build_limit
            binary = self._host.loading(self._region, outlined, give_up) if self._host and outlined else None
            # Replaced code may use variables that the outlined function does not get.
            if binary is None or (variant.unproved and isinstance(binary, Failed)):
                return self._program.build(variant.probed, Mode.WATCHED, give_up, limit, variant.commands)
            return binary

        return side_by_side(build, [(each, each.outlined() if self._host else None) for each in variants], give_up)

    def prepare(self, binaries: Sequence[Binary], give_up: GiveUp = never) -> None:
        """These are about to be judged or timed, each once."""

    def judge(self, variant: Version, binary: Binary, best: float, give_up: GiveUp = never) -> Outcome:
        """Time a variant and screen its answer. `best` is the least cost so far."""
        with self._run(binary, best, give_up) as run:
            outcome = self._outcome(run, best)
            if isinstance(outcome, Failed):
                return outcome
            if failed := self._lack_of_variant(variant, outcome):
                return failed
            difference = self._screen(binary, run, give_up) if self._watched_call else Difference()
        return self._screened(variant, outcome, difference, best, give_up)

    def time(self, binary: Binary, best: float, give_up: GiveUp = never) -> Outcome:
        """Run as in a trial, without looking at the answer."""
        with self._run(binary, best, give_up) as run:
            return self._outcome(run, best)

    def check_strictly(self, variant: Version, variant_call: int, give_up: GiveUp = never) -> Failed | None:
        """`variant_call` is a call in which the guards are known to pass."""
        return self.strict(variant, variant_call, give_up=give_up)

    def confirm(self, old: Version, new: Version, *, whole: bool = False) -> Confirmation | Failed:
        """Race fresh builds over all calls of the region, or else as whole programs."""
        whole = whole or self.metrics[0].is_printed or not can_be_probed(self._counts)
        builds = [(each.bare() if whole else each.probed, each.commands) for each in (old, new)]
        orders = {} if whole else {self._region: Orders(last_call=self._counts.calls if self._may_stop else 0)}
        try:
            with racing(self._program, self._baseline, builds, orders, partial(self._wrong_output, new)) as race:
                if whole:
                    found = Confirmation(race.of_program(), None)
                else:
                    found = Confirmation(race.of_region(self._region), race.new_counts(self._region))
        except TrialFailed as error:
            return error.failed
        self.confirmations.append((old, new, found))
        return found

    def close(self) -> None:
        """No more trials will come."""

    def _wrong_output(self, variant: Version, binary: Binary, run: Run) -> Failed | None:
        """Where a region is watched, the strict check has seen to that."""
        return None

    def _lack_of_variant(self, variant: Version, outcome: Timed) -> Failed | None:
        if variant.unproved and outcome.counts.unfinished_calls and not outcome.counts.calls:
            return Failed(Cause.WRONG_ANSWER, "it jumps out of the region, where the original runs to the end")
        if variant.rewritten and not outcome.counts.variant_calls:
            return Failed(Cause.GUARDS_NEVER_PASSED, "every call ran the original loop")
        return None

    def _screened(
        self, variant: Version, timed: Timed, difference: Difference, best: float, give_up: GiveUp
    ) -> Outcome:
        # Wrong code is often fast, and as the leader it would get right variants cut short.
        doubtful = variant.unproved or (variant.commands is not None and timed.cost < best)
        # An ill-conditioned kernel magnifies the effect of fused operations, so only strict arithmetic can tell.
        if doubtful or difference.excess > self._tolerance:
            if failed := self.check_strictly(variant, timed.counts.first_variant_call, give_up):
                return failed
            self._tolerance = max(self._tolerance, 4 * difference.excess)
        return replace(timed, difference=difference.largest)

    def _cost_limit(self, best: float) -> float:
        if self.metrics != (TIME,) or self._counts.unfinished_calls:
            return math.inf
        return min(_CLEARLY_SLOWER * best, 1.5 * max(best, self._counts.seconds))

    def _limit(self, best: float) -> float:
        return self._cost_limit(best) / self._scale * (_SLOWEST_PACE if self._pace else 1) + 0.01

    def _run(self, binary: Binary, best: float, give_up: GiveUp) -> Run:
        limits = Limits(self._baseline.wall_limit(), self._limit(best))
        return self._program.run(binary, {self._region: self._orders}, limits, give_up=give_up)

    def _outcome(self, run: Run, best: float) -> Outcome:
        if run.too_slow:
            return Failed(Cause.CUT_SHORT, at_least=self._limit(best) * self._scale)
        counts = run.counts[self._region]
        scale = self._elsewhere(self._pace) / self._elsewhere(run) if self._pace else self._scale
        seconds = counts.seconds * scale
        figures = self._figures(run, seconds)
        return run.failure or Timed(run.cost(seconds, self._region), counts, run.ending.seconds, figures=figures)

    def _figures(self, run: Run, seconds: float) -> dict[str, float]:
        return run.figures(self._region) | ({TIME.name: seconds} if len(self.metrics) > 1 else {})

    def _elsewhere(self, run: Run) -> float:
        return max(run.ending.seconds - run.counts[self._region].seconds, 1e-9)

    def _screen(self, binary: Binary, timed: Run, give_up: GiveUp) -> Difference:
        def serially(binary: Binary) -> Run:
            orders = replace(self._orders, last_call=self._watched_call if self._may_stop else 0)
            limits = Limits(self._baseline.wall_limit(3 * self._program.toolchain.team))
            return self._program.run(binary, {self._region: orders}, limits, timed=False, serial=True, give_up=give_up)

        self._reference = self._reference or serially(self._baseline.binary).images[self._region]
        if not self._serial:
            return compare(self._reference, timed.images[self._region], [self._watched_call])
        with serially(binary) as run:
            return compare(self._reference, run.images[self._region], [self._watched_call])


def trial_seconds(program: Program, baseline: Baseline, region: int) -> float:
    """About how long the run of a plain trial is."""
    counts = baseline.run.counts[region]
    if not _may_stop(program, counts):
        return baseline.run.ending.seconds
    first, last = counts.period
    return first + (last - first) * _prefix(counts, 1)[0] / counts.calls


def _may_stop(program: Program, counts: Counts) -> bool:
    """A shell command may go on after the program, and a metric is printed at its end."""
    return bool(counts.calls) and not (program.workload.run or program.workload.metrics != (TIME,) or counts.aside)


def _prefix(counts: Counts, at_least: int) -> tuple[int, float]:
    """The fewest calls that take long enough to time and are about as long as the rest, with their time.

    A misleading prefix can cost a better variant, but never give a false gain: confirmation runs all calls.
    """
    for power, seconds in enumerate(counts.seconds_by_power):
        calls = 1 << power
        typical = 0.75 < (seconds / calls) / (counts.seconds / counts.calls or math.inf) < 1.33
        if calls >= max(at_least, 8) and seconds >= _PREFIX_SECONDS and typical:
            return calls, seconds
    return counts.calls, counts.seconds

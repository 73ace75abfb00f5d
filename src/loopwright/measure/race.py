"""Two builds, run in alternation. Every question that is asked of a race is answered from the same runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count

from loopwright.measure.baseline import Baseline
from loopwright.measure.build import Binary, Commands
from loopwright.measure.confirm import Comparison, confirm
from loopwright.measure.outcome import Failed, TrialFailed, or_raise
from loopwright.measure.probe import Counts, Orders
from loopwright.measure.program import Program
from loopwright.measure.run import Limits, Run
from loopwright.measure.sources import Mode, Texts

_SHORTEST_CALL = 2e-6
PATIENCE_SECONDS = 120.0
_OLD, _NEW = 0, 1

Screen = Callable[[Binary, Run], Failed | None]
"""Looks at what a run of the new program has just written."""


def can_be_probed(counts: Counts) -> bool:
    """Probes distort very short calls, miss those that never end, and cannot tell how other threads overlap."""
    return not (counts.unfinished_calls or counts.aside or counts.seconds < counts.calls * _SHORTEST_CALL)


class Race:
    def __init__(
        self,
        program: Program,
        baseline: Baseline,
        binaries: Sequence[Binary],
        orders: Mapping[int, Orders],
        screen: Screen,
    ) -> None:
        self._screen = screen
        self._program = program
        self._baseline = baseline
        self._binaries = binaries
        self._orders = orders
        self._laps: tuple[list[Run], ...] = [], []

    def of_program(self) -> Comparison:
        return self._compare(lambda run: run.cost(run.ending.seconds), _OLD, _NEW)

    def of_region(self, region: int) -> Comparison:
        return self._compare(lambda run: run.cost(run.counts[region].seconds, region), _OLD, _NEW)

    def is_lost(self) -> bool:
        """Whether the new program is slower beyond doubt."""
        return self._compare(lambda run: run.cost(run.ending.seconds), _NEW, _OLD).faster

    def new_counts(self, region: int) -> Counts:
        return self._laps[_NEW][-1].counts[region]

    def _compare(self, cost: Callable[[Run], float], old: int, new: int) -> Comparison:
        def costs(side: int) -> Callable[[], float]:
            laps = count()
            return lambda: cost(self._lap(side, next(laps)))

        seconds, is_metric = self._baseline.run.ending.seconds, bool(self._program.workload.metric)
        pairs = PATIENCE_SECONDS / (2 * max(seconds, 1e-3))
        return confirm(costs(old), costs(new), may_be_exact=is_metric, most_pairs=pairs, run_seconds=seconds)

    def _lap(self, side: int, number: int) -> Run:
        if number == len(self._laps[side]):
            self._laps[side].append(self._run(self._binaries[side]))
        return self._laps[side][number]

    def _run(self, binary: Binary) -> Run:
        with self._program.run(binary, self._orders, Limits(self._baseline.wall_limit()), counted=False) as run:
            if failed := run.failure or (binary is self._binaries[_NEW] and self._screen(binary, run)):
                raise TrialFailed(failed)
            return run


@contextmanager
def racing(
    program: Program,
    baseline: Baseline,
    builds: Sequence[tuple[Texts, Commands | None]],
    orders: Mapping[int, Orders],
    screen: Screen = lambda binary, run: None,
) -> Iterator[Race]:
    """Fresh builds of the old and the new program, with no probes unless there are `orders`. Raises `TrialFailed`."""
    built = program.build_all(builds, Mode.TIME_ONLY if orders else Mode.BARE)
    try:
        yield Race(program, baseline, [or_raise(binary) for binary in built], orders, screen)
    finally:
        for binary in built:
            if isinstance(binary, Binary):
                binary.discard()

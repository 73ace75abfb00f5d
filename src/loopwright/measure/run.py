"""One run of a program: its limits, and what is read from the files that it leaves."""

import math
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from loopwright.measure import cuda, process
from loopwright.measure.build import Binary
from loopwright.measure.images import Images
from loopwright.measure.metric import Metric
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.output import STDOUT, Output, contents
from loopwright.measure.probe import Board, Counts
from loopwright.measure.process import Ending
from loopwright.measure.values import Recorded, recorded
from loopwright.measure.workload import Workload


@dataclass(frozen=True, slots=True)
class Limits:
    """Seconds for the whole run, and for each probed region within it."""

    wall: float = math.inf
    region: float = math.inf


@dataclass(frozen=True, slots=True)
class Run:
    """`too_slow`: a region passed its limit. The images last until the run's `with` block ends.

    `metric` is the cost by the user's metric, if there is one, or why the output gives none. `output` is the last of
    what was printed; `written` is all that was printed and written, if that was asked for.
    Of several metrics, `printed` has those by name. `counter` is the metric, if that is one of the kernel's.
    `kernels` is what those on a GPU report.
    """

    ending: Ending
    too_slow: bool
    counts: Mapping[int, Counts]
    images: Mapping[int, Images]
    metric: float | str | None
    output: str
    written: Output | None
    directory: Path
    printed: Mapping[str, float] = field(default_factory=dict)
    counter: Metric | None = None
    kernels: Mapping[str, float] = field(default_factory=dict)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def discard(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

    def values(self, region: int) -> Recorded:
        """They are recorded where its orders ask for a sample."""
        return recorded(self.directory, region)

    def figures(self, region: int | None = None) -> dict[str, float]:
        """Its counters and printed metrics by name. What a region's probe could not count is the whole program's."""
        own = dict(() if region is None else self.counts[region].events)
        return {**self.ending.events, **own, **self.kernels, **self.printed}

    def cost(self, seconds: float, region: int | None = None) -> float:
        """The metric's if there is one, for a run with no failure."""
        if self.counter:
            return self.counter.turned(self.figures(region)[self.counter.name])
        return self.metric if isinstance(self.metric, float) else max(seconds, 1e-9)

    @property
    def failure(self) -> Failed | None:
        if self.ending.status == 0:
            return Failed(Cause.CRASHED, self.metric + self._last_words) if isinstance(self.metric, str) else None
        if self.too_slow:
            return Failed(Cause.CUT_SHORT)
        cause = Cause.HUNG if self.ending.status is None else Cause.CRASHED
        return Failed(cause, f"the program {self.ending}{self._last_words}")

    @property
    def _last_words(self) -> str:
        return f":\n{self.output}" if self.output else ""


def read_run(
    binary: Binary, board: Board, regions: Collection[int], ending: Ending, too_slow: bool, keep_output: bool
) -> Run:
    directory, counts = board.folder, {region: board.counts(region) for region in regions}
    images = {region: board.images(region) for region in regions}
    written = _output(binary, directory / "output", directory / "errors") if keep_output else None
    run = Run(ending, too_slow, counts, images, None, last_words(directory), written, directory)
    return replace(run, kernels=cuda.reported(directory / cuda.REPORT))


def with_metrics(run: Run, workload: Workload, timed: bool) -> Run:
    first, printed = workload.metric, {}
    for metric in workload.metrics:
        if metric.is_printed:
            cost = metric.cost(_text(run.directory / "output"), _text(run.directory / "errors"))
            if isinstance(cost, str):
                return replace(run, metric=cost)
            printed[metric.name] = metric.turned(cost)
    run = replace(run, printed=printed) if workload.further else run
    if not first or not (first.is_printed or timed):
        return run
    if first.name not in (found := {**run.ending.events, **printed}):
        return replace(run, metric=f"the kernel had no counter free for {first.name}")
    return replace(run, metric=first.turned(found[first.name]), counter=first if first.is_counter else None)


def _text(log: Path) -> str:
    return log.read_text(errors="replace")


def last_words(directory: Path) -> str:
    return "\n".join(filter(None, (process.tail(directory / name) for name in ("output", "errors"))))


def _output(binary: Binary, log: Path, errors: Path) -> Output:
    paths = {f"the file {name}": path for name, path in binary.folder.written().items()} | {STDOUT: log}
    return Output({name: contents(path, binary.directory) for name, path in paths.items()}, _text(errors))

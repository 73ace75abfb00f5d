"""The first run of the original, which everything later is measured against."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from loopwright.ir.errors import LoopwrightError
from loopwright.measure import stdin
from loopwright.measure.build import Binary, Commands
from loopwright.measure.outcome import Failed
from loopwright.measure.probe import Orders
from loopwright.measure.program import Program
from loopwright.measure.run import Limits, Run
from loopwright.measure.sources import Mode, Texts

SAMPLE_BYTES = 256 << 20


@dataclass(frozen=True, slots=True)
class Version:
    """A state of the program's files: with probes around one region, and as they would be deployed.

    Few versions get as far as needing `bare`, so it is made on demand. `commands` are None for the user's own
    build. A version that is not `rewritten` differs only in those. `regrouped`: its sums may be rounded differently.
    Where the region is outlined, `outlined` gives the files of its library, and `sliced` those of one that runs only
    the first of its iterations.
    """

    probed: Texts
    bare: Callable[[], Texts]
    regrouped: bool = False
    unproved: bool = False
    rewritten: bool = True
    commands: Commands | None = None
    outlined: Callable[[], Texts | None] = lambda: None
    sliced: Callable[[], Texts | None] = lambda: None


@dataclass(frozen=True, slots=True)
class Baseline:
    """`late_calls` join the samples of the regions whose first calls show nothing."""

    binary: Binary
    run: Run
    build_seconds: float
    late_calls: Mapping[int, int] = field(default_factory=dict)

    @property
    def build_limit(self) -> float:
        return 20 + 10 * self.build_seconds

    def wall_limit(self, slowdown: float = 3) -> float:
        """A run that takes longer than this has hung."""
        return 5 + slowdown * self.run.ending.seconds


def run_original(program: Program, probed: Texts, regions: Sequence[int]) -> Baseline:
    """Time all regions at once, and record a sample of what each writes."""
    started = time.monotonic()
    binary = program.build(probed, Mode.WATCHED)
    if isinstance(binary, Failed):
        raise LoopwrightError(f"the program does not build:\n{binary.detail}")
    return first_run(program, binary, regions, time.monotonic() - started)


def first_run(program: Program, binary: Binary, regions: Sequence[int], build_seconds: float = 0.0) -> Baseline:
    run = _sampled_run(program, binary, dict.fromkeys(regions, 0))
    late_calls = {region: _late_call(run, region) for region in regions}
    if any(late_calls.values()):
        run.discard()
        run = _sampled_run(program, binary, late_calls)
    return Baseline(binary, run, build_seconds, late_calls)


def _sampled_run(program: Program, binary: Binary, late_calls: Mapping[int, int]) -> Run:
    orders = {region: Orders(SAMPLE_BYTES // len(late_calls), late_call=call) for region, call in late_calls.items()}
    run = program.run(binary, orders, Limits())
    require_success(program, run)
    return run


def _late_call(run: Run, region: int) -> int:
    """A simulation that starts at rest can fill the sample with zeros. The call in the middle then joins it."""
    images, middle = run.images[region], run.counts[region].calls // 2 + 1
    ended_early = bool(images.calls) and max(images.calls) < middle
    return middle if ended_early and not images.are_telling(images.calls) else 0


def require_success(program: Program, run: Run) -> None:
    """For a run of the original."""
    if run.failure:
        raise LoopwrightError("\n".join([f"before any change, {run.failure.detail}", *caveats(program)]))


def caveats(program: Program) -> list[str]:
    """The ways in which the program's input or speed may have differed from a run by hand."""
    found = list(program.notes)
    if path := program.selection.left_out:
        found.append(
            f"the program runs in a copy of this folder of limited size, which lacks {path}; "
            "files named in its arguments are always copied"
        )
    if program.input.went_idle:
        found.append(f"standard input was silent for {stdin.IDLE_SECONDS:.0f} s, and was taken to have ended")
    timing, cores = program.workload.timing, program.placement.cores
    if timing.copies > 1 and timing.copies * program.toolchain.team > len(cores.allowed):
        found.append(f"the {timing.copies} copies have more threads than there are cores, so they take turns")
    return found

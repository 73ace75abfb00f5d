"""Choosing a sampler, and running the program under it until the profile is good enough."""

import resource
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.baseline import require_success
from loopwright.measure.build import Binary
from loopwright.measure.process import scratch_folder
from loopwright.measure.program import Program
from loopwright.measure.run import Limits
from loopwright.measure.toolchain import Toolchain
from loopwright.profile.costs import Profile
from loopwright.profile.perf import Perf
from loopwright.profile.preload import preloaded
from loopwright.profile.samples import Sampler
from loopwright.profile.shares import shared_out, without_caller
from loopwright.profile.timeline import with_preemptions

_FEW_SAMPLES = 50
_SHORT_SECONDS = 2
# The built-in sampler has no such period, since a timer on processor time moves only with the kernel's tick.
_FINE_PERIOD_NANOSECONDS = 250_000
_MOST_WITHOUT_CALLER = 0.1
_MOST_PREEMPTIONS_A_SECOND = 20


class Method(StrEnum):
    PERF = "perf"
    BUILTIN = "builtin"


def find_sampler(method: Method | None, toolchain: Toolchain, folder: Path) -> Sampler:
    """With no `method`, perf if it works. The sampler keeps its files in `folder`."""
    if method is not Method.BUILTIN:
        perf = Perf(folder)
        try:
            perf.rehearse()
        except LoopwrightError as error:
            if method:
                raise LoopwrightError(error.reason, way_out="use --sampler builtin") from error
        else:
            return perf
    return preloaded(toolchain, folder)


def sample(program: Program, binary: Binary, method: Method | None = None) -> Profile:
    """Run `binary`, which has line information."""
    with scratch_folder() as folder:
        sampler = find_sampler(method, program.toolchain, folder)
        taken = _one_run(program, binary, sampler)
    by_perf = isinstance(sampler, Perf)
    if by_perf and _is_rough(taken) and (taken.seconds or 0) < _SHORT_SECONDS:
        with scratch_folder() as folder:
            taken = _one_run(program, binary, Perf(folder, _FINE_PERIOD_NANOSECONDS))
    elif by_perf and not method and not _is_rough(taken):
        taken = _with_callers(taken, program, binary)
    if _is_rough(taken):
        static = "" if taken.samples or by_perf else " (a statically linked program needs perf)"
        return replace(taken, notes=(f"the run gave fewer than {_FEW_SAMPLES} samples{static}, so shares are rough",))
    if not any(cost.places for cost in taken.costs):
        note = "no sample lies in the project's source; see that the run starts the program that the build made"
        return replace(taken, notes=(note,))
    return taken


def _is_rough(taken: Profile) -> bool:
    return (taken.samples or 0) < _FEW_SAMPLES


def _with_callers(taken: Profile, program: Program, binary: Binary) -> Profile:
    """perf 6.1 often cannot unwind the C library in a process that another one started.

    Where that hides much, the built-in sampler takes a second run.
    """
    lost = sum(cost.share for cost in taken.costs if without_caller(cost))
    if lost > _MOST_WITHOUT_CALLER * sum(cost.share for cost in taken.costs):
        with suppress(LoopwrightError), scratch_folder() as folder:
            second = _one_run(program, binary, preloaded(program.toolchain, folder))
            if any(cost.places for cost in second.costs):
                note = f"perf could not tell who called the C library in {lost:.0%} of the run, so it was sampled again"
                return replace(second, notes=(note,))
    return taken


def _one_run(program: Program, binary: Binary, sampler: Sampler) -> Profile:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with program.run(binary, {}, Limits(), timed=False, prefix=sampler.prefix, variables=sampler.variables) as run:
        require_success(program, run)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    recording = sampler.recording()
    seconds = recording.seconds or run.ending.seconds
    slept, preempted = after.ru_nvcsw - before.ru_nvcsw, after.ru_nivcsw - before.ru_nivcsw
    crowded = preempted > max(slept, _MOST_PREEMPTIONS_A_SECOND * seconds)
    samples = with_preemptions(recording.samples) if crowded else recording.samples
    return shared_out(sampler.title, samples, seconds, program.users_path)

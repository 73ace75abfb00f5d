"""`kernel`: read the algebra, search for its fastest C, and hand that over with its interfaces."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from loopwright.algebra.function import c_file
from loopwright.algebra.interfaces.fortran import fortran_module
from loopwright.algebra.interfaces.header import header
from loopwright.algebra.interfaces.python import numpy_module
from loopwright.algebra.signature import Signature
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.library import Libraries
from loopwright.measure.outcome import Failed, TrialFailed
from loopwright.measure.process import never, scratch_folder
from loopwright.measure.sources import Mode
from loopwright.measure.toolchain import find_toolchain, usual_flags
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.errors import UsageError
from loopwright.tuning.interrupt import deferred_interrupt
from loopwright.tuning.kernels.bench import Bench
from loopwright.tuning.kernels.cases import SizeLike, require_memory, timed_cases
from loopwright.tuning.kernels.declaring import declared
from loopwright.tuning.kernels.dispatching import Entrant, dispatched, specialising
from loopwright.tuning.kernels.space import first_schedule
from loopwright.tuning.logbook import Logbook
from loopwright.tuning.results import Basis, Dispatch, Progress, RegionResult, Runner, TuneResult
from loopwright.tuning.searching import Searcher, require_strategy, unstored_key
from loopwright.tuning.setup import RecipeLike, settle
from loopwright.tuning.values import words


@dataclass(frozen=True, slots=True)
class KernelResult:
    """`source` is the C file, for `cc` with `cflags`. `sizes` are those of each operand in the `search`, if one ran.

    That has a region for each of the `cases`, of which `sizes` is the first.
    """

    signature: Signature
    results: tuple[str, ...]
    source: str
    cc: str | None
    cflags: tuple[str, ...]
    sizes: Mapping[str, tuple[int, ...]]
    search: TuneResult | None = None
    cases: tuple[Mapping[str, tuple[int, ...]], ...] = ()
    dispatch: Dispatch | None = None

    @property
    def header(self) -> str:
        return header(self.signature)

    @property
    def fortran(self) -> str:
        return fortran_module(self.signature)

    def numpy(self, library: str) -> str:
        """A Python module, for a shared library of that name beside it."""
        return numpy_module(self.signature, library, self.results)

    def shared_library(self) -> bytes:
        toolchain = find_toolchain(self.cc, self.cflags)
        with scratch_folder() as scratch:
            built = Libraries(scratch).build("kernel.c", {"kernel": self.source}, toolchain, Mode.BARE, never)
            if isinstance(built, Failed):
                raise LoopwrightError(f"the shared library does not build:\n{built.detail}")
            return built.read_bytes()


def kernel(
    file: str | os.PathLike[str],
    *,
    size: SizeLike = (),
    shapes: Mapping[str, str] | None = None,
    order: str = "column",
    precision: str | None = None,
    name: str | None = None,
    plain: bool = False,
    recipe: RecipeLike | None = None,
    budget: float | str | None = None,
    trials: int | None = None,
    strategy: str | None = None,
    seed: int | None = None,
    threads: int = 1,
    cc: str | None = None,
    cflags: str | Sequence[str] | None = None,
    store: str | os.PathLike[str] = ".loopwright",
    history: str | os.PathLike[str] | None = None,
    afresh: bool = False,
    progress: Progress = lambda event: None,
) -> KernelResult:
    """Turn a Build to Order kernel or a MATLAB function into C, which is tuned unless it is to be `plain`.

    `size` is a number for all sizes, or a mapping from operands to theirs. A list of several gives a decision
    tree. `shapes` maps operands to types such as "matrix(row)".
    The rest is as for `tune`. Only the trials go to the `store`.
    """
    require_strategy(strategy)
    allowance = Allowance.asked(budget, trials)
    if plain and (recipe or threads > 1):
        raise UsageError("--plain writes the loops untuned, so it takes no --recipe and no --threads")
    parsed, work = declared(os.fspath(file), shapes or {}, order, precision, name)
    signature, cases = work.signature, timed_cases(work, size)
    flags = tuple(words("--cflags", usual_flags(cc) if cflags is None else cflags))
    result = KernelResult(signature, parsed.results, c_file(work, first_schedule(work)), cc, flags, {})
    if plain:
        return result
    for case in cases:
        require_memory(work, case)
    with scratch_folder() as scratch, deferred_interrupt() as interrupt:
        settings = settle([str(scratch / f"{signature.name}.c")], recipe, threads=threads, cc=cc, cflags=cflags)
        if settings.commands.build or settings.commands.run or settings.commands.prebuild:
            raise LoopwrightError("the recipe has commands for a program, but a kernel runs in a harness of its own")
        log, toolchain = Logbook(Path(store), Path(store), history, afresh, progress), settings.toolchain
        key = unstored_key(Path(store), os.fspath(file), signature.name, toolchain, {})
        regions, entrants, commands, dispatch = list[RegionResult](), list[Entrant](), settings.commands, None
        own, has_several = replace(allowance, seconds=allowance.seconds / len(cases)), len(cases) > 1
        for case in takewhile(lambda _: not (regions and interrupt.requested), cases):
            given = specialising(signature, case) if has_several and not recipe else {}
            bench = Bench.of(work, settings, [case], scratch, progress, given=given)
            searcher = Searcher(bench.runners, strategy, seed, interrupt, progress, log)
            region, winner = searcher.best(bench.site, key, bench.referee, Runner.HARNESS, own)
            regions.append(replace(region, span=parsed.span))
            if winner and not (has_several and winner.version.commands):
                entrants.append(Entrant(winner.description, winner.rewrite.code(), case if given else None))
                commands = winner.version.commands or commands
        if has_several:
            entrants.append(Entrant("the plain fused loops", result.source))
        source = next((each.text for each in entrants if not each.special), bench.unfused)
        if has_several and not interrupt.requested:
            entrants.append(Entrant("the unfused loops", bench.unfused))
            try:
                bench_for = partial(Bench.of, work, settings, scratch=scratch, progress=progress)
                dispatch, source = dispatched(signature, cases, entrants, lambda at, by: bench_for(at, weights=by))
            except TrialFailed as error:
                raise LoopwrightError(f"at a size between those given, a winner {error.failed}") from error
    openmp, timing = toolchain.family.openmp[:1] if threads > 1 else (), bench.harness.circumstances
    lengths = [
        {a.operand.name: tuple(case[s] for s in a.lengths.values()) for a in signature.arguments if a.lengths}
        for case in cases
    ]
    return replace(
        result,
        source=source,
        cc=commands.cc,
        cflags=(*shlex.split(commands.cflags or ""), *openmp),
        sizes=lengths[0],
        search=TuneResult(toolchain, Basis.REGION, False, tuple(regions), interrupt.requested, timing=timing),
        cases=tuple(lengths),
        dispatch=dispatch,
    )

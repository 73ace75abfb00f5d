"""`profile`: taking a profile, and ranking the nests that it leads to."""

import os
import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from loopwright.deploy.languages import is_header, is_source
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.baseline import caveats
from loopwright.measure.build import Binary
from loopwright.measure.outcome import Failed
from loopwright.measure.program import Program, open_program
from loopwright.measure.sources import Mode
from loopwright.measure.workload import Workload
from loopwright.profile.costs import Profile
from loopwright.profile.sampling import Method, sample
from loopwright.profile.tau import read_tau
from loopwright.tuning.attribution import attribute
from loopwright.tuning.caching import with_memory_bounds
from loopwright.tuning.counting import with_calls
from loopwright.tuning.errors import UsageError
from loopwright.tuning.hot import HotNests, ranked
from loopwright.tuning.inspecting import with_compiled_loops
from loopwright.tuning.reading import Reading, read_files, require_file
from loopwright.tuning.results import Note, Progress, Step
from loopwright.tuning.setup import Settings, settle
from loopwright.tuning.values import PathLike
from loopwright.tuning.values import paths as paths_of
from loopwright.tuning.values import words as words_of
from loopwright.tuning.valuing import with_values

_READING_SECONDS = 30
_WORTH_WAITING_FOR = 0.05


def profile(
    files: PathLike | Sequence[PathLike] = (),
    arguments: str | Sequence[PathLike | float] = (),
    *,
    build: str | None = None,
    run: str | None = None,
    tau: PathLike | None = None,
    sampler: str | None = None,
    calls: bool = True,
    values: bool = True,
    memory: bool = True,
    threads: int = 1,
    cc: str | None = None,
    cflags: str | Sequence[str] | None = None,
    stdin: int | None = None,
    progress: Progress = lambda event: None,
) -> HotNests:
    """Rank the loop nests of a program by their share of a run, or of the TAU profile in the folder `tau`.

    `files` are the program, or with `build` those to look into. `sampler` is "perf" or "builtin". Counting `calls`,
    recording `values` and then testing the `memory` take a further run each. The rest is as for `tune`.
    """
    paths = paths_of(files)
    words = tuple(words_of("arguments", arguments))
    if sampler not in (None, *Method):
        raise UsageError(f"--sampler is {' or '.join(Method)}, not {sampler!r}")
    if tau is not None and (run or words or sampler):
        raise UsageError("with --tau nothing is run", way_out="leave out --run, --sampler and the arguments")
    if tau is None:
        require_program(paths, build, run, instead=", or --tau")
    else:
        for path in paths:
            require_file(path)

    if tau is not None and not build:
        timed = read_tau(tau, paths or _sources_here())
        named = {place.path for cost in timed.costs for place in cost.places if os.path.isfile(place.path)}
        settings = settle(paths or sorted(named), None, threads=threads, cc=cc, cflags=cflags)
        return nests_of(timed, settings, paths, False, progress)
    settings = settle(paths, None, threads=threads, cc=cc, cflags=cflags, build=build, run=run)
    progress(Step("building the program"))
    with open_program(Workload(tuple(paths), words, stdin, build, run), settings.toolchain) as program:
        settings = settings.as_built(program)
        hot = sampled(program, settings, paths if build else (), progress, tau, Method(sampler) if sampler else None)
        return hot if tau is not None else examined(hot, program, progress, calls, values, memory)


def require_program(paths: Sequence[str], build: str | None, run: str | None, instead: str = "") -> None:
    if not (paths or build):
        raise UsageError(f"name the source files, or give --build and --run{instead}")
    if build and not run:
        raise UsageError("--build needs --run, to say how the program is started")
    for path in paths:
        require_file(path)


def sampled(
    program: Program,
    settings: Settings,
    files: Sequence[str],
    progress: Progress,
    tau: PathLike | None = None,
    method: Method | None = None,
    reassociate: bool = False,
) -> HotNests:
    """With what the binary shows of their loops."""
    taken, binary = take_profile(program, tau, method, progress)
    hot = nests_of(taken, settings, files, reassociate, progress)
    return with_compiled_loops(hot, program, binary) if binary else hot


def examined(
    hot: HotNests, program: Program, progress: Progress, calls: bool = True, values: bool = True, memory: bool = True
) -> HotNests:
    """Each of the three takes a run."""
    further = [
        ("count calls", with_calls, calls and any(nest.plan for nest in hot.nests)),
        ("record values", with_values, values and any(nest.plan for nest in hot.nests)),
        ("test the memory", with_memory_bounds, values and memory and any(nest.tunable for nest in hot.nests)),
    ]
    for purpose, run_again, is_wanted in further:
        if is_wanted:
            progress(Step(f"running the program again, to {purpose}"))
            if isinstance(found := run_again(hot, program), Failed):
                progress(Note(f"could not {purpose}; with probes in it, the program {found}"))
            else:
                hot = found
    return hot


def take_profile(
    program: Program, tau: PathLike | None, method: Method | None, progress: Progress
) -> tuple[Profile, Binary | None]:
    """Also gives what was sampled."""
    if tau is not None:
        return read_tau(tau, list(dict.fromkeys([*program.compiled, *filter(is_header, _sources_here())]))), None
    binary = program.first or program.build({}, Mode.BARE)
    if isinstance(binary, Failed):
        raise LoopwrightError(f"the program does not build:\n{binary.detail}")
    progress(Step("running the program once, to find its hot loops"))
    taken = sample(program, binary, method)
    return replace(taken, notes=(*caveats(program), *taken.notes)), binary


def nests_of(
    taken: Profile, settings: Settings, files: Sequence[str], reassociate: bool, progress: Progress
) -> HotNests:
    allowed, deadline = {os.path.realpath(path) for path in files}, time.monotonic() + _READING_SECONDS
    least_when_late, unread = _WORTH_WAITING_FOR * sum(cost.share for cost in taken.costs), list[str]()

    def read(path: str, lines: Collection[int] | None, share: float) -> Reading | None:
        if not path or (allowed and os.path.realpath(path) not in allowed):
            return None
        if not os.path.isfile(path):
            progress(Note(f"{path}: the profile names this file, but no one source file here matches it"))
            return None
        if time.monotonic() > deadline and share < least_when_late:
            unread.extend([path] if share else [])
            return None
        progress(Step(f"reading {path}"))
        try:
            return read_files([path], settings, None, reassociate, None if lines is None else {path: lines})[0]
        except LoopwrightError as error:
            progress(Note(f"{path} is hot, but cannot be read: {error}"))
            return None

    for note in taken.notes:
        progress(Note(note))
    attribution = attribute(taken, read)
    if unread:
        progress(Note(f"left unread to save time, each with under {_WORTH_WAITING_FOR:.0%}: {', '.join(unread)}"))
    return ranked(taken, attribution)


def _sources_here() -> list[str]:
    found = []
    for folder, folders, names in os.walk("."):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [os.path.normpath(os.path.join(folder, name)) for name in names if is_source(name) or is_header(name)]
    return found

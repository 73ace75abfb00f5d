"""From samples to shares of the run: in the user's lines, in libraries, and in MPI."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from loopwright.profile.costs import Cost, Place, Profile
from loopwright.profile.samples import UNKNOWN, Address, Sample
from loopwright.profile.symbols import Frame, frames_at
from loopwright.profile.timeline import wall_seconds

_MPI_LIBRARY = re.compile(r"mca_|lib(mpi(ch|fort|cxx|[_.])|open-pal|open-rte|prrte|mca_|pmi|fabric\.|uc[cmpst]\.|psm)")
_MPI_FUNCTION = re.compile(r"p?mpi_", re.IGNORECASE)
_SYSTEM = re.compile(r"libc$|libpthread$|ld-|\[")

UsersPath = Callable[[str], str | None]


def shared_out(source: str, samples: Sequence[Sample], seconds: float, users_path: UsersPath) -> Profile:
    if not samples:
        return Profile(source, seconds, (), frozenset(), 0)
    samples, stacks = sorted(samples, key=lambda each: (each.thread, each.time)), {each.stack for each in samples}
    frames, users_path = frames_at(address for stack in stacks for address in stack), cache(users_path)
    by_stack = {stack: _meaning(stack, frames, users_path) for stack in stacks}
    programs = {each.program for each in samples if by_stack[each.stack].places}
    mains = {each.thread for each in samples if each.thread == each.process and each.program in programs}
    meanings = [
        meaning
        for _, own in groupby(samples, key=lambda each: each.thread)
        for meaning in _with_waits([by_stack[each.stack] for each in own])
    ]
    # Idle threads that spin, and launchers, count only while nothing else runs.
    leading = [each.thread in mains or bool(meaning.places) for each, meaning in zip(samples, meanings, strict=True)]
    spent = wall_seconds(_starts(samples, meanings, mains), [each.time for each in samples], leading).tolist()
    whole, shares = max(seconds, sum(spent)), defaultdict[tuple[int, Cost], float](float)
    instructions = defaultdict[tuple[int, Cost], defaultdict[Address, float]](lambda: defaultdict(float))
    for each, meaning, own_seconds in zip(samples, meanings, spent, strict=True):
        shares[each.process, meaning] += own_seconds / whole
        if meaning.places and not (meaning.library or meaning.mpi) and own_seconds:
            instructions[each.process, meaning][each.stack[0]] += own_seconds / whole
    costs = tuple(
        replace(cost, share=share, process=process, instructions=instructions[process, cost])
        for (process, cost), share in shares.items()
        if share
    )
    own = frozenset(each.process for each in samples if each.program in programs)
    return Profile(source, seconds, costs, own if any(cost.mpi for cost in costs) else frozenset(), len(samples))


def without_caller(cost: Cost) -> bool:
    """It is in the C library, and its stack could not be followed out of there."""
    return not cost.places and bool(_SYSTEM.match(cost.library or ""))


def _with_waits(thread: Sequence[Cost]) -> list[Cost]:
    """Time in the C library with no known caller is MPI's if it lies between two samples in MPI."""
    runs = [list(run) for _, run in groupby(thread, key=without_caller)]
    for before, run, after in zip(runs, runs[1:], runs[2:], strict=False):
        if without_caller(run[0]) and before[-1].mpi and after[0].mpi:
            run[:] = [before[-1]] * len(run)
    return [meaning for run in runs for meaning in run]


def _starts(samples: Sequence[Sample], meanings: Sequence[Cost], mains: Collection[int]) -> list[float]:
    """A rank that waits may sleep or yield in the kernel, so a gap between two samples in MPI is MPI's too."""
    starts = [each.time - each.seconds for each in samples]
    for at in range(1, len(samples)):
        if samples[at - 1].thread == samples[at].thread in mains and meanings[at - 1].mpi and meanings[at].mpi:
            starts[at] = samples[at - 1].time
    return starts


def _meaning(stack: Sequence[Address], frames: Mapping[Address, Sequence[Frame]], users_path: UsersPath) -> Cost:
    """Of the libraries that the user's code is inside, the one that it called gets the time."""
    places, library, mpi = list[Place](), None, False
    for address in stack:
        chain = frames.get(address, ())
        own = [
            Place(path, frame.line, frame.function, frame.line)
            for frame in chain
            if frame.line and (path := users_path(frame.path))
        ]
        if not (places or own):
            name = os.path.basename(address.file)
            mpi |= bool(_MPI_LIBRARY.match(name)) or any(_MPI_FUNCTION.match(frame.function) for frame in chain)
            library = _library(address, chain)
        places += own
    if not places:
        library = _library(stack[0], frames.get(stack[0], ())) if stack else UNKNOWN
    return Cost(0, 0, tuple(dict.fromkeys(places)), None if mpi else library, mpi)


def _library(address: Address, chain: Sequence[Frame]) -> str | None:
    """Code from a system header, such as a template's, is in the program's own file, and counts as its caller's."""
    name = os.path.basename(address.file)
    if ".so" in name:
        return re.sub(r"(-r?\d+\.[\d.]+)?\.so\b.*", "", name)
    return None if any(frame.line for frame in chain) else name

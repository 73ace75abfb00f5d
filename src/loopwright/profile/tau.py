"""Where the time goes, by a profile that TAU wrote."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.timers import Thread
from loopwright.profile.costs import Cost, Place, Profile
from loopwright.profile.taufiles import POSITION, files_in, read_timers

# Call paths, the rows for one value of an argument, and samples repeat time that the plain rows have.
_REPEAT = re.compile(r"\s=>\s|\[\s*<[^<>]*>\s*=\s*<|^\[(CONTEXT|SAMPLE|SUMMARY|UNWIND)\]")
_MPI = re.compile(r"P?MPI_")
_TIME = re.compile(r"TIME|CLOCK|TIMERS")


@dataclass(frozen=True, slots=True)
class _Timer:
    name: str
    calls: int
    exclusive: float
    mpi: bool


def read_tau(location: str | os.PathLike[str], sources: Sequence[str]) -> Profile:
    """The profile in a folder, or in one file. Its file names are matched with the user's `sources`."""
    shares, calls = defaultdict[tuple[int, str, bool], float](float), defaultdict[tuple[int, str, bool], int](int)
    longest, metrics = 0.0, set()
    for path in _files(Path(location)):
        thread = read_timers(path)
        node, timers = thread.node, list(_own_timers(thread))
        metrics.add(thread.metric)
        longest = max(longest, sum(timer.exclusive for timer in timers))
        for timer in timers:
            shares[node, timer.name, timer.mpi] += timer.exclusive
            calls[node, timer.name, timer.mpi] += timer.calls
    if len(metrics) > 1:
        reason = f"{location}: the files measure different things: {', '.join(sorted(metrics))}"
        raise LoopwrightError(reason, way_out="keep each run in a folder of its own")
    if not (total := sum(shares.values())):
        raise LoopwrightError(f"{location}: the profile holds no time")
    metric, users_path = metrics.pop(), _matcher(sources)
    costs = tuple(
        Cost(value / total, node, () if mpi else (_place(name, users_path),), None, mpi, calls[node, name, mpi])
        for (node, name, mpi), value in shares.items()
    )
    nodes, is_time = frozenset(node for node, _, _ in shares), bool(_TIME.search(metric))
    notes = () if is_time else (f"the profile measures {metric} and not time, so the shares are of that",)
    return Profile("TAU", longest / 1e6 if is_time else None, costs, nodes, notes=notes)


def shares_of(threads: Sequence[Thread]) -> tuple[str, list[tuple[str, float]]]:
    """The metric that is likest to time, and each timer's share of it over all threads, the greatest first."""
    metric, totals = min((each.metric for each in threads), key=_preference, default=""), Counter[str]()
    for timer in (timer for each in threads if each.metric == metric for timer in _own_timers(each)):
        totals.update({timer.name: timer.exclusive})
    return metric, [(name, value / (totals.total() or 1)) for name, value in totals.most_common()]


def _preference(metric: str) -> tuple[bool, bool, str]:
    """Time goes first, and the wall clock's before the processor's."""
    return not _TIME.search(metric), "CPU" in metric, metric


def _files(location: Path) -> list[Path]:
    if not location.is_dir():
        return [location]
    metrics = sorted(location.glob("MULTI__*/"), key=lambda each: _preference(each.name))
    for folder in (location, *metrics):
        if found := files_in(folder):
            return found
    raise LoopwrightError(f"{location}: there is no file such as profile.0.0.0 here, or in a folder MULTI__*")


def _own_timers(thread: Thread) -> Iterator[_Timer]:
    for timer in thread.timers:
        name = timer.name.strip().encode(errors="surrogateescape").decode(errors="replace")
        if not _REPEAT.search(name):
            mpi = "MPI" in re.findall(r"\w+", " ".join(timer.groups)) or bool(_MPI.match(name) and not timer.file)
            # TAU's correction for its own overhead can leave a small time below zero.
            yield _Timer(name, round(timer.calls), max(timer.exclusive, 0.0), mpi)


def _place(name: str, users_path: Callable[[str], str]) -> Place:
    if not (position := POSITION.search(name)):
        return Place("", 0, name)
    first, last = int(position[2]), int(position[3] or 0)
    function = name[: position.start()].strip().removesuffix(" C")
    return Place(users_path(position[1]), first, function, last if last >= first else None)


def _matcher(sources: Sequence[str]) -> Callable[[str], str]:
    """The profile may come from another machine, so a file is the one source whose path ends most like its own."""
    namesakes = defaultdict(list)
    for source in sources:
        namesakes[os.path.basename(source)].append(source)

    def match(path: str) -> str:
        def likeness(source: str) -> int:
            ends = [PurePath(each).parts[::-1] for each in (os.path.abspath(source), path)]
            return next((n for n, (a, b) in enumerate(zip(*ends, strict=False)) if a != b), min(map(len, ends)))

        scores = {source: likeness(source) for source in namesakes.get(os.path.basename(path), ())}
        best = [source for source, score in scores.items() if score == max(scores.values())]
        return best[0] if len(best) == 1 else path

    return match

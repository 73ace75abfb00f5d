"""Taking TAU's profiles and other histories into a history, and giving its trials out as TAU profiles."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from loopwright.deploy.writing import write_file
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.timers import Event, Thread, Timer
from loopwright.profile.taufiles import files_in, place_of, read_thread, write_thread
from loopwright.store.history import FILE, History, is_address
from loopwright.store.records import TIMED, ProfileRecord, TrialRecord
from loopwright.tuning.conditions import digest

_SQLITE = b"SQLite format 3\0"


@dataclass(frozen=True, slots=True)
class Imported:
    """How many were new, and how many profiles were there already."""

    trials: int
    profiles: int
    known_profiles: int


def take_in(history: History, sources: Sequence[str], project: str, tags: Mapping[str, str]) -> Imported:
    """Each source is a history or holds TAU profiles. All are read before any is added."""
    others = [History(source, create=False) for source in sources if _is_history(source)]
    profiles = [each for source in sources if not _is_history(source) for each in _profiles(source, project, tags)]
    new = sum(map(history.add_profile, profiles))
    return Imported(sum(map(history.merge, others)), new, len(profiles) - new)


def _is_history(source: str) -> bool:
    if os.path.isfile(source):
        with open(source, "rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE
    return is_address(source) or os.path.isfile(os.path.join(source, FILE))


def _profiles(source: str, project: str, tags: Mapping[str, str]) -> Iterator[ProfileRecord]:
    if not os.path.exists(source):
        raise LoopwrightError(f"{source}: no such file or folder")
    runs = dict(_runs(Path(source))) if os.path.isdir(source) else {Path(source): [Path(source)]}
    if not runs:
        raise LoopwrightError(f"{source} holds neither a history nor a file such as profile.0.0.0")
    for place, paths in runs.items():
        threads = tuple(sorted(map(read_thread, paths), key=_position))
        if len(set(map(_position, threads))) < len(threads):
            reason = f"{place}: two files hold the same metric of the same thread"
            raise LoopwrightError(reason, way_out="keep each run in a folder of its own")
        contents = digest([asdict(thread) for thread in threads])
        yield ProfileRecord(id=contents, project=project, name=place.resolve().name, tags=tags, threads=threads)


def _position(thread: Thread) -> tuple[str, int, int, int]:
    return thread.metric, thread.node, thread.context, thread.thread


def _runs(folder: Path) -> Iterator[tuple[Path, list[Path]]]:
    """A run's files lie in one folder, or in a folder MULTI__NAME there for each metric."""
    inner = sorted(path for path in folder.iterdir() if path.is_dir())
    metrics = [path for path in inner if path.name.startswith("MULTI__")]
    if paths := [path for each in (folder, *metrics) for path in files_in(each)]:
        yield folder, paths
    for each in inner:
        if each not in metrics and not each.is_symlink():
            yield from _runs(each)


def write_trials(trials: Iterable[TrialRecord], folder: Path) -> tuple[int, int]:
    """Each gets a folder. Returns how many were written, and how many have no time to write."""
    written = untimed = 0
    for trial in trials:
        if trial.outcome == TIMED and trial.cost is not None and math.isfinite(trial.cost):
            _write([_as_thread(trial, trial.cost)], folder / f"{trial.search.id}-{trial.number}")
            written += 1
        else:
            untimed += 1
    return written, untimed


def write_profiles(profiles: Iterable[ProfileRecord], folder: Path) -> int:
    return sum(_write(profile.threads, folder / profile.id) for profile in profiles)


def _write(threads: Sequence[Thread], folder: Path) -> bool:
    among_metrics = len({thread.metric for thread in threads}) > 1
    for thread in threads:
        path = folder / place_of(thread, among_metrics)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, write_thread(thread))
    return bool(threads)


def _as_thread(trial: TrialRecord, cost: float) -> Thread:
    search, key = trial.search, trial.search.key
    metric, unit = ("METRIC", 1.0) if search.metric else ("TIME", 1e6)
    name = f"Loop: {key.region} [{{{key.file}}} {{{search.line},1}}-{{{search.last_line},1}}]"
    calls = search.counters.get("calls", 1)
    timer = Timer(name, calls, 0, cost * unit, cost * unit, ("TAU_USER",))
    values = {name: [float(value)] for name, value in trial.counters.items()}
    for timing in trial.timings:
        values.setdefault(f"timings: {timing.stage}", []).append(timing.value * unit)
    events = (
        Event(name, len(each), max(each), min(each), sum(each) / len(each), sum(value * value for value in each))
        for name, each in values.items()
    )
    return Thread(metric, 0, 0, 0, (timer,), tuple(events), {"Metric Name": metric, **_metadata(trial)})


def _metadata(trial: TrialRecord) -> dict[str, str]:
    """The machine goes by TAU's own names."""
    search, key = trial.search, trial.search.key
    own = {
        **{name: getattr(search, name) for name in ("project", "run", "generator", "metric", "original_cost")},
        **{name: getattr(key, name) for name in ("file", "region", "ordinal")},
        **asdict(key.platform),
        **search.workload,
        "recipe": trial.recipe,
    }
    facts = {
        "CPU Type": key.platform.cpu,
        "CPU Cores": search.machine.get("cores"),
        "Hostname": search.machine.get("host"),
        "OS Name": str(search.machine.get("system", "")).partition(" ")[0] or None,
        "UTC Time": f"{trial.time:%Y-%m-%dT%H:%M:%SZ}",
        **{f"loopwright.{name}": value for name, value in own.items()},
        **{f"tag.{name}": value for name, value in key.tags.items()},
        **{f"size.{name}": " ".join(map(str, values)) for name, values in search.sizes.items()},
        **{f"choice.{name}": value for name, value in trial.choices.items()},
    }
    given = {name: value for name, value in facts.items() if value not in (None, "")}
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in given.items()}

"""The tuner's side of probe.h: mapped files through which a run gets its orders and reports its counts."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from loopwright.measure import counters
from loopwright.measure.images import Images, Range
from loopwright.measure.timing import MOST_COPIES

SOURCES = {name: files(__package__).joinpath(name) for name in ("probe.h", "values.h", "experiments.h", "probe.c")}
HEADER = re.sub(
    rb'#include "(.*)"', lambda part: SOURCES[part[1].decode()].read_bytes(), SOURCES["probe.h"].read_bytes()
)
"""As one file, which is all that is put beside the user's."""
MOST_REGIONS = 4096
_MOST_EVENTS = 12


def _longs(names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names.split()]


_REGION = np.dtype(
    [
        *_longs("begun ended variant_calls fallback_calls first_variant_call flops nanoseconds inside_since"),
        *_longs("bytes_taken open_ranges first_at last_at quantum mark_count"),
        *_longs("aside_calls aside_variant_calls aside_fallback_calls aside_nanoseconds"),
        ("nanoseconds_by_power", "i8", 51),
        ("mark", _longs("call nanoseconds flops"), 128),
        *_longs("size_count"),
        ("size", _longs("key value"), 128),
        *_longs("weight lost_events"),
        *((name, "i8", (_MOST_EVENTS, 3)) for name in ("counted", "counted_before")),
    ]
)
_MEETING = np.dtype([("started", "i8", 8), ("gone", "i8", MOST_COPIES), ("seat", "i8", (256, MOST_COPIES, 8))])
_BOARD = np.dtype(
    [
        ("orders", _longs("sample_bytes watched_call last_call delay late_call"), MOST_REGIONS),
        ("setting", _longs("filler_bytes copies copy system_call event_count vital_events")),
        ("event", "S64", _MOST_EVENTS),
        ("on_main_thread", "i1", MOST_REGIONS),
        *_longs("range_count image_bytes"),
        ("region", _REGION, MOST_REGIONS),
        ("range", _longs("region call start bytes kind offset ended variant_ran"), 1 << 20),
    ]
)


@dataclass(frozen=True, slots=True)
class Orders:
    """What the probe does for one region. Calls count from 1, and 0 turns an order off.

    `sample_bytes`: record visits 1, 2, 4, ... of each nest until the images are this large.
    `watched_call` and `late_call`: record these calls. `last_call`: end the program after this one.
    `delay`: make every call twice as long, and the first this many seconds longer still.
    """

    sample_bytes: int = 0
    watched_call: int = 0
    last_call: int = 0
    delay: float = 0
    late_call: int = 0


class Meeting:
    """A file through which the copies of a run keep in step."""

    def __init__(self, folder: Path, copies: int) -> None:
        self.path, self.copies = folder / "meeting", copies
        self._file = np.memmap(self.path, _MEETING, "w+", shape=1)
        self._file["started"][0][0] = time.clock_gettime_ns(time.CLOCK_MONOTONIC)

    def leave(self, copy: int) -> None:
        self._file["gone"][0][copy] = 1


@dataclass(frozen=True, slots=True)
class Setting:
    """What the probe does around the calls of all regions.

    It reads `filler_bytes` to empty the caches, and waits at the `meeting` as this `copy`. It counts the `vital`
    events, and the `spare` ones too unless that would slow the program.
    """

    filler_bytes: int = 0
    meeting: Meeting | None = None
    copy: int = 0
    vital: Sequence[str] = ()
    spare: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Mark:
    """A call that stands for an equal share of its region's time."""

    call: int
    seconds: float
    flops: int


@dataclass(frozen=True, slots=True)
class Counts:
    """A call is one run of one nest. `seconds_by_power[k]` is the time of the first 2**k calls.

    Calls of nests that were not rewritten are neither `variant_calls` nor `fallback_calls`.
    `period` is when, in the run, the first call began and the last one ended. Of several `ranks`, these are the
    figures of the slowest `rank`. `aside`: the main thread never ran the region, and the others' times are added.
    `sizes` pairs the key of each size parameter with each value that it had in the watched calls.
    `events` pairs the names of the kernel's counters with what they counted in the calls.
    """

    seconds: float
    calls: int
    unfinished_calls: int = 0
    variant_calls: int = 0
    fallback_calls: int = 0
    first_variant_call: int = 0
    flops: int = 0
    seconds_by_power: tuple[float, ...] = ()
    marks: tuple[Mark, ...] = ()
    period: tuple[float, float] = (0.0, 0.0)
    rank: int = 0
    ranks: int = 1
    aside: bool = False
    sizes: tuple[tuple[int, int], ...] = ()
    events: tuple[tuple[str, float], ...] = ()


class Board:
    """The files of one run. They are sparse, so only what the probe touches takes room."""

    def __init__(self, folder: Path, orders: Mapping[int, Orders], setting: Setting | None = None) -> None:
        self.folder = folder
        self.path = folder / "board.0"
        self._first = np.memmap(self.path, _BOARD, "w+", shape=1)
        self.started = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        self.environment = {"OMPI_LOOPWRIGHT_RUN": str(folder)}
        for region, order in orders.items():
            row = order.sample_bytes, order.watched_call, order.last_call, int(order.delay * 1e9), order.late_call
            self._first["orders"][0][region] = row
        setting = setting or Setting()
        self._events = [*setting.vital, *setting.spare]
        self._first["event"][0][: len(self._events)] = list(map(counters.attributes, self._events))
        together = setting.meeting.copies if setting.meeting else 0, setting.copy
        counted = counters.SYSTEM_CALL, len(self._events), len(setting.vital)
        self._first["setting"][0] = setting.filler_bytes, *together, *counted
        if setting.meeting:
            (folder / "meeting.0").symlink_to(setting.meeting.path)

    @property
    def ranks(self) -> int:
        return len(self._boards())

    def seconds_so_far(self, region: int) -> float:
        """Includes the call in progress. The order of the reads makes a race count too little, never too much."""
        now, regions = time.clock_gettime_ns(time.CLOCK_MONOTONIC), self._first["region"][0]
        finished = int(regions["nanoseconds"][region])
        since = int(regions["inside_since"][region])
        return (finished + (max(now - since, 0) if since else 0)) / 1e9

    @staticmethod
    def clock_of(region: int) -> int:
        """The offset of the two figures that `seconds_so_far` reads."""
        assert _BOARD.fields and _REGION.fields
        return _BOARD.fields["region"][1] + region * _REGION.itemsize + _REGION.fields["nanoseconds"][1]

    def counts(self, region: int) -> Counts:
        found = {rank: self._counts(board["region"][0][region]) for rank, board in self._boards().items()}
        slowest = max(found, key=lambda rank: found[rank].seconds)
        return replace(found[slowest], rank=int(slowest) if slowest.isdigit() else 0, ranks=len(found))

    def images(self, region: int) -> Images:
        """A call's ranges are those of all ranks, in turn."""
        calls: dict[int, list[Range]] = {}
        for rank, board in self._boards().items():
            rows, file = board["range"][0][: int(board["range_count"][0])], self.folder / f"images.{rank}"
            ended = rows[(rows["region"] == region) & (rows["ended"] == 1)]
            for _, call, _, size, kind, offset, _, ran in ended.tolist():
                calls.setdefault(call, []).append(Range(file, offset, size, kind, bool(ran)))
        return Images(calls)

    def _boards(self) -> dict[str, "np.memmap[Any, Any]"]:
        whole = (path for path in sorted(self.folder.glob("board.*")) if path.stat().st_size == _BOARD.itemsize)
        return {path.suffix[1:]: np.memmap(path, _BOARD, "r", shape=1) for path in whole}

    def _counts(self, row: Any) -> Counts:
        if row["aside_calls"] and not row["begun"]:
            calls, ran, fell_back = (int(row[f"aside_{name}"]) for name in ("calls", "variant_calls", "fallback_calls"))
            return Counts(int(row["aside_nanoseconds"]) / 1e9, calls, 0, ran, fell_back, aside=True)
        calls = int(row["ended"])
        first, last = (max(int(row[name]) - self.started, 0) / 1e9 for name in ("first_at", "last_at"))
        kept = ((name, row["counted"][n]) for n, name in enumerate(self._events) if not row["lost_events"] >> n & 1)
        events = ((name, counters.estimate(*reading.tolist())) for name, reading in kept)
        return Counts(
            seconds=int(row["nanoseconds"]) / 1e9,
            calls=calls,
            unfinished_calls=int(row["begun"]) - calls,
            variant_calls=int(row["variant_calls"]),
            fallback_calls=int(row["fallback_calls"]),
            first_variant_call=int(row["first_variant_call"]),
            flops=int(row["flops"]),
            seconds_by_power=tuple(int(n) / 1e9 for n in row["nanoseconds_by_power"][: calls.bit_length()]),
            marks=tuple(Mark(call, n / 1e9, flops) for call, n, flops in row["mark"][: row["mark_count"]].tolist()),
            period=(first, last),
            sizes=tuple(row["size"][: row["size_count"]].tolist()),
            events=tuple((name, value) for name, value in events if value is not None),
        )

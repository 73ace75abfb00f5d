"""The tuner's side of probe.h: a mapped file through which a run gets its orders and reports its counts."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np

from loopwright.measure.images import Images, Range

HEADER = files(__package__).joinpath("probe.h").read_bytes()
MOST_REGIONS = 4096

_REGION = np.dtype(
    [
        *((name, "i8") for name in ("sample_bytes", "watched_call", "last_call", "delay")),
        *((name, "i8") for name in ("begun", "ended", "variant_calls")),
        *((name, "i8") for name in ("fallback_calls", "first_variant_call", "flops", "nanoseconds", "inside_since")),
        *((name, "i8") for name in ("bytes_taken", "open_ranges")),
        ("nanoseconds_by_power", "i8", 51),
    ]
)
_RANGE = np.dtype(
    [(name, "i8") for name in ("region", "call", "start", "bytes", "kind", "offset", "ended", "variant_ran")]
)
_BOARD = np.dtype(
    [("range_count", "i8"), ("image_bytes", "i8"), ("region", _REGION, MOST_REGIONS), ("range", _RANGE, 1 << 18)]
)


@dataclass(frozen=True, slots=True)
class Orders:
    """What the probe does for one region. Calls count from 1, and 0 turns an order off.

    `sample_bytes`: record visits 1, 2, 4, ... of each nest until the images are this large.
    `watched_call`: record this call. `last_call`: end the program after this one.
    `delay`: make the first call this many seconds longer.
    """

    sample_bytes: int = 0
    watched_call: int = 0
    last_call: int = 0
    delay: float = 0


@dataclass(frozen=True, slots=True)
class Counts:
    """A call is one run of one nest. `seconds_by_power[k]` is the time of the first 2**k calls.

    Calls of nests that were not rewritten are neither `variant_calls` nor `fallback_calls`.
    """

    seconds: float
    calls: int
    unfinished_calls: int
    variant_calls: int
    fallback_calls: int
    first_variant_call: int
    flops: int
    seconds_by_power: tuple[float, ...]


class Board:
    """The files of one run. They are sparse, so only what the probe touches takes room."""

    def __init__(self, folder: Path, orders: Mapping[int, Orders]) -> None:
        self._images = folder / "images"
        self._images.touch()
        self._board = np.memmap(folder / "board", _BOARD, "w+", shape=1)
        self._regions = self._board["region"][0]
        self.environment = {"LOOPWRIGHT_BOARD": str(folder / "board"), "LOOPWRIGHT_IMAGES": str(self._images)}
        for region, order in orders.items():
            self._regions["sample_bytes"][region] = order.sample_bytes
            self._regions["watched_call"][region] = order.watched_call
            self._regions["last_call"][region] = order.last_call
            self._regions["delay"][region] = int(order.delay * 1e9)

    def seconds_so_far(self, region: int) -> float:
        """Includes the call in progress. The order of the reads makes a race count too little, never too much."""
        now = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        finished = int(self._regions["nanoseconds"][region])
        since = int(self._regions["inside_since"][region])
        return (finished + (max(now - since, 0) if since else 0)) / 1e9

    def counts(self, region: int) -> Counts:
        row = self._regions[region]
        calls = int(row["ended"])
        return Counts(
            seconds=int(row["nanoseconds"]) / 1e9,
            calls=calls,
            unfinished_calls=int(row["begun"]) - calls,
            variant_calls=int(row["variant_calls"]),
            fallback_calls=int(row["fallback_calls"]),
            first_variant_call=int(row["first_variant_call"]),
            flops=int(row["flops"]),
            seconds_by_power=tuple(int(n) / 1e9 for n in row["nanoseconds_by_power"][: calls.bit_length()]),
        )

    def images(self, region: int) -> Images:
        rows = self._board["range"][0][: int(self._board["range_count"][0])]
        calls: dict[int, list[Range]] = {}
        for _, call, _, size, kind, offset, _, ran in rows[(rows["region"] == region) & (rows["ended"] == 1)].tolist():
            calls.setdefault(call, []).append(Range(offset, size, kind, bool(ran)))
        return Images(self._images, calls)

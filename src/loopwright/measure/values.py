"""The tuner's side of values.h: the values that a region's calls had, and the trips of its loops that data steers."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

MOST_VALUES, MOST_TALLIES = 16, 32
_CASE = [("weight", "i8"), ("value", "i8", MOST_VALUES)]
_VALUES = np.dtype(
    [
        ("state", "i8", 7),
        ("now", _CASE),
        ("by_calls", _CASE, 256),
        ("by_time", _CASE, 256),
        ("extreme", _CASE, 2 * MOST_VALUES),
        ("trips", _CASE, 256),
        ("tally", "i8", (MOST_TALLIES, 4)),
        ("under_way", "i8", MOST_TALLIES),
        ("sampled", "i8", MOST_TALLIES),
    ]
)


@dataclass(frozen=True, slots=True)
class Tally:
    """A loop's `trips` in all its `entries`. `weights` has the share of the work that is done at each trip count."""

    entries: float
    trips: float
    least: int
    most: int
    weights: Mapping[int, float] = field(default_factory=dict)

    @property
    def mean(self) -> float:
        return self.trips / self.entries


@dataclass(frozen=True, slots=True)
class Recorded:
    """The `calls` and `seconds` of each case, by its values, and a tally for each loop by its number. Of all ranks."""

    calls: Mapping[tuple[int, ...], float] = field(default_factory=dict)
    seconds: Mapping[tuple[int, ...], float] = field(default_factory=dict)
    tallies: Mapping[int, Tally] = field(default_factory=dict)


def recorded(folder: Path, region: int) -> Recorded:
    """A rare case may have no calls or no time."""
    paths = (path for path in folder.glob("values.*") if path.stat().st_size > region * _VALUES.itemsize)
    rows = [np.fromfile(path, _VALUES, 1, offset=region * _VALUES.itemsize)[0] for path in paths]
    tables = "by_calls", "by_time", "extreme", "trips"
    calls, nanoseconds, extremes, weights = (_summed(rows, name) for name in tables)
    tallies = {}
    for loop in range(MOST_TALLIES):
        last = [int(row["under_way"][loop]) - 1 for row in rows if row["under_way"][loop]]
        ended = [row["tally"][loop].tolist() for row in rows if row["tally"][loop][0]]
        if seen := ended + [[1, count, count, count] for count in last]:
            entries, trips, least, most = zip(*seen, strict=True)
            own = Counter({count: weight for (number, count, *_), weight in weights.items() if number == loop})
            for count in last:
                own[count] += count + 1
            tallies[loop] = Tally(sum(entries), sum(trips), min(least), max(most), shares(own))
    cases = [*calls, *nanoseconds, *extremes]
    return Recorded({each: calls[each] for each in cases}, {each: nanoseconds[each] / 1e9 for each in cases}, tallies)


def shares(weights: Mapping[Any, float]) -> dict[Any, float]:
    """Of their sum, the largest first."""
    total = sum(weights.values())
    return {key: weight / total for key, weight in sorted(weights.items(), key=lambda pair: -pair[1]) if weight}


def _summed(rows: Sequence[Any], table: str) -> Counter[tuple[int, ...]]:
    weights = Counter[tuple[int, ...]]()
    for weight, values in (case for row in rows for case in row[table].tolist() if case[0]):
        weights[tuple(values.tolist())] += weight
    return weights

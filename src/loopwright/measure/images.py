"""Comparing what a region wrote in two runs.

A watched range may hold padding or uninitialised memory, so only elements that changed in either run count.
"""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CHUNK = 1 << 20
_BITS = {0: "u1", 4: "u4", 8: "u8"}
_VALUES = {0: "u1", 4: "f4", 8: "f8"}
ROUNDING = {4: 1e-3, 8: 1e-9}
UNTELLING = "it wrote only zeros, NaN or the values that were there"

_Array = NDArray[Any]


@dataclass(frozen=True, slots=True)
class Range:
    """Two images of `size` bytes, from before and after a call. `kind` is 4 for float, 8 for double, else 0."""

    file: Path
    offset: int
    size: int
    kind: int
    variant_ran: bool

    def chunks(self) -> Iterator[tuple[_Array, _Array]]:
        """The bits before and after, a piece at a time."""
        size = self.size - self.size % (self.kind or 1)
        with self.file.open("rb", buffering=0) as file:

            def read(offset: int, length: int) -> _Array:
                return np.frombuffer(os.pread(file.fileno(), length, offset).ljust(length, b"\0"), _BITS[self.kind])

            for start in range(0, size, _CHUNK):
                length = min(_CHUNK, size - start)
                yield read(self.offset + start, length), read(self.offset + self.size + start, length)


@dataclass(frozen=True, slots=True)
class Images:
    """The ranges of each recorded call, by its number."""

    calls: Mapping[int, Sequence[Range]]

    def evidence(self, call: int) -> int:
        """How many elements the call changed to something other than zero or NaN."""
        return sum(int(np.count_nonzero(changed & telling)) for changed, telling in self._elements(call))

    def is_steady(self, call: int) -> bool:
        """The call changed nothing, in data that are mostly other than zero or NaN.

        A wrong subscript or operation would show on such data, but work that is left out or out of order would not.
        """
        margin = 0
        for changed, telling in self._elements(call):
            if changed.any():
                return False
            margin += 2 * int(np.count_nonzero(telling)) - telling.size
        return margin > 0

    @property
    def are_steady(self) -> bool:
        return bool(self.calls) and all(map(self.is_steady, self.calls))

    def are_telling(self, calls: Iterable[int], proved: bool = True) -> bool:
        """Whether agreeing in these calls means anything. In a steady state, code that does nothing would agree."""
        recorded = [call for call in calls if call in self.calls]
        return any(map(self.evidence, recorded)) or (bool(recorded) and proved and self.are_steady)

    def _elements(self, call: int) -> Iterator[tuple[_Array, _Array]]:
        for watched in self.calls[call]:
            for before, after in watched.chunks():
                values = after.view(_VALUES[watched.kind])
                with np.errstate(invalid="ignore"):
                    telling = (values != 0) & (values == values)
                yield before != after, telling


@dataclass(frozen=True, slots=True)
class Difference:
    """`largest` is relative to the largest value written to the same range, and infinite where that has no meaning.

    `excess` is the same in units of what rounding can explain for the type. All NaNs are equal.
    """

    identical: bool = True
    largest: float = 0.0
    excess: float = 0.0


UNRELATED = Difference(False, math.inf, math.inf)


def compare(reference: Images, other: Images, calls: Iterable[int]) -> Difference:
    found = [Difference()]
    for call in calls:
        ours, theirs = reference.calls.get(call, ()), other.calls.get(call, ())
        if [(r.size, r.kind) for r in ours] != [(r.size, r.kind) for r in theirs]:
            return UNRELATED
        found += (_compare(a.chunks(), b.chunks(), a.kind) for a, b in zip(ours, theirs, strict=True))
    return Difference(all(d.identical for d in found), max(d.largest for d in found), max(d.excess for d in found))


def _compare(ours: Iterable[tuple[_Array, _Array]], theirs: Iterable[tuple[_Array, _Array]], kind: int) -> Difference:
    identical, distance, magnitude = True, 0.0, 0.0
    with np.errstate(all="ignore"):
        for (before, after), (their_before, their_after) in zip(ours, theirs, strict=True):
            changed = (before != after) | (their_before != their_after)
            differs = changed & (after != their_after)
            if not kind:
                if differs.any():
                    return UNRELATED
                continue
            values, their_values = after.view(_VALUES[kind]), their_after.view(_VALUES[kind])
            magnitude = max(magnitude, float(np.abs(values[changed & np.isfinite(values)]).max(initial=0)))
            differs &= ~(np.isnan(values) & np.isnan(their_values))
            if differs.any():
                gap = float(np.abs(values[differs] - their_values[differs]).max())
                if not math.isfinite(gap):
                    return UNRELATED
                identical, distance = False, max(distance, gap)
    if not distance:
        return Difference(identical)
    largest = distance / magnitude if magnitude else math.inf
    return Difference(False, largest, largest / ROUNDING[kind])

"""How near one set of tags is to another."""

from __future__ import annotations

import math
from typing import Mapping


def distance(have: Mapping[str, str], want: Mapping[str, str]) -> tuple[int, float, bool]:
    """Tags that only one side has count first, then ratios of numbers. Text that differs is infinitely far."""
    gaps = sum(_gap(have[name], want[name]) for name in have.keys() & want.keys())
    return len(have.keys() ^ want.keys()), gaps, have != want


def conflict(have: Mapping[str, str], want: Mapping[str, str]) -> bool:
    return math.inf in distance(have, want)


def spelt(tags: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(tags.items())) or "no tags"


def _gap(a: str, b: str) -> float:
    if a == b:
        return 0
    try:
        x, y = float(a), float(b)
    except ValueError:
        return math.inf
    if not (math.isfinite(x) and math.isfinite(y)):
        return math.inf
    return abs(math.log(x) - math.log(y) if min(x, y) > 0 else math.asinh(x) - math.asinh(y))

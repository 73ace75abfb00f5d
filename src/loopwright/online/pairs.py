"""Costs in pairs: the defaults' and a point's, from adjacent steps of one process.

Only their relation is used, since steps grow cheaper or dearer as a run goes on, and processes differ.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median

from loopwright.measure.confirm import confirm
from loopwright.measure.metric import ratio

# Where costs follow a pattern of their own, two pairs agree by chance one time in four, and eight one time in 256.
_FEWEST_PAIRS = 8
_MOST_PAIRS = 55


@dataclass(frozen=True, slots=True)
class Pair:
    old: float
    new: float

    @property
    def score(self) -> float:
        """For positive costs this is their ratio. Unlike a ratio, it keeps costs in order across zero."""
        return 1 + (self.new - self.old) / (abs(self.old) or 1)


def gain(pairs: Sequence[Pair]) -> float:
    return median(ratio(pair.old, pair.new) for pair in pairs)


class _TooFew(Exception):
    pass


def verdict(pairs: Sequence[Pair], may_be_exact: bool) -> bool | None:
    """Whether the point is better beyond doubt, or None while that takes more pairs.

    A test that passes on few pairs must pass again on the next ones.
    """
    old, new = partial(_next, (pair.old for pair in pairs)), partial(_next, (pair.new for pair in pairs))
    used = 0
    while used < _FEWEST_PAIRS:
        try:
            comparison = confirm(old, new, may_be_exact=may_be_exact, most_pairs=_MOST_PAIRS)
        except _TooFew:
            return None
        if not comparison.faster:
            return False
        used += len(comparison.old)
    return True


def _next(costs: Iterator[float]) -> float:
    for cost in costs:
        return cost
    raise _TooFew

"""Deciding from interleaved runs whether one program is really faster than another, and by how much."""

import math
import statistics
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from loopwright.measure.metric import ratio

SMALLEST_GAIN = 1.02
"""Two builds of equal code differ by about this much through layout alone, which no repetition averages out."""
CONFIDENCE = 0.98

# The data is looked at only after these numbers of pairs. Each look has its share of the 1% by which either end of
# the interval may be wrong, so the interval holds wherever the test stops.
_CRITICAL = {2: 79.6, 3: 22.33, 5: 7.173, 8: 4.785, 13: 4.318}
"""Student's one-sided values, at 0.4%, three times 0.1%, and 0.05%."""
_OUTLIERS = {21: 3, 34: 7, 55: 15, 89: 29}
"""How many pairs may lie beyond an end, by the sign test: 0.074%, 0.041%, 0.051% and 0.067%."""
_LOOKS = (*_CRITICAL, *_OUTLIERS)

_REPEATS = {1.2: 7, 1.08: 5, 1.03: 3}
"""The runs that make one timing, once the upper quartile of the runs is this many times the fastest."""
_ALWAYS_AFFORDED = 8
_PAIRS_TO_AFFORD = 21
_CLEAR_GAIN = 1.08
_BEYOND_SLOW_SPELLS = 2.5
_PATIENCE_SECONDS = 15.0
_EXACT_PAIRS = 5


@dataclass(frozen=True, slots=True)
class Comparison:
    """The costs of both sides, pair by pair. `faster`: the new side is better beyond doubt.

    The true gain lies in `interval` with the probability `CONFIDENCE`. Costs that reach or cross zero have none.
    """

    old: tuple[float, ...]
    new: tuple[float, ...]
    faster: bool
    interval: tuple[float, float] | None = None

    @property
    def old_cost(self) -> float:
        return statistics.median(self.old)

    @property
    def new_cost(self) -> float:
        return statistics.median(self.new)

    @property
    def gain(self) -> float:
        return ratio(self.old_cost, self.new_cost)


def confirm(
    old: Callable[[], float],
    new: Callable[[], float],
    *,
    may_be_exact: bool = False,
    most_pairs: float = math.inf,
    run_seconds: float = math.inf,
) -> Comparison:
    """A sequential test on the logarithms of the ratios. Each side of a pair is the best of a few runs.

    `may_be_exact`: the cost need not be a time, so any gain counts if neither side ever varies. `most_pairs` is how
    often each side can be run, and `run_seconds` how long that takes. If it is long, two pairs settle a huge gain.
    """
    sides = _Side(old), _Side(new)
    olds, news, started = sides[0].costs, sides[1].costs, time.monotonic()
    repeats = least_repeats = 3 if run_seconds < 0.1 else 1
    turns, faster = _turns(*sides), False
    for pairs in _LOOKS:
        if pairs > _ALWAYS_AFFORDED and len(sides[0].runs) + repeats * (pairs - len(olds)) > most_pairs:
            break
        while len(olds) < pairs:
            _run_pair(sides, turns, repeats)
        gains = _gains(olds, news)
        faster = _bounds(gains)[0] > 0 and statistics.median(gains) >= math.log(SMALLEST_GAIN)
        if not faster and may_be_exact and len({*olds}) == len({*news}) == 1 and news[0] < olds[0]:
            faster = pairs >= _EXACT_PAIRS
        elif _is_hopeless(gains, time.monotonic() - started > _PATIENCE_SECONDS):
            break
        if faster and pairs >= _fewest_pairs(math.exp(min(gains)), run_seconds):
            break
        wanted = max(repeats_for(side.slowdowns, most_pairs / _PAIRS_TO_AFFORD) for side in sides)
        repeats = max(wanted, least_repeats)
    return Comparison(tuple(olds), tuple(news), faster, _interval(olds, news))


def repeats_for(slowdowns: Collection[float], most: float = math.inf) -> int:
    """Of how many runs the best should count, where runs have been these many times slower than at their best."""
    spread = sorted(slowdowns)[3 * len(slowdowns) // 4] if slowdowns else math.inf
    return next((count for limit, count in _REPEATS.items() if spread > limit and count <= most), 1)


class _Side:
    def __init__(self, measure: Callable[[], float]) -> None:
        self.measure = measure
        self.runs: list[float] = []
        self.costs: list[float] = []

    @property
    def slowdowns(self) -> list[float]:
        fastest = min(self.runs)
        return [ratio(each, fastest) for each in self.runs]


def _turns(old: _Side, new: _Side) -> Iterator[tuple[_Side, _Side]]:
    """Each side goes first once in every two turns. A fixed pattern could fall in step with the scheduler."""
    orders, chance = [(old, new), (new, old)], Random(0)
    while True:
        yield from orders
        chance.shuffle(orders)


def _run_pair(sides: Sequence[_Side], turns: Iterator[tuple[_Side, _Side]], repeats: int) -> None:
    """Disturbances only add time, so the best run counts."""
    for _ in range(repeats):
        for side in next(turns):
            side.runs.append(side.measure())
    for side in sides:
        side.costs.append(min(side.runs[-repeats:]))


def _fewest_pairs(least_gain: float, run_seconds: float) -> int:
    """A machine with two speeds can make a few pairs agree by chance, so more are run unless that takes long."""
    return 5 if run_seconds < 0.3 else 2 if least_gain > _BEYOND_SLOW_SPELLS else 3


def _bounds(gains: Sequence[float]) -> tuple[float, float]:
    """Few pairs need Student's t. If those did not settle it, there may be outliers, which the sign test ignores."""
    if len(gains) in _OUTLIERS:
        ordered, beyond = sorted(gains), _OUTLIERS[len(gains)]
        return ordered[beyond], ordered[-1 - beyond]
    mean, margin = statistics.fmean(gains), _CRITICAL[len(gains)] * _error(gains)
    return mean - margin, mean + margin


def _error(gains: Sequence[float]) -> float:
    count = len(gains)
    return math.dist(gains, [statistics.fmean(gains)] * count) / math.sqrt(count * (count - 1))


def _is_hopeless(gains: Sequence[float], impatient: bool) -> bool:
    """No gain shows so far, and noise is unlikely to hide a clear one."""
    if len(gains) < 3 or statistics.median(gains) >= math.log(SMALLEST_GAIN):
        return False
    is_precise = statistics.fmean(gains) + (4 if len(gains) < 5 else 2.5) * _error(gains) < math.log(_CLEAR_GAIN)
    return is_precise or len(gains) in _OUTLIERS or (impatient and len(gains) >= _ALWAYS_AFFORDED)


def _interval(olds: Sequence[float], news: Sequence[float]) -> tuple[float, float] | None:
    """Widened, if need be, to hold the ratio of the medians."""
    if not _have_ratios([*olds, *news]):
        return None
    low, high = (math.exp(min(bound, 700)) for bound in _bounds(_gains(olds, news)))
    gain = ratio(statistics.median(olds), statistics.median(news))
    return min(low, gain), max(high, gain)


def _have_ratios(costs: Sequence[float]) -> bool:
    return min(costs) > 0 or max(costs) < 0


def _gains(olds: Sequence[float], news: Sequence[float]) -> list[float]:
    """Costs that reach or cross zero have no ratios, so their differences are taken, relative to the largest."""
    pairs, costs = list(zip(olds, news, strict=True)), [*olds, *news]
    if _have_ratios(costs):
        return [math.log(ratio(old, new)) for old, new in pairs]
    return [(old - new) / (max(map(abs, costs)) or 1) for old, new in pairs]

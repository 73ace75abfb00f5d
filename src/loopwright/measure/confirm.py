"""Deciding from interleaved runs whether one program is really faster than another."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

SMALLEST_GAIN = 1.02
"""Two builds of equal code differ by about this much through layout alone, which no repetition averages out."""

# The data is looked at only after these numbers of pairs. Each entry is Student's one-sided critical value, at 0.4%
# for the first look and 0.1% for the others, so all looks together claim a false gain in at most 1% of cases.
_CRITICAL = {2: 79.6, 3: 22.33, 5: 7.173, 8: 4.785, 13: 3.930, 21: 3.552, 34: 3.356}
_PATIENCE_SECONDS = 15.0


@dataclass(frozen=True, slots=True)
class Comparison:
    """The costs of both sides, pair by pair."""

    old: tuple[float, ...]
    new: tuple[float, ...]
    faster: bool

    @property
    def old_cost(self) -> float:
        return statistics.median(self.old)

    @property
    def new_cost(self) -> float:
        return statistics.median(self.new)

    @property
    def gain(self) -> float:
        return self.old_cost / self.new_cost


def confirm(old: Callable[[], float], new: Callable[[], float]) -> Comparison:
    """A paired t-test on the logarithms of the ratios. A huge gain is settled by two pairs."""
    olds: list[float] = []
    news: list[float] = []
    started = time.monotonic()
    for pairs, critical in _CRITICAL.items():
        while len(olds) < pairs:
            for costs, measure in [(olds, old), (news, new)][:: -1 if len(olds) % 2 else 1]:
                costs.append(measure())
        logs = [math.log(a / b) for a, b in zip(olds, news, strict=True)]
        mean, error = statistics.fmean(logs), statistics.stdev(logs) / math.sqrt(pairs)
        if mean > critical * error and statistics.median(logs) >= math.log(SMALLEST_GAIN):
            return Comparison(tuple(olds), tuple(news), True)
        hopeless = pairs >= 3 and mean + error < math.log(SMALLEST_GAIN)
        unlikely = pairs >= 5 and mean < 2 * error and time.monotonic() - started > _PATIENCE_SECONDS
        if hopeless or unlikely:
            break
    return Comparison(tuple(olds), tuple(news), False)

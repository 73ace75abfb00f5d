"""A number of the user's that stands in for the region's time.

Inside the tuner a lower cost is always better, so a metric that is maximised has its sign turned.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from loopwright.ir.errors import LoopwrightError


@dataclass(frozen=True, slots=True)
class Metric:
    """`source` is a pattern whose first group finds the number, or a function of standard output and standard error.

    A number that the program does not print has only a name: "time", or that of one of the kernel's counters.
    """

    source: re.Pattern[str] | Callable[[str, str], float] | str
    maximize: bool = False

    @property
    def name(self) -> str:
        if isinstance(self.source, str):
            return self.source
        if isinstance(self.source, re.Pattern):
            return self.source.pattern
        return getattr(self.source, "__name__", type(self.source).__name__)

    @property
    def is_printed(self) -> bool:
        return not isinstance(self.source, str)

    @property
    def is_counter(self) -> bool:
        return not self.is_printed and self != TIME

    def cost(self, stdout: str, stderr: str) -> float | str:
        """The cost, or why there is none."""
        if isinstance(self.source, str):
            return f"the program does not print the metric {self.source}"
        if isinstance(self.source, re.Pattern):
            match = self.source.search(stdout) or self.source.search(stderr)
            with suppress(ValueError):
                if match and math.isfinite(value := float(match[1] or "")):
                    return self.turned(value)
            return f"the metric {self.source.pattern} finds no number in the program's output"
        try:
            value = self.source(stdout, stderr)
        except LoopwrightError as error:
            return f"the metric fails on the program's output: {error}"
        return self.turned(value) if math.isfinite(value) else f"the metric is {value} for the program's output"

    def turned(self, number: float) -> float:
        """From a value of the metric to a cost, and back."""
        return 0.0 - number if self.maximize else number


TIME = Metric("time")


def ratio(cost: float, other: float) -> float:
    """How many times worse `cost` is than `other`. Across zero that is infinitely worse, or infinitely better."""
    if cost == other:
        return 1.0
    if min(cost, other) > 0:
        return cost / other
    if max(cost, other) < 0:
        return other / cost
    return math.inf if cost > other else 0.0


def worsened(cost: float, factor: float) -> float:
    return cost * factor if cost > 0 else cost / factor

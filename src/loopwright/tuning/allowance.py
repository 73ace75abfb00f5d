"""What a search may spend."""

import math
from dataclasses import dataclass

from loopwright.tuning import values
from loopwright.tuning.errors import UsageError

DEFAULT_BUDGET = 60.0


@dataclass(frozen=True, slots=True)
class Allowance:
    """A search ends at whichever of these comes first. `trials` includes the recalled ones, and `goal` is a cost."""

    seconds: float = math.inf
    trials: float = math.inf
    goal: float = -math.inf

    @staticmethod
    def asked(budget: float | str | None, trials: int | None) -> "Allowance":
        if trials is not None and trials < 1:
            raise UsageError(f"there must be at least one trial, not {trials}")
        seconds = values.amount("--budget", budget) or (math.inf if trials else DEFAULT_BUDGET)
        return Allowance(seconds, trials or math.inf)

    def part(self, share: float) -> "Allowance":
        trials = self.trials if self.trials == math.inf else max(round(share * self.trials), 1)
        return Allowance(share * self.seconds, trials, self.goal)

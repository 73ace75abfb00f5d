"""What a search may spend."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Allowance:
    """A search ends at whichever of these comes first. `trials` includes the recalled ones, and `goal` is a cost."""

    seconds: float = math.inf
    trials: float = math.inf
    goal: float = -math.inf

    def part(self, share: float) -> "Allowance":
        trials = self.trials if self.trials == math.inf else max(round(share * self.trials), 1)
        return Allowance(share * self.seconds, trials, self.goal)

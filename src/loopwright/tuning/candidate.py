"""A variant on its way through a search."""

import math
from dataclasses import dataclass

from loopwright.deploy.variant import build_text
from loopwright.measure.baseline import Version
from loopwright.measure.build import Binary
from loopwright.measure.outcome import Outcome, Timed
from loopwright.search import Trace
from loopwright.tuning.rewrite import Rewrite


@dataclass(slots=True, eq=False)
class Candidate:
    """`outcome` is None until it is judged, or `recalled` from an earlier run. Only the finalists keep their `binary`.

    `fastest` is the least cost that any run of it showed. `identity` is what the history knows it by.
    """

    rewrite: Rewrite
    trace: Trace
    version: Version
    outcome: Outcome | None = None
    binary: Binary | None = None
    fastest: float = math.inf
    identity: str = ""
    recalled: bool = False

    @property
    def cost(self) -> float:
        return self.outcome.cost if isinstance(self.outcome, Timed) else math.inf

    @property
    def variant_call(self) -> int:
        """A call in which its guards passed."""
        return self.outcome.counts.first_variant_call if isinstance(self.outcome, Timed) else 0

    @property
    def is_plain(self) -> bool:
        """It can stand beside other variants in one build."""
        return self.rewrite.is_plain and not self.version.commands

    @property
    def description(self) -> str:
        steps, commands = self.rewrite.recipe or "the original text", self.version.commands
        return f"{steps}; {build_text(commands.as_dict())}" if commands else steps

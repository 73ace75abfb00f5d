"""Finding where a user's recipe starts, and saying why its points are refused."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from loopwright.ir.errors import LoopwrightError, Refusal
from loopwright.search import Chooser, Invalid, Point, Search, Trace
from loopwright.search.space import Unmet
from loopwright.tuning.plan import Plan
from loopwright.tuning.rewrite import Rewrite

_PATIENCE_SECONDS = 4.0
_FEWEST_TRIES = 10
_NUMBER_OUTSIDE_A_PLACE = re.compile(r"(?<![:\d])\d+")


class Watched:
    """A plan's space that remembers the points it refused. Reasons that differ only in numbers count as one."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.refused: dict[Trace, str] = {}
        self._unmet: set[Trace] = set()

    def __call__(self, choose: Chooser) -> Rewrite:
        try:
            return self._plan.space(choose)
        except Invalid as error:
            self.refused[choose.trace] = str(error) or "the recipe rejects it"
            if isinstance(error, Unmet):
                self._unmet.add(choose.trace)
            raise

    @property
    def reasons(self) -> list[str]:
        """One for each refused point that meets the user's constraints."""
        return [reason for trace, reason in self.refused.items() if trace not in self._unmet]

    @property
    def commonest_reason(self) -> str:
        reasons = self.reasons or self.refused.values()
        kinds = {reason: _NUMBER_OUTSIDE_A_PLACE.sub("", reason) for reason in reasons}
        counts = Counter(kinds[reason] for reason in reasons)
        return max(kinds, key=lambda reason: counts[kinds[reason]], default="")


@dataclass(frozen=True, slots=True)
class Opening:
    """A valid point. It is the init point unless `note` says why not."""

    point: Point[Rewrite]
    note: str | None


def openings(plans: Sequence[Plan]) -> list[Opening | Refusal | None]:
    """Where each plan starts, or why it cannot. None is for a plan that no recipe of the user's steers.

    It is an error if a direct program is illegal, or if none of the regions that share some steps has a valid point.
    """
    found: list[Opening | Refusal | None] = []
    groups: dict[str | None, list[Opening | Refusal]] = {}
    for plan in plans:
        opening = None
        if plan.recipe and plan.tunable:
            opening = _opening(plan, _PATIENCE_SECONDS / len(plans))
            groups.setdefault(None if plan.recipe.labels is None else plan.region.name, []).append(opening)
        found.append(opening)
    for first, *others in groups.values():
        if isinstance(first, Refusal) and all(isinstance(other, Refusal) for other in others):
            raise first
    return found


def _opening(plan: Plan, seconds: float) -> Opening | Refusal:
    space, region = Watched(plan), plan.region
    search, deadline = Search(space, "random", seed=0), time.monotonic() + seconds
    point = None
    for tries in count(1):
        point = search.try_next()
        if point or search.ended or (tries >= _FEWEST_TRIES and time.monotonic() > deadline):
            break
    reasons = list(space.refused.values())
    if point:
        detour = f"{region.span}: {region.name}: another point is taken, since the init point is refused"
        return Opening(point, f"{detour}: {reasons[0]}" if reasons else None)
    if all(len(choice.offer.values) == 1 for trace in space.refused for choice in trace):
        raise LoopwrightError(f"{reasons[0]}\n  in the recipe for region {region.name}, at {region.span}")
    reason = f"the recipe for {region.name} has no valid point among the {len(reasons)} tried"
    return Refusal(f"{reason}; the commonest reason: {space.commonest_reason}", region.span)

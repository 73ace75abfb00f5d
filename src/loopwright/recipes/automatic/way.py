"""What a rule that takes a loop as a whole looks like to the automatic recipe."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from loopwright.search import Chooser
from loopwright.transform.nest import Nest

Improve = Callable[[Nest, str, Chooser], Nest]
"""The automatic recipe for one loop, to which a rule can hand the parts that it has made."""


@dataclass(frozen=True, slots=True)
class Opening:
    """Whether the first guess takes a way, and the reason."""

    first: bool
    why: str


@dataclass(frozen=True, slots=True)
class Way:
    """`name` names the choice of whether to go this way. `opening` is None where it is not worth offering.

    `take` raises `Refusal` if the way turns out to be illegal or to gain nothing; the next one is then tried.
    """

    name: str
    opening: Callable[[Nest, str], Opening | None]
    take: Callable[[Nest, str, Chooser, Improve], Nest]


def for_work_from(nest: Nest, instances: int) -> Nest:
    """With fewer instances than these, the original runs."""
    return replace(nest, least_work=max(nest.least_work, instances))

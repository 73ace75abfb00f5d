"""How a trial ended."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from loopwright.measure.probe import Counts

_T = TypeVar("_T")
_OUTSIDE_CAUSE = re.compile(
    "no space left|quota exceeded|file too large|file size limit|input/output error|stale file handle|"
    "cannot allocate memory|out of memory|too many open files|temporarily unavailable|licen[cs]e|not found|"
    r"the build took more than|\b(killed|terminated) signal|died of signal (1|2|9|15) |status (129|130|137|143)\b",
    re.IGNORECASE,
)


class Cause(StrEnum):
    CUT_SHORT = "cut short"
    DID_NOT_COMPILE = "did not compile"
    CRASHED = "crashed"
    HUNG = "hung"
    WRONG_ANSWER = "wrong answer"
    GUARDS_NEVER_PASSED = "guards never passed"
    UNCHECKED = "could not be checked"
    UNREPEATABLE = "the original does not agree with itself"


@dataclass(frozen=True, slots=True)
class Failed:
    """`at_least` is the cost that a trial had reached when it was cut short."""

    cause: Cause
    detail: str = ""
    at_least: float | None = None

    @property
    def lies_in_the_variant(self) -> bool:
        """And not in the original or the machine, as with a full disk or a kill from outside."""
        return self.cause is not Cause.UNREPEATABLE and not _OUTSIDE_CAUSE.search(self.detail)

    def __str__(self) -> str:
        return f"{self.cause}: {self.detail}" if self.detail else self.cause


@dataclass(frozen=True, slots=True)
class Timed:
    """`cost` is the region's time in seconds over the whole program, or that by the user's metric.

    `difference` is the largest one from the original under the user's flags, relative to the size of the data.
    `seconds` is how long the whole run took. `figures` are its counters and all its metrics, by name.
    """

    cost: float
    counts: Counts
    seconds: float
    difference: float = 0.0
    figures: Mapping[str, float] = field(default_factory=dict, compare=False)


Outcome = Timed | Failed


class TrialFailed(Exception):
    def __init__(self, failed: Failed) -> None:
        super().__init__(str(failed))
        self.failed = failed


def or_raise(result: _T | Failed) -> _T:
    if isinstance(result, Failed):
        raise TrialFailed(result)
    return result


class Abandoned(Exception):
    """The caller gave up on a build or a run, which therefore says nothing about the variant."""

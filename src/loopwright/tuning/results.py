"""What a tuning run reports, while it runs and when it is done."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from loopwright.ir.errors import Refusal, Span
from loopwright.measure.confirm import Comparison
from loopwright.measure.outcome import Outcome
from loopwright.measure.probe import Counts
from loopwright.measure.toolchain import Toolchain
from loopwright.search import Trace


class Basis(StrEnum):
    """What a cost measures."""

    REGION = "region"
    PROGRAM = "program"
    METRIC = "metric"


class Status(StrEnum):
    TUNED = "tuned"
    KEPT = "kept"
    LEFT_ALONE = "left alone"


@dataclass(frozen=True, slots=True)
class Trial:
    recipe: str
    trace: Trace
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class Winner:
    """A variant that passed the strict check and beat the original.

    `difference` is the largest one under the user's flags, relative to the size of the data.
    """

    recipe: str
    trace: Trace
    regrouped: bool
    difference: float
    basis: Basis
    comparison: Comparison
    counts: Counts

    @property
    def gflops(self) -> float | None:
        known = self.basis is Basis.REGION and self.counts.flops
        return self.counts.flops / self.comparison.new_cost / 1e9 if known else None


@dataclass(frozen=True, slots=True)
class RegionResult:
    """`Status.KEPT`: a variant from an earlier run was not beaten. `reason` says why nothing new was stored."""

    name: str
    span: Span
    status: Status
    reason: str = ""
    refusals: tuple[Refusal, ...] = ()
    original_cost: float | None = None
    trials: tuple[Trial, ...] = ()
    seconds: float = 0.0
    winner: Winner | None = None
    stored_at: Path | None = None


@dataclass(frozen=True, slots=True)
class TuneResult:
    """`basis` is that of the trials and of each `original_cost`. `own_build`: the user's command chose the flags."""

    toolchain: Toolchain
    basis: Basis
    own_build: bool
    regions: tuple[RegionResult, ...]
    interrupted: bool = False


@dataclass(frozen=True, slots=True)
class Note:
    """Something to keep in view."""

    text: str


@dataclass(frozen=True, slots=True)
class Step:
    """What is being done from now on."""

    text: str


@dataclass(frozen=True, slots=True)
class TrialEnded:
    """`fraction` is how much of the region's time or trials has been used."""

    region: str
    number: int
    trial: Trial
    basis: Basis
    best_cost: float
    original_cost: float
    fraction: float


Event = Note | Step | TrialEnded
Progress = Callable[[Event], None]

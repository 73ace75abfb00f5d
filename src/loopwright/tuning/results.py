"""What a tuning run reports, while it runs and when it is done."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from statistics import median

from loopwright.ir.errors import Refusal, Span
from loopwright.learn.tree import Tree
from loopwright.measure.confirm import Comparison
from loopwright.measure.outcome import Outcome
from loopwright.measure.probe import Counts
from loopwright.measure.timing import Circumstances
from loopwright.measure.toolchain import Toolchain
from loopwright.measure.tradeoffs import TradeOff
from loopwright.search import Trace
from loopwright.tuning.hot import HotNests
from loopwright.tuning.parameters.outcome import ParameterResult


class Basis(StrEnum):
    """What a cost measures."""

    REGION = "region"
    PROGRAM = "program"
    METRIC = "metric"


class Status(StrEnum):
    TUNED = "tuned"
    KEPT = "kept"
    LEFT_ALONE = "left alone"


class Runner(StrEnum):
    """How a region's trials are run."""

    FORK = "fork"
    RANKS = "ranks"
    CAPTURE = "capture"
    RELOAD = "reload"
    REBUILD = "rebuild"
    HARNESS = "harness"


@dataclass(frozen=True, slots=True)
class Trial:
    """One variant: its steps and build in words, its choices, and its cost or why it failed."""

    recipe: str
    trace: Trace
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class Winner:
    """A variant that passed the strict check and beat the original.

    `difference` is the largest one under the user's flags, relative to the size of the data. `unproved` names what
    was checked by running only. `build` holds the `cc`, `cflags`, `prebuild`, `build` and `run` that it won with, and
    is empty if those were the original's. `comparison` has a maximised metric with its sign turned.
    `figures` are the kernel's counters and the metrics in its trial, by name.
    """

    recipe: str
    trace: Trace
    regrouped: bool
    difference: float
    basis: Basis
    comparison: Comparison
    counts: Counts
    maximize: bool
    unproved: tuple[str, ...]
    build: Mapping[str, str]
    figures: Mapping[str, float] = field(default_factory=dict)

    @property
    def choices(self) -> dict[str, Hashable]:
        return self.trace.as_dict()

    @property
    def original_costs(self) -> tuple[float, ...]:
        """What the original showed in each confirming run: seconds, or the metric."""
        return _shown(self.comparison.old, self.maximize)

    @property
    def costs(self) -> tuple[float, ...]:
        return _shown(self.comparison.new, self.maximize)

    @property
    def original_cost(self) -> float:
        return median(self.original_costs)

    @property
    def cost(self) -> float:
        return median(self.costs)

    @property
    def speedup(self) -> float | None:
        """How many times better it is. None if a metric reaches or crosses zero."""
        return _speedup(self.comparison)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The confidence interval of `speedup`."""
        return self.comparison.interval

    @property
    def gflops(self) -> float | None:
        known = self.basis is Basis.REGION and self.counts.flops
        return self.counts.flops / self.cost / 1e9 if known else None


def _shown(costs: tuple[float, ...], maximize: bool) -> tuple[float, ...]:
    return tuple(0.0 - cost for cost in costs) if maximize else costs


def _speedup(comparison: Comparison) -> float | None:
    return comparison.gain if 0 < comparison.gain < math.inf else None


@dataclass(frozen=True, slots=True)
class Dispatch:
    """A decision tree over the `versions`, from so many `cases` and further `trials`. It has a `reason` if it lost.

    `held_out` is the gain of its thresholds on cases that it was not trained on. `comparison` is with the best single
    variant, which a kernel names as `single`.
    """

    tree: Tree | None = None
    versions: tuple[str, ...] = ()
    cases: int = 0
    trials: int = 0
    seconds: float = 0.0
    held_out: float | None = None
    comparison: Comparison | None = None
    reason: str = ""
    single: str = ""


@dataclass(frozen=True, slots=True)
class RegionResult:
    """`Status.KEPT`: a variant from an earlier run was not beaten. `reason` says why nothing new was stored.

    `refused_points` were turned down before any build, most of them for `commonest_refusal`. `direct_program` is a
    Locus file with which `transform` makes the winner again. `steady`: the region wrote only the values that were
    there, so comparing answers could show less than it usually does. `recalled` counts the variants known from
    earlier runs; `trials` are the new ones. `runners_up` are those that this run stored with the winner.
    With several metrics, no variant beats one of the `trade_offs` in all. So many `nodes` ran its trials.
    """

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
    direct_program: Path | None = None
    refused_points: int = 0
    commonest_refusal: str = ""
    runner: Runner | None = None
    steady: bool = False
    recalled: int = 0
    runners_up: tuple[Winner, ...] = ()
    trade_offs: tuple[TradeOff, ...] = ()
    dispatch: Dispatch | None = None
    nodes: int = 1


@dataclass(frozen=True, slots=True)
class Application:
    """The whole program with its `winners`, against the original. `comparison` has a maximised metric's sign turned.

    With strict arithmetic, it passed the user's `check`, or else agreed in the `compared` streams, but for the
    `masked` lines and the `skipped` streams. `run` is the command for confirming, if the user gave one.
    """

    comparison: Comparison
    winners: int
    compared: tuple[str, ...]
    masked: int
    check: str | None
    run: str | None
    maximize: bool
    skipped: tuple[str, ...] = ()

    @property
    def original_costs(self) -> tuple[float, ...]:
        return _shown(self.comparison.old, self.maximize)

    @property
    def costs(self) -> tuple[float, ...]:
        return _shown(self.comparison.new, self.maximize)

    @property
    def speedup(self) -> float | None:
        return _speedup(self.comparison)


@dataclass(frozen=True, slots=True)
class TuneResult:
    """What `tune` found, region by region in the order of the source.

    `toolchain` is the original's. `basis` is that of the trials and of each `original_cost`; with `maximize`, a higher
    one is better. `own_build`: the user's command chose the flags. `interrupted`: Ctrl-C ended the search.
    `application` is given where the winners were confirmed together. `files` are those that the user named, and
    `build` is the user's command. `timing` says how the runs were timed, if there were any.
    """

    toolchain: Toolchain
    basis: Basis
    own_build: bool
    regions: tuple[RegionResult, ...]
    interrupted: bool = False
    maximize: bool = False
    application: Application | None = None
    files: tuple[str, ...] = ()
    build: str | None = None
    timing: Circumstances | None = None
    parameters: ParameterResult | None = None

    @property
    def rewrites_nothing(self) -> bool:
        """Only `parameters` were tuned, and the one region is the whole program."""
        return bool(self.parameters and self.parameters.comparing)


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
    """`fraction` is how much of the region's time or trials has been used. `gain` is that of the best so far."""

    region: str
    number: int
    trial: Trial
    basis: Basis
    best_cost: float
    original_cost: float
    gain: float
    fraction: float


@dataclass(frozen=True, slots=True)
class Profiled:
    """Where the time goes, before any is spent on a search."""

    hot: HotNests


Event = Note | Step | TrialEnded | Profiled
Progress = Callable[[Event], None]

"""What the history holds."""

import time
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from secrets import token_hex
from typing import Any

from loopwright.deploy import Key
from loopwright.measure.timers import Thread
from loopwright.search import Trace

TIMED = "timed"


def new_id() -> str:
    """Unique among all histories. Later ones sort after earlier ones."""
    return f"{time.time_ns() // 1000:014x}{token_hex(5)}"


def _now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True, slots=True)
class Timing:
    """One measurement as it was taken, in seconds or by the metric. `number` orders all those of a search."""

    number: int
    stage: str
    value: float
    counters: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchRecord:
    """The search of one region in one `run` of the tuner: what its trials have in common.

    `sizes` has the values that each size parameter was seen with. Without a `metric`, costs are seconds in the region.
    `original_cost`, `counters` and `timings` are the original's.
    """

    id: str = field(default_factory=new_id)
    run: str
    time: datetime = field(default_factory=_now)
    generator: str = ""
    project: str
    key: Key
    line: int = 1
    last_line: int = 1
    machine: Mapping[str, Any] = field(default_factory=dict)
    workload: Mapping[str, Any] = field(default_factory=dict)
    sizes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    metric: str | None = None
    maximize: bool = False
    original_cost: float
    counters: Mapping[str, float] = field(default_factory=dict)
    timings: tuple[Timing, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class TrialRecord:
    """`outcome` is "timed" or a kind of failure. If it was cut short, `cost` is what it had reached.

    `relative` is how many times worse than the original it is. `recalled`: an earlier search tried this variant first.
    Trials of one `identity` ran the same code under the same conditions, and those of one `space` also drew on the same
    recipe. A trial whose result says nothing about the variant has neither.
    """

    search: SearchRecord
    number: int
    time: datetime = field(default_factory=_now)
    trace: Trace
    recipe: str = ""
    outcome: str = TIMED
    cause: str = ""
    cost: float | None = None
    relative: float | None = None
    difference: float | None = None
    counters: Mapping[str, float] = field(default_factory=dict)
    recalled: bool = False
    identity: str | None = None
    space: str | None = None
    timings: tuple[Timing, ...] = ()

    @property
    def choices(self) -> dict[str, Hashable]:
        return self.trace.as_dict()


@dataclass(frozen=True, slots=True, kw_only=True)
class ProfileRecord:
    """One run as another tool profiled it. `id` follows from the contents, and `time` is that of the import."""

    id: str
    time: datetime = field(default_factory=_now)
    project: str
    name: str
    tags: Mapping[str, str] = field(default_factory=dict)
    threads: tuple[Thread, ...]

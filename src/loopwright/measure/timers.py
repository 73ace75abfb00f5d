"""What an instrumenting profiler such as TAU records of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Timer:
    """`name` is whole, as it was written. `exclusive` and `inclusive` are in the metric's unit.

    The rest is read from the name: the `callers` of a call path, outermost first, the argument values that the row is
    for, and the place in the source. Rows with callers or parameters repeat what the plain rows have.
    """

    name: str
    calls: float
    child_calls: float
    exclusive: float
    inclusive: float
    groups: tuple[str, ...] = ()
    callers: tuple[str, ...] = ()
    parameters: Mapping[str, str] = field(default_factory=dict)
    file: str | None = None
    line: int | None = None
    last_line: int | None = None


@dataclass(frozen=True, slots=True)
class Event:
    """The statistics of a value that the program reported `count` times."""

    name: str
    count: float
    greatest: float
    least: float
    mean: float
    sum_of_squares: float


@dataclass(frozen=True, slots=True)
class Thread:
    """One metric on one thread. Times are in microseconds."""

    metric: str
    node: int
    context: int
    thread: int
    timers: tuple[Timer, ...]
    events: tuple[Event, ...] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)

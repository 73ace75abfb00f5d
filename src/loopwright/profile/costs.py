"""A profile, whatever took it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from loopwright.profile.samples import Address


@dataclass(frozen=True, slots=True)
class Place:
    """A line of one of the user's files, in `function`. A timer covers the lines up to `last`, if it says so."""

    path: str
    line: int
    function: str
    last: int | None = None


@dataclass(frozen=True, slots=True)
class Cost:
    """A share of the whole run, spent by one process.

    `places` are where in the user's code it was: the innermost first, then its callers. `library` names the code that
    ran, if that was not the user's. `calls` are known to timers only. `instructions` has the shares of those
    of the user's that were sampled.
    """

    share: float
    process: int
    places: tuple[Place, ...] = ()
    library: str | None = None
    mpi: bool = False
    calls: int | None = None
    instructions: Mapping[Address, float] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, slots=True)
class Profile:
    """What the shares of the `costs` leave of the run's `seconds` was spent waiting, or unseen in the kernel.

    `source` says what took it. `ranks` are the processes that work side by side under MPI.
    """

    source: str
    seconds: float | None
    costs: tuple[Cost, ...]
    ranks: frozenset[int]
    samples: int | None = None
    notes: tuple[str, ...] = ()

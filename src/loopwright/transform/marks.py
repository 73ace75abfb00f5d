"""What can be said of a loop about how it is to be carried out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from loopwright.analysis.model import Statement
from loopwright.ir.expr import Element


@dataclass(frozen=True, slots=True)
class Unroll:
    """Write the loop's body out once for each iteration."""


@dataclass(frozen=True, slots=True)
class EveryLength:
    """Write an unrolled loop's last, partial block out too, once for each length that it can have."""


@dataclass(frozen=True, slots=True)
class UnrollHint:
    """Have the compiler unroll the loop, which keeps the text short."""

    factor: int


@dataclass(frozen=True, slots=True)
class UsualTrips:
    """Tell the compiler how many iterations the loop has on average."""

    mean: float


@dataclass(frozen=True, slots=True)
class KeepScalar:
    """Keep the compiler from vectorising the loop, where it would spend more on shuffles than it saves."""


@dataclass(frozen=True, slots=True)
class Vectorize:
    """`overlapping`: the first and last vector may redo iterations, so that none is scalar and the rest are aligned.

    `peeled`: scalar iterations come first, until the vectors are aligned.
    """

    lanes: int
    overlapping: bool = False
    peeled: bool = False


@dataclass(frozen=True, slots=True)
class Parallel:
    """One thread runs the loop alone whenever it holds fewer than about `least_work` instances."""

    schedule: str
    least_work: int = 0


@dataclass(frozen=True, slots=True)
class Collapsed:
    """The threads of the loop around this one share out the iterations of both."""


@dataclass(frozen=True, slots=True)
class Team:
    """Threads start once, before this loop, and wait for each other after each shared loop in it."""


@dataclass(frozen=True, slots=True)
class InStages:
    """In strips of `width` iterations, first select and gather, then compute, then update the results in order.

    It applies to the loop itself, or else to the loops with loaded bounds in its statements.
    """

    width: int


@dataclass(frozen=True, slots=True)
class FetchThrough:
    """Load the indices of `ahead` iterations later, and ask for the memory that they select."""

    ahead: int


@dataclass(frozen=True, slots=True)
class Streamed:
    """Unroll the loops with loaded bounds in its statements, and ask for what lies `ahead` bytes along their rows."""

    unroll: int
    ahead: int


@dataclass(frozen=True, slots=True)
class RowsAbreast:
    """So many iterations go through their loops with loaded bounds together, until the shortest ends."""

    rows: int


@dataclass(frozen=True, slots=True)
class InRuns:
    """The element that an index selects for an update stays in a register while that index repeats."""


@dataclass(frozen=True, slots=True)
class Copy:
    """While the loop runs, keep what one access of a statement uses in a buffer, or in `registers`.

    With `op`, the register collects the loop's updates in any order, and that operator applies them afterwards.
    """

    statement: Statement
    element: Element
    registers: bool
    op: str = ""


@dataclass(frozen=True, slots=True)
class Layout:
    """These loops index the last dimensions of the array's buffers, in this order."""

    array: str
    loops: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Prefetch:
    """With each use of the array's own memory, ask for what lies `ahead` elements further on.

    With `along`, ask for what the access will use `ahead` iterations of that outer loop later. A scalar loop
    asks only in one of `every` iterations.
    """

    array: str
    ahead: int
    along: str = ""
    every: int = 1


@dataclass(frozen=True, slots=True)
class Hoist:
    """Compute before the loop what it does not change; with `branches`, choose there between copies of it."""

    branches: bool


@dataclass(frozen=True, slots=True)
class Directive:
    """A pragma. Unless it is `harmless`, the compiler may take the iterations to be independent."""

    text: str
    harmless: bool


@dataclass(frozen=True, slots=True)
class Diagonals:
    """While the loop runs, keep what the vector loop `lanes` uses of each array in a buffer, a row for each wave."""

    waves: str
    lanes: str


@dataclass(frozen=True, slots=True)
class OnGrid:
    """The iterations are a kernel's blocks, or else the threads of each, along x, y or z."""

    of_threads: bool
    axis: int
    most_blocks: int | None = None
    resident: int = 1


@dataclass(frozen=True, slots=True)
class InShared:
    """While the loop runs, what all threads of a block read of the array is in shared memory."""

    array: str
    in_vectors: bool


Mark = (
    Unroll | EveryLength | UnrollHint | KeepScalar | Vectorize | Parallel | Copy | Layout | Prefetch | Hoist | Directive
    | Collapsed | Team | InStages | FetchThrough | Streamed | RowsAbreast | InRuns | Diagonals | UsualTrips
    | OnGrid | InShared
)  # fmt: skip


def in_lockstep(marks: Sequence[Mark]) -> bool:
    """Several iterations may be under way at once in one thread."""
    return any(isinstance(mark, Vectorize) or (isinstance(mark, Directive) and not mark.harmless) for mark in marks)

"""Structured statements. Readers reduce every loop to `While` and every forward jump to `Leave`."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum

from loopwright.ir.device import DeviceProgram
from loopwright.ir.errors import Span
from loopwright.ir.expr import Expr, Var


@dataclass(frozen=True, slots=True)
class Assign:
    """`value` has the type of `target`: `x += y` is `x = (T)((U)x + y)`."""

    target: Expr
    value: Expr
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Declare:
    """A variable that lives to the end of the enclosing body. Readers give its first value by an `Assign`.

    A `lasting` one is a record of a helper's. It starts empty, and keeps its value from call to call.
    """

    variable: Var
    value: Expr | None = None
    lasting: bool = False


@dataclass(frozen=True, slots=True)
class If:
    """`taken` is a hint: the share of its tests that hold."""

    condition: Expr
    then: Body
    otherwise: Body = ()
    span: Span | None = field(default=None, compare=False)
    taken: float | None = None


@dataclass(frozen=True, slots=True)
class While:
    """Run `prelude`, stop unless `condition` holds, run `body`, and repeat.

    The prelude holds the side effects of a test such as `i-- > 0`, or the whole body of a `do` loop.
    `trips` is a hint: how often it repeats on average.
    """

    prelude: Body
    condition: Expr
    body: Body
    span: Span | None = field(default=None, compare=False)
    pragmas: tuple[str, ...] = ()
    trips: float | None = None


@dataclass(frozen=True, slots=True)
class Escape:
    """A body that a `Leave` with the same label jumps to the end of."""

    label: str
    body: Body


@dataclass(frozen=True, slots=True)
class Leave:
    label: str
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Exit:
    """Control does not come back: a `return`, a jump out of the region, or a call that never returns.

    `needs` tells the user what holds if this way out is not taken.
    """

    what: str
    span: Span
    needs: str = ""


@dataclass(frozen=True, slots=True)
class Opaque:
    """Code that may do anything, and is never printed again: the text around it stays as the user wrote it.

    `silent`: the reader wrote it, so it is nothing to tell the user about.
    """

    reason: str
    span: Span
    way_out: str | None = None
    silent: bool = False


class Sharing(Enum):
    BOTH = "threads start, and share the loop's iterations"
    TEAM = "threads start, and each runs the whole loop"
    LOOP = "the threads that are running share the loop's iterations, and then wait for each other"


@dataclass(frozen=True, slots=True)
class Threads:
    """How the iterations of a generated loop are shared. `sums` pairs each accumulator with its operator."""

    schedule: str
    sums: tuple[tuple[str, Var], ...] = ()
    sharing: Sharing = Sharing.BOTH


@dataclass(frozen=True, slots=True)
class For:
    """A generated loop from `first` to `last`, both included. Without `first`, an existing counter carries on.

    `unroll` is a request to the compiler, and `pragmas` are the user's. `scalar`: it must not vectorise the loop.
    Unless `threads_if` holds, one thread runs it. `trips` is a hint, as for `While`.
    """

    counter: str
    first: Expr | None
    last: Expr
    body: Body
    step: int = 1
    threads: Threads | None = None
    unroll: int = 1
    pragmas: tuple[str, ...] = ()
    scalar: bool = False
    threads_if: Expr | None = None
    trips: float | None = None


@dataclass(frozen=True, slots=True)
class Evaluate:
    """A generated call that is made for its effect."""

    call: Expr


@dataclass(frozen=True, slots=True)
class Block:
    """A scope of its own, with an optional comment for the reader."""

    body: Body
    comment: str = ""


@dataclass(frozen=True, slots=True)
class Offload:
    """A call of the function that `program` comes to."""

    program: DeviceProgram
    arguments: tuple[Expr, ...]


Stmt = Assign | Declare | If | While | Escape | Leave | Exit | Opaque | For | Evaluate | Block | Offload
Body = tuple[Stmt, ...]

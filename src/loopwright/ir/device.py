"""A nest as code for a GPU, with the host's code that feeds it. All its types are C's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from loopwright.ir.expr import Expr, Var
from loopwright.ir.types import INDEX, INT, VOID, Kind, Pointer, Scalar, integer

if TYPE_CHECKING:
    from loopwright.ir.stmt import Body

CALL = Var("_call", VOID)
THREAD = Var("_thread", INT)
"""Its number within its block."""
MARK = integer(1, Kind.UNSIGNED)


@dataclass(frozen=True, slots=True)
class DeviceArray:
    """A dense box of `rank` coordinates in the device's memory.

    `host` points at the caller's elements, or at its table of rows, which are gathered into `staged`. Results come
    back through that too. Where the data decides which cells are written, it `has_marks` that tell.
    """

    name: str
    type: Scalar
    rank: int
    host: Var | None
    is_read: bool
    is_written: bool
    has_marks: bool

    @property
    def is_gathered(self) -> bool:
        return self.is_read and self.rank > 1

    @property
    def record(self) -> Var:
        return Var(self.name, VOID)

    def part(self, name: str) -> Var:
        """One of `cells`, `staged`, `marks`, `staged_marks`, `first`, `length`, and `stride0` and so on."""
        of = Pointer(MARK) if "marks" in name else Pointer(self.type) if name in ("cells", "staged") else INDEX
        return Var(f"{self.name}__{name}", of)

    @property
    def parts(self) -> dict[str, Var]:
        names = (
            "cells",
            "staged",
            "marks",
            "staged_marks",
            "first",
            "length",
            *map("stride{}".format, range(self.rank)),
        )
        return {name: self.part(name) for name in names}


@dataclass(frozen=True, slots=True)
class Sum:
    """Each thread starts from the caller's `value`, which changes nothing under `op`. Each block leaves a part."""

    value: Var
    op: str

    @property
    def parts(self) -> Var:
        return Var(f"{self.value.name}__parts", Pointer(self.value.type))


@dataclass(frozen=True, slots=True)
class Axis:
    counter: str
    first: Expr
    last: Expr


@dataclass(frozen=True, slots=True)
class Kernel:
    """The axes come in the order x, y, z. Those of the threads have constant ends. `tiles` are in shared memory.

    It must leave registers for so many `resident` blocks on one multiprocessor.
    """

    name: str
    parameters: tuple[Var, ...]
    blocks: tuple[Axis, ...]
    threads: tuple[Axis, ...]
    tiles: tuple[Var, ...]
    sums: tuple[Sum, ...]
    body: Body
    resident: int = 1


@dataclass(frozen=True, slots=True)
class DeviceProgram:
    """Its function takes the addresses of a status, of the `values`, and of the arrays that have a `host`.

    The host runs `survey` to find each array's box, `gather`, the `work`, and only if all went well `scatter`.
    """

    values: tuple[Var, ...]
    arrays: tuple[DeviceArray, ...]
    sums: tuple[Sum, ...]
    kernels: tuple[Kernel, ...]
    survey: Body
    gather: Body
    work: Body
    scatter: Body

    @property
    def changes(self) -> list[bool]:
        """For each argument, whether the function may change what it points at."""
        summed = [each.value for each in self.sums]
        return [True, *(each in summed for each in self.values), *(a.is_written for a in self.arrays if a.host)]

"""What an entry in the table of operations can be.

Each is written with subscripts, such as "ik,kj->ij" for a product: two for each operand, and two for the result. A
point stands for a length of one, which a letter may have too. Sizes with the same letter are tied together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from loopwright.algebra.arithmetic import Combine, plus, same
from loopwright.algebra.formats import Side


@dataclass(frozen=True, slots=True)
class Fold:
    """How terms are collected, in any order."""

    start: float
    combine: Combine


SUM = Fold(0.0, plus)


@dataclass(frozen=True, slots=True)
class Subscripted:
    subscripts: str

    @property
    def operands(self) -> list[str]:
        return self.subscripts.partition("->")[0].split(",")

    @property
    def result(self) -> str:
        return self.subscripts.partition("->")[2]


@dataclass(frozen=True, slots=True)
class Form(Subscripted):
    """A loop for each letter, in any order. The letters that the result lacks are folded.

    The result is zero on the `sides` of the diagonal that are left out. Build to Order lacks one that is `matlab_only`.
    """

    combine: Combine = same
    fold: Fold = SUM
    sides: tuple[Side, ...] = tuple(Side)
    matlab_only: bool = False


@dataclass(frozen=True, slots=True)
class Measure(Subscripted):
    """A scalar: the product of the sizes after the arrow."""


@dataclass(frozen=True, slots=True)
class Composite(Subscripted):
    """`build(apply, *operands)` makes it from others. `apply` takes a name in the table or a form, and its operands."""

    build: Callable[..., Any]


Entry = Form | Measure | Composite

"""The table of storage formats. A matrix always has room for all its elements, and a format says which are used."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from loopwright.algebra.arithmetic import zero
from loopwright.ir.errors import LoopwrightError, Span
from loopwright.ir.expr import Const, Element, Expr
from loopwright.ir.types import Scalar


class Side(IntEnum):
    """The sign of the column less the row."""

    BELOW = -1
    DIAGONAL = 0
    ABOVE = 1


Reading = Callable[[Element, Scalar], Expr]
"""An element's value, given its place."""


def stored(place: Element, _: Scalar) -> Expr:
    return place


def mirrored(place: Element, _: Scalar) -> Expr:
    return Element(place.array, place.subscripts[::-1], place.place)


def _on_the_diagonal(place: Element, _: Scalar) -> Expr:
    """It gets a loop of its own, so that the two triangles' loops have the same bounds and can be fused."""
    return Element(place.array, place.subscripts[:1] * 2, place.place)


def absent(_: Element, real: Scalar) -> Expr:
    return zero(real)


def _one(_: Element, real: Scalar) -> Expr:
    return Const(1.0, real)


@dataclass(frozen=True, slots=True)
class Format:
    """`words` name it in a declaration. `readings` are for below, on and above the diagonal."""

    words: str
    readings: tuple[Reading, Reading, Reading]

    def reading(self, side: Side) -> Reading:
        return self.readings[side + 1]

    def stores(self, side: Side) -> bool:
        return self.reading(side) in (stored, _on_the_diagonal)


GENERAL = Format("general", (stored, stored, stored))

_MAY_BE_LEFT_OUT = {"general", "nonunit"}
FORMATS = [
    GENERAL,
    Format("triangular upper nonunit", (absent, stored, stored)),
    Format("triangular lower nonunit", (stored, stored, absent)),
    Format("triangular upper unit", (absent, _one, stored)),
    Format("triangular lower unit", (stored, _one, absent)),
    Format("symmetric upper", (mirrored, _on_the_diagonal, stored)),
    Format("symmetric lower", (stored, _on_the_diagonal, mirrored)),
]


def format_named(words: frozenset[str], span: Span) -> Format:
    for each in FORMATS:
        if set(each.words.split()) - _MAY_BE_LEFT_OUT <= words <= set(each.words.split()):
            return each
    known = "; ".join(each.words for each in FORMATS)
    raise LoopwrightError(f"`{' '.join(sorted(words))}` is not a whole format of a matrix", span, f"there are: {known}")

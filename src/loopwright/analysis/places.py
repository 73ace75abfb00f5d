"""Places in memory, as a root and the subscripts and members that lead on from it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from loopwright.analysis.parameters import Point
from loopwright.analysis.polynomial import Polynomial
from loopwright.ir.errors import Span
from loopwright.ir.expr import Element, Expr, Index, Member, Var
from loopwright.ir.types import Pointer, Type


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    type: Type


@dataclass(frozen=True, slots=True)
class Place:
    """`root` is a variable, or an element that holds the pointer to a row.

    With `through`, the first step subscripts the pointer in `root`; otherwise the place is a part of `root` itself.
    """

    root: Var | Element
    through: bool = False
    steps: tuple[Polynomial | Field, ...] = ()

    @staticmethod
    def pointed_at(pointer: Var | Element) -> Place:
        assert isinstance(pointer.type, Pointer)
        return Place(pointer, True, (Polynomial(),))

    @property
    def subscripts(self) -> tuple[Polynomial, ...]:
        return tuple(step for step in self.steps if isinstance(step, Polynomial))

    @property
    def shape(self) -> tuple[str, ...]:
        return tuple(step.name if isinstance(step, Field) else "" for step in self.steps)

    @property
    def may_be_absent(self) -> bool:
        return isinstance(self.root, Var) and bool(self.root.exists_if)

    def then(self, step: Polynomial | Field) -> Place:
        return replace(self, steps=(*self.steps, step))

    def shifted(self, offset: Polynomial) -> Place | None:
        """Pointer arithmetic. None if it would leave a scalar or a member."""
        if self.steps and isinstance(last := self.steps[-1], Polynomial):
            return replace(self, steps=(*self.steps[:-1], last + offset))
        return None if offset.terms else self

    def spelled(self, subscript: Callable[[Polynomial], Expr]) -> Expr:
        place: Expr = self.root
        for step in self.steps:
            place = Member(place, step.name, step.type) if isinstance(step, Field) else Index(place, subscript(step))
        return place


@dataclass(frozen=True, slots=True)
class Reference:
    """One use of a place. References with the same `owner` lie in one object, or in rows from one table.

    `row` lists the subscripts that select the row, if the root is the pointer to one.
    """

    place: Place
    owner: Hashable
    row: tuple[Polynomial, ...]
    point: Point
    span: Span

    @property
    def key(self) -> Hashable:
        """References with the same key belong to one array."""
        return self.owner, self.place.shape

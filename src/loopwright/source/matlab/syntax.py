"""What both notations are read into."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from loopwright.ir.errors import Span
from loopwright.ir.types import Scalar


@dataclass(frozen=True, slots=True)
class Number:
    value: float
    span: Span


@dataclass(frozen=True, slots=True)
class Word:
    """Quoted text or `[]`, which can only be an option such as 'fro'."""

    text: str
    span: Span


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    span: Span


@dataclass(frozen=True, slots=True)
class Apply:
    """An operator or a function, by its spelling."""

    operation: str
    operands: tuple[Term, ...]
    span: Span


Term = Number | Word | Name | Apply


def names_in(term: Term) -> set[str]:
    if isinstance(term, Apply):
        return set[str]().union(*map(names_in, term.operands))
    return {term.text} if isinstance(term, Name) else set()


@dataclass(frozen=True, slots=True)
class Assignment:
    name: str
    value: Term
    span: Span


class Role(StrEnum):
    IN = "in"
    INOUT = "inout"
    OUT = "out"


@dataclass(frozen=True, slots=True)
class Declared:
    """A length of None is free. `by_rows` is None where no order is given; `format` has the words for the rest."""

    lengths: tuple[int | None, int | None]
    span: Span
    by_rows: bool | None = None
    format: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Parameter:
    name: str
    role: Role
    span: Span
    declared: Declared | None = None
    element: Scalar | None = None


@dataclass(frozen=True, slots=True)
class Kernel:
    """The `parameters` are in the order of the C function's, and the `results` in that of the file."""

    name: str
    span: Span
    parameters: tuple[Parameter, ...]
    assignments: tuple[Assignment, ...]
    results: tuple[str, ...]
    is_matlab: bool

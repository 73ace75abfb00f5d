"""The types of values, without qualifiers or aliases."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loopwright.ir.expr import Expr


class Kind(Enum):
    BOOL = "bool"
    SIGNED = "signed"
    UNSIGNED = "unsigned"
    REAL = "real"
    COMPLEX = "complex"


@dataclass(frozen=True, slots=True)
class Scalar:
    """An arithmetic type, named as the language spells it. `size` is in bytes."""

    name: str
    kind: Kind
    size: int

    @property
    def limits(self) -> tuple[int, int]:
        """The least and greatest value of an integer type."""
        if self.kind is Kind.BOOL:
            return 0, 1
        count = 1 << (8 * self.size)
        return (-count // 2, count // 2 - 1) if self.kind is Kind.SIGNED else (0, count - 1)


@dataclass(frozen=True, slots=True)
class Pointer:
    to: Type


class Bounds(Enum):
    FROM_ZERO = "as in C"
    OWN = "the array knows its first and last subscript, and may have gaps between its elements"
    OPEN = "it knows its first subscript, and may be used past its last"


@dataclass(frozen=True, slots=True)
class Array:
    """`length` is None where it cannot be written down at the place of use; `sizeof` still knows it.

    A Fortran array of rank 2 is an array of columns: `a(i, j)` is `a[j][i]`. `declared` are its first and last
    subscript, where the compiler knows them.
    """

    of: Type
    length: Expr | None = field(default=None, compare=False)
    bounds: Bounds = Bounds.FROM_ZERO
    declared: tuple[int | None, int | None] = field(default=(None, None), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Record:
    """A structure, or any other type that is only pointed at. `name` is valid source at the region.

    `hidden` pairs the members that the region may not name, such as private ones, with their offsets in bytes.
    """

    name: str
    hidden: tuple[tuple[str, int], ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Vector:
    of: Scalar
    lanes: int


Type = Scalar | Pointer | Array | Record | Vector

INT = Scalar("int", Kind.SIGNED, 4)
INDEX = Scalar("long", Kind.SIGNED, 8)
ADDRESS = Scalar("unsigned long", Kind.UNSIGNED, 8)
FLOAT = Scalar("float", Kind.REAL, 4)
DOUBLE = Scalar("double", Kind.REAL, 8)
LOGICAL = Scalar("logical", Kind.BOOL, 4)
VOID = Record("void")

_INTEGER_NAMES = {1: "char", 2: "short", 4: "int", 8: "long"}


def integer(size: int, kind: Kind) -> Scalar:
    name = _INTEGER_NAMES[size]
    if kind is Kind.UNSIGNED:
        return Scalar(f"unsigned {name}", kind, size)
    return Scalar("signed char" if size == 1 else name, kind, size)


def is_integer(of: Type) -> bool:
    return isinstance(of, Scalar) and of.kind in (Kind.SIGNED, Kind.UNSIGNED) and of.size <= INDEX.size


def pointee(of: Type) -> Type:
    """What subscripting a pointer, an array or a vector gives."""
    assert isinstance(of, Pointer | Array | Vector), of
    return of.to if isinstance(of, Pointer) else of.of


def innermost(of: Type) -> Type:
    """The element type of an array of any rank."""
    return innermost(of.of) if isinstance(of, Array) else of

"""Typed expressions without side effects. Every conversion, implicit or not, is a `Cast`."""

from __future__ import annotations

from dataclasses import dataclass, field

from loopwright.ir.affine import Affine
from loopwright.ir.types import Pointer, Scalar, Type, Vector, pointee


@dataclass(frozen=True, slots=True)
class Const:
    value: int | float
    type: Scalar


@dataclass(frozen=True, slots=True)
class Symbol:
    """A constant that is printed as the user's text, since another build may give it another value.

    Macros, enumerators and `sizeof` are symbols. `value` is an integer symbol's value in this build.
    """

    text: str
    type: Type
    value: int | None = None


@dataclass(frozen=True, slots=True)
class Var:
    """A variable. `serial` tells apart those that share a name, and is 0 for generated ones.

    `exposed`: a pointer may reach it, since it is an array, a structure, global or static, or has its address taken.
    `per_thread`: each thread has its own. `restricted`: a pointer declared `restrict`.
    `aliased`: it may share memory with other exposed variables, as a Fortran dummy argument or pointer may.
    It must not be touched unless the tests in `exists_if`, which are source text, pass in turn.
    `spelled` is what C++ code calls it, where that is more than its name. `has_const`: so has its type, at some level.
    """

    name: str
    type: Type
    serial: int = 0
    exposed: bool = False
    per_thread: bool = False
    restricted: bool = False
    aliased: bool = False
    exists_if: tuple[str, ...] = ()
    spelled: str = ""
    has_const: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Index:
    """`base[index]` on a pointer, an array or a vector; `*p` is `p[0]`."""

    base: Expr
    index: Expr

    @property
    def type(self) -> Type:
        return pointee(self.base.type)


@dataclass(frozen=True, slots=True)
class Member:
    """`base.name`; `p->x` is `p[0].x`. Members with different names do not overlap.

    What a C++ container holds counts as members: the pointer `data()`, the number `size()`, the array `elements()`.
    """

    base: Expr
    name: str
    type: Type


@dataclass(frozen=True, slots=True)
class AddressOf:
    """`&place`. An array used as a pointer is `&array[0]`."""

    place: Expr

    @property
    def type(self) -> Type:
        return Pointer(self.place.type)


@dataclass(frozen=True, slots=True)
class Unary:
    """`op` is one of `-`, `~`, `!`, `__real__` and `__imag__`, or `()` for parentheses that bind the compiler."""

    op: str
    operand: Expr
    type: Type


@dataclass(frozen=True, slots=True)
class Binary:
    """Any of C's operators without a side effect. In pointer arithmetic the pointer is on the left."""

    op: str
    left: Expr
    right: Expr
    type: Type


@dataclass(frozen=True, slots=True)
class Cast:
    """A conversion; of a vector, lane by lane; from a scalar to a vector, a copy in every lane."""

    operand: Expr
    type: Type


@dataclass(frozen=True, slots=True)
class Select:
    """`condition ? then : otherwise`; only the chosen side is evaluated."""

    condition: Expr
    then: Expr
    otherwise: Expr

    @property
    def type(self) -> Type:
        return self.then.type


@dataclass(frozen=True, slots=True)
class Call:
    """A call of a function whose result depends on its arguments alone, or of a generated helper."""

    function: str
    arguments: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, slots=True)
class SizeOf:
    operand: Expr
    type: Scalar


@dataclass(frozen=True, slots=True)
class Element:
    """A place in memory as analysis knows it. A subscript is None where it is unknown; `place` is what gets printed."""

    array: str
    subscripts: tuple[Affine | None, ...]
    place: Expr

    @property
    def type(self) -> Type:
        return self.place.type


@dataclass(frozen=True, slots=True)
class Lanes:
    """A vector made of one scalar for each lane."""

    parts: tuple[Expr, ...]
    type: Vector


@dataclass(frozen=True, slots=True)
class Slice:
    """The neighbouring elements from `first` on, as a vector that can be read or assigned."""

    first: Expr
    type: Vector


Expr = (
    Const | Symbol | Var | Index | Member | AddressOf | Unary | Binary | Cast | Select | Call | SizeOf
    | Affine | Element | Lanes | Slice
)  # fmt: skip

COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
# Each ordering with its operands swapped.
MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
# The negation of each comparison of integers.
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
# How the name of a counter of a vector's lanes starts.
LANE = "_lane_"

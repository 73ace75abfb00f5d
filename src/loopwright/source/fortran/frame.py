"""The state in which code is translated."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from loopwright.ir.errors import Span
from loopwright.ir.expr import Const, Expr, Var
from loopwright.ir.stmt import Assign, Body, Declare, Stmt
from loopwright.ir.types import Scalar, Type
from loopwright.source.fortran.lookup import Lookup
from loopwright.source.fortran.scopes import Entity, Scope
from loopwright.source.openmp import Constructs


@dataclass(frozen=True, slots=True)
class Axis:
    """The first and last subscript of a dimension. The last of an assumed-size array is unknown."""

    lower: Expr
    upper: Expr | None


@dataclass(frozen=True, slots=True)
class Path:
    """A designator that means the same throughout a passage, and what is known of the variable that it starts from.

    `is_element`: it has subscripts after its last pointer or allocatable part, so it lies inside an array.
    `reads` are the variables in its subscripts. `is_constant`: it is part of a named constant, which has no address.
    """

    text: str
    root: Var
    is_element: bool = False
    reads: tuple[Var, ...] = ()
    is_constant: bool = False


@dataclass(frozen=True, slots=True)
class View:
    """A variable or a part of one. `element` gives the place for some subscripts.

    `reallocates`: an assignment to it may change its shape.
    """

    of: Scalar | Entity
    axes: tuple[Axis, ...]
    element: Callable[[Sequence[Expr]], Expr]
    path: Path | None = None
    reallocates: bool = False


@dataclass(eq=False)
class Translation:
    """What is shared within a region. `guards` are tests that the passage under way must begin with.

    `named` are the variables that the source knows by their names. One with two names gets one of them in `spellings`.
    `undeclared` are those that no statement declares. `reached` are those that inlined functions name themselves.
    The variant is used only in builds that leave the macros in `undefined` so.
    With `openmp`, the directives that may be taken over go there, and do not pin their statements.
    """

    lookup: Lookup
    serials: dict[Hashable, int] = field(default_factory=dict)
    guards: list[Stmt] = field(default_factory=list)
    named: set[Var] = field(default_factory=set)
    reached: set[Var] = field(default_factory=set)
    undeclared: dict[str, None] = field(default_factory=dict)
    spellings: dict[tuple[Entity, Scope], str] = field(default_factory=dict)
    undefined: frozenset[str] = frozenset()
    inlined: int = 0
    openmp: Constructs | None = None

    def serial(self, key: Hashable) -> int:
        return self.serials.setdefault(key, len(self.serials) + 1)


@dataclass(frozen=True, slots=True)
class Frame:
    """Code in `scope` is translated for printing in `home`, where the names in `changing` may be assigned.

    `bound` gives the meaning of the names that exist only inside the passage. `callers` are being inlined.
    `constructs` pairs the name of each construct around the code with its label, and whether it is a loop.
    """

    shared: Translation
    home: Scope
    scope: Scope
    span: Span
    changing: frozenset[str]
    threaded: bool
    bound: Mapping[Entity, View] = field(default_factory=dict)
    constructs: tuple[tuple[str, str, bool], ...] = ()
    callers: tuple[Hashable, ...] = ()
    returns_to: str = ""

    @property
    def lookup(self) -> Lookup:
        return self.shared.lookup

    def fresh(self, name: str, of: Type) -> Var:
        return Var(name, of, self.shared.serial(object()))

    def label(self, purpose: str) -> str:
        return f"{purpose}{self.shared.serial(object())}"

    def binding(self, views: Mapping[Entity, View], scope: Scope) -> Frame:
        return replace(self, bound={**self.bound, **views}, scope=scope)


@dataclass(frozen=True, slots=True)
class Evaluation:
    """An expression is evaluated for the element at `position`, counted from 0, or as a scalar if that is empty.

    Statements that must run first go to `out`, or to `once` if they are the same for all elements.
    """

    frame: Frame
    out: list[Stmt]
    once: list[Stmt]
    position: tuple[Expr, ...] = ()

    @staticmethod
    def of(frame: Frame) -> Evaluation:
        out: list[Stmt] = []
        return Evaluation(frame, out, out)

    @property
    def scalar(self) -> Evaluation:
        return Evaluation(self.frame, self.once, self.once)

    @property
    def body(self) -> Body:
        return tuple(self.out)

    def saved(self, name: str, value: Expr) -> Expr:
        """The value as it is now."""
        if isinstance(value, Const):
            return value
        variable = self.frame.fresh(name, value.type)
        self.out.extend((Declare(variable), Assign(variable, value, self.frame.span)))
        return variable

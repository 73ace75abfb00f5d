"""What a translation knows: the names that generated code may use at a region, and what it has relied on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, islice

from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import Expr, Var
from loopwright.ir.stmt import Body, Stmt
from loopwright.ir.types import Array, Pointer, Record, Type
from loopwright.source.c.function import Function, Functions, assigned_in
from loopwright.source.c.layout import Statement, Stretch, is_loop
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.text import Chain
from loopwright.source.cpp.functions import owners

# Keeps this reader, and all that walks the IR later, well inside Python's stack. A statement counts twice.
MAX_DEPTH = 160

_COPYING = ("private", "firstprivate", "lastprivate", "linear", "reduction", "in_reduction")
_TAGS = ("STRUCT_DECL", "UNION_DECL", "ENUM_DECL")
_DECLARATIONS = ("VAR_DECL", "PARM_DECL", "TYPEDEF_DECL", "ENUM_CONSTANT_DECL", "FUNCTION_DECL", *_TAGS)


@dataclass(slots=True)
class Reliance:
    """`baked` holds the macros whose text went into the IR, so that they are not symbolic.

    `frozen`: the IR holds a number, such as an offset, that any macro behind the declarations may decide.
    `tests` are C++ constant expressions that must hold. `absent` are branches that must stay out of the build.
    """

    declarations: dict[Node, None] = field(default_factory=dict)
    baked: set[str] = field(default_factory=set)
    enumerators: set[str] = field(default_factory=set)
    conditions: list[str] = field(default_factory=list)
    tests: dict[str, None] = field(default_factory=dict)
    absent: list[Chain] = field(default_factory=list)
    frozen: bool = False


class Scope:
    """The state of one region's translation. `code` gets each of the region's own statements, without its pragmas."""

    def __init__(self, functions: Functions, stretch: Stretch, start: int, end: int, prefix: str) -> None:
        self.functions = functions
        self.unit = unit = functions.unit
        self.stretch = stretch
        self.start = unit.main.position(start)
        self.end = unit.main.position(end)
        self.prefix = prefix
        self.relied = Reliance()
        self.cpp = unit.cpp
        self.variables: dict[Node, Expr] = {}
        self.records: dict[Node, Record] = {}
        self.classes: dict[Record, tuple[CType, dict[Node, str]]] = {}
        self.code: dict[Node, Body] = {}
        self.before: dict[Node, Body] = {}
        self.after: dict[Node, Body] = {}
        self.around: dict[Node, Callable[[Body], Body]] = {}
        self.inlined_calls = 0
        self.inlined_nodes = 0
        self._serials = count(1)
        self._labels = count(1)
        self._depth = 0

    def serial(self) -> int:
        return next(self._serials)

    def label(self, stem: str) -> str:
        return f"{stem}{next(self._labels)}"

    def temporary(self, of: Type) -> Var:
        require_lengths(of)
        serial = self.serial()
        return Var(f"{self.prefix}tmp{serial}", of, serial, exposed=isinstance(of, Array | Record))

    def span(self, node: Node) -> Span:
        """What the compiler has supplied, such as the argument of a postfix `++`, is at the region's start."""
        node = node if node.start.file else self.stretch.statements[0].node
        return self.unit.span(node.start, node.end.offset)

    @contextmanager
    def deeper(self, levels: int) -> Iterator[None]:
        if self._depth + levels > MAX_DEPTH:
            raise Refusal(f"the code is nested more than {MAX_DEPTH} levels deep", None, "split it into statements")
        self._depth += levels
        try:
            yield
        finally:
            self._depth -= levels

    @cached_property
    def assigned(self) -> set[Node]:
        return set().union(*(assigned_in(statement.node) for statement in self.stretch.statements))

    @cached_property
    def _local_names(self) -> dict[tuple[str, bool], list[Node]]:
        """The function's own declarations that are in scope somewhere in the region, by name and by being a tag."""
        roots = [child for child in self.stretch.function.children if child.kind == "PARM_DECL"]
        for parent in self.stretch.around:
            declarations = (child for child in parent.node.children if child.kind == "DECL_STMT")
            roots += [child for child in declarations if self.unit.position(child.start) < self.start]
        roots += [statement.node for statement in self.stretch.statements]
        names: dict[tuple[str, bool], list[Node]] = {}
        for node in (node for root in roots for node in root.walk() if node.kind in _DECLARATIONS):
            names.setdefault((node.name, node.kind in _TAGS), []).append(node)
        return names

    def precedes(self, declaration: Node) -> bool:
        return self.unit.position(declaration.start) < self.start

    def can_name(self, declaration: Node, name: str | None = None) -> bool:
        """Whether the name means this declaration throughout the region. `name` is a typedef that stands for it.

        C++ has too many ways to hide a name, so there generated code qualifies its names.
        """
        if self.cpp:
            return False
        key = (name or declaration.name, not name and declaration.kind in _TAGS)
        first = declaration.first_declaration
        rivals = [local for local in self._local_names.get(key, ()) if local.first_declaration != first]
        if self._home(declaration) == self.stretch.function:
            own = self.unit.position(declaration.start)
            rivals = [rival for rival in rivals if self.unit.position(rival.start) > own]
        homes = (None, self.stretch.function)
        declared = any(self.precedes(node) and self._home(node) in homes for node in (declaration, first))
        return declared and not rivals and not self.is_macro(key[0])

    @staticmethod
    def _home(declaration: Node) -> Node | None:
        parent = declaration.parent
        while parent.kind in _TAGS:
            parent = parent.parent
        return parent if parent.kind == "FUNCTION_DECL" else None

    def is_macro(self, name: str, called: bool = False) -> bool:
        """Whether a macro of the project's would replace the name in generated code."""
        macros = self.unit.macros
        found = [macros.in_force(name, self.start), *macros.changes(name, self.start, self.end)]
        return any(
            d and d.defines and (called or d.parameters is None) and d.directive.words[2:] != (name,) for d in found
        )

    def require_original(self, name: str) -> None:
        """A callee sees a global itself. Inlined, it would be subject to the clauses of the directives around it."""
        if name in self.unit.named_by_pragma("omp", "threadprivate"):
            return
        reach = self.unit.macros.reach_in_any_build
        for statement in self._directed:
            for pragma in statement.attached:
                shared, copied = pragma.listed("shared"), pragma.listed(*_COPYING)
                loops = islice((inner.node for inner in statement.walk() if is_loop(inner.node)), pragma.loops)
                if pragma.words[:1] == ("omp",) and is_loop(statement.node) and not pragma.takes_any_statement:
                    copied |= {v.name for loop in loops for part in loop.children[:-1] for v in assigned_in(part)}
                has_default = any(clause == "default" and inside != ("shared",) for clause, inside in pragma.clauses)
                if name in reach(copied) or (has_default and name not in shared):
                    reason = f"a callee uses the global '{name}', which a directive here does not share"
                    raise Refusal(reason, None, "list it in shared(...), or pass it as an argument")

    @cached_property
    def _directed(self) -> list[Statement]:
        """The statements in and around the region that have directives."""
        inside = (inner for top in self.stretch.statements for inner in top.walk())
        return [statement for statement in (*self.stretch.around, *inside) if statement.attached]

    def require_name(self, declaration: Node) -> None:
        if not self.can_name(declaration):
            reason = f"'{declaration.name}' is hidden, or not yet declared, where the region begins"
            raise Refusal(reason, None, "declare it before the region, under a name that nothing else there has")


def require_lengths(of: Type) -> None:
    """Refuse a type that generated code could not write down."""
    while isinstance(of, Pointer | Array):
        if isinstance(of, Array) and of.length is None:
            reason = "this needs a pointer to rows whose length cannot be written down here"
            raise Refusal(reason, None, "use subscripts instead")
        of = of.to if isinstance(of, Pointer) else of.of


@dataclass(frozen=True, slots=True)
class Frame:
    """Where in the region, or in which inlined copy of a callee, the translation is.

    `ahead` maps the labels that a `goto` may reach from here to those of the IR; `reached` counts such jumps.
    `inside` holds all labels of the region's current statement. `this` is the object of an inlined member function.
    """

    scope: Scope
    function: Function
    variables: dict[Node, Expr]
    callers: tuple[Node, ...] = ()
    break_to: str | None = None
    continue_to: str | None = None
    return_to: str | None = None
    result: Var | None = None
    this: Expr | None = None
    cases: frozenset[Node] = frozenset()
    ahead: Mapping[Node, str] = field(default_factory=dict)
    inside: frozenset[Node] = frozenset()
    reached: Counter[Node] = field(default_factory=Counter)

    def takes_address(self, variable: Node) -> bool:
        """The region's conditions cover its own text and that of its callees, but not the rest of its function."""
        if self.callers:
            return variable in self.function.addressed
        if self.scope.cpp and self.function.node not in owners(variable):
            return True  # A generic lambda is read without the function around it.
        return self.function.takes_address(variable, range(self.scope.start[-1], self.scope.end[-1]))


@dataclass(frozen=True, slots=True)
class Effects:
    """What must run before an expression's value is used; and, where that is allowed, what may run after it."""

    now: list[Stmt] = field(default_factory=list)
    later: list[Stmt] | None = None

    @property
    def settled(self) -> Effects:
        """For an operand that a sequence point follows."""
        return Effects(self.now)

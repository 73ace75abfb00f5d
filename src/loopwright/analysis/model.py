"""A loop nest as analysis understands it: statements over exact domains, and what had to be assumed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

from loopwright.analysis.formula import TRUE, Formula
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import Binary, Element, Expr, Select, Symbol, Var
from loopwright.ir.region import Distinct
from loopwright.ir.stmt import Assign, Body, Escape, Evaluate, If, Leave, Stmt, While
from loopwright.ir.types import Scalar, is_integer
from loopwright.ir.walk import Node, children, find

FALL_BACK = Leave("original")


@dataclass(frozen=True, slots=True)
class Access:
    """`certain`: it happens whenever its statement runs."""

    element: Element
    written: bool
    certain: bool


@dataclass(frozen=True, eq=False)
class Statement:
    """Code that runs as a unit, once at each point of `domain`.

    Instances run in the order of the counters that two statements share, and then in the order of `rank`.
    Subscripts may mention `hidden` names, such as a remainder, whose values `definitions` fixes.
    """

    name: str
    rank: tuple[int, ...]
    counters: tuple[str, ...]
    domain: Formula
    body: Body
    span: Span
    hidden: frozenset[str] = frozenset()
    definitions: Formula = TRUE
    keeps_last_value: bool = False

    @cached_property
    def defined_domain(self) -> Formula:
        return self.domain & self.definitions

    @cached_property
    def accesses(self) -> tuple[Access, ...]:
        return tuple(dict.fromkeys(_accesses(self.body, certain=True)))

    @cached_property
    def arrays(self) -> frozenset[str]:
        return frozenset(access.element.array for access in self.accesses)

    @cached_property
    def elements(self) -> tuple[Element, ...]:
        return tuple(dict.fromkeys(access.element for access in self.accesses))

    @property
    def assignment(self) -> Assign | None:
        """The body, if it is a single assignment."""
        return self.body[0] if len(self.body) == 1 and isinstance(self.body[0], Assign) else None

    @cached_property
    def has_loop(self) -> bool:
        return any(find(self.body, While))

    def is_exact(self, element: Element) -> bool:
        return all(subscript is not None and not subscript.names & self.hidden for subscript in element.subscripts)

    @cached_property
    def surely_written(self) -> frozenset[Element]:
        return _follow(self.body, frozenset(), set())

    @cached_property
    def incoming(self) -> frozenset[Element]:
        """The elements that may be read before this instance has written them."""
        found: set[Element] = set()
        _follow(self.body, frozenset(), found)
        return frozenset(found)


def written_arrays(statements: Iterable[Statement]) -> set[str]:
    return {access.element.array for statement in statements for access in statement.accesses if access.written}


def _accesses(tree: Node | Body, certain: bool) -> Iterator[Access]:
    match tree:
        case Assign(target=Element() as target, value=value):
            yield from _accesses(value, certain)
            yield from _accesses(target.place, certain)
            yield Access(target, True, certain)
        case Element():
            yield from _accesses(tree.place, certain)
            yield Access(tree, False, certain)
        case Select() | If() | Binary(op="&&" | "||"):
            for position, child in enumerate(children(tree)):
                yield from _accesses(child, certain and position == 0)
        case _:
            for child in children(tree):
                yield from _accesses(child, certain and not isinstance(tree, While | Escape))


def _follow(body: Body, written: frozenset[Element], incoming: set[Element]) -> frozenset[Element]:
    for statement in body:
        match statement:
            case Assign(target=Element() as target, value=value):
                incoming.update({*find(value, Element), *find(target.place, Element)} - written)
                written |= set() if None in target.subscripts else {target}
            case Assign():
                incoming.update(set(find(statement.value, Element)) - written)
            case If():
                incoming.update(set(find(statement.condition, Element)) - written)
                written = _follow(statement.then, written, incoming) & _follow(statement.otherwise, written, incoming)
            case While():
                after = _follow(statement.prelude, written, incoming)
                incoming.update(set(find(statement.condition, Element)) - after)
                _follow(statement.body, after, incoming)
            case Escape():
                _follow(statement.body, written, incoming)
    return written


@dataclass(frozen=True, slots=True)
class Storage:
    """An array, a member of an array of structures, or a scalar. A `temporary` belongs to the nest alone.

    `label` is its name in the source, where that is another.
    """

    type: Scalar
    temporary: bool = False
    per_thread: bool = False
    label: str = ""


@dataclass(frozen=True, slots=True)
class Guard:
    """Code that sets values up for the variant, or falls back to the original. `purpose` says what a test is for."""

    code: Stmt
    purpose: str = ""
    may_fault: bool = False


@dataclass(frozen=True, slots=True)
class Overlap:
    """Two arrays, the first of them written, that the model takes to be apart.

    `same` tests that they are one array with the same subscripts, where that can be.
    """

    arrays: tuple[str, str]
    apart: Expr
    same: Expr | None


@dataclass(frozen=True, slots=True)
class Accumulator:
    """A variable that is updated in any order. `op` joins partial results; without it, they cannot be shared out."""

    variable: Var
    op: str | None
    start: Expr


@dataclass(frozen=True, slots=True)
class Size:
    """`name` stands for it in formulas. `value` is that of a macro or an enumerator in this build."""

    name: str
    value: int | None


@dataclass(frozen=True, slots=True)
class Parameter:
    """An integer that is known only at run time, and decides bounds, strides or branches.

    `name` stands for it in formulas, and `key` in any model of the same code. It has a `label` if the source names it.
    Of a flag, it says only whether that is set.
    """

    name: str
    key: str
    label: str | None
    is_flag: bool = False


class Role(Enum):
    """What a parameter seems to be, the best founded first."""

    STRIDE = "how far a window moves, or how far apart its terms lie"
    STRIDE_OR_PITCH = "the same, or else the distance between rows"
    WINDOW = "the length of a window"
    CHANNELS = "the number of values at each place that a window moves over"
    SIDE = "the side of each of many square matrices"
    ROW = "the length of a dense row"


@dataclass(frozen=True, slots=True)
class Shape:
    """A run-time parameter that may be small. `key` names it in any model of the same code, and `label` to the user."""

    key: str
    label: str
    role: Role


@dataclass(frozen=True, eq=False)
class Source:
    """The code that a model is made from. `wrapping`: its signed overflow is defined."""

    body: Body
    span: Span
    wrapping: bool
    distinct: Distinct


@dataclass(frozen=True, eq=False)
class Model:
    """The statements say what the nest does, provided that it gets through these, in this order:

    `early`, then `checks` (the nest's exits, tried ahead of the work), then `late`, then `memory`; that the `overlaps`
    are apart; and that each of the `symbols` is one constant of its type.
    `assumed` is what is then known of the parameters. `loops` gives the place of each counter's loop.
    `finals` gives counters and running indices their last values. `watch` tells the probe what the nest may write,
    apart from the `results`, which are variables that no pointer reaches. `kept` says why code is taken as a unit.
    `sizes` holds the integer parameters, by the names that the source has for them.
    `reshaped` names the arrays whose accesses a rewrite has changed, relying on their being apart from all others.
    `counted_by` gives each counter's name in the source, and `variables` that variable's value, if it is affine.
    `relied_on` lists the user's promises that are not tested.
    `moved` names the arrays and variables that the statements use at other times than the original, in any order.
    `in_order` can stand in for `memory` and `overlaps` where a variant keeps the original's order.
    `watch_tests` falls back where `watch` would miss something.
    """

    span: Span
    statements: tuple[Statement, ...]
    arrays: Mapping[str, Storage]
    loops: Mapping[str, Span]
    names: frozenset[str]
    early: tuple[Guard, ...]
    checks: tuple[Statement, ...]
    late: tuple[Guard, ...]
    memory: tuple[Guard, ...]
    symbols: tuple[Symbol, ...]
    overlaps: tuple[Overlap, ...]
    assumed: Formula
    finals: Body
    watch: Body
    results: tuple[Var, ...]
    kept: tuple[Refusal, ...]
    sizes: Mapping[str, Size]
    accumulators: tuple[Accumulator, ...] = ()
    reshaped: frozenset[str] = frozenset()
    counted_by: Mapping[str, str] = field(default_factory=dict)
    variables: Mapping[str, Affine] = field(default_factory=dict)
    relied_on: tuple[str, ...] = ()
    moved: frozenset[str] = frozenset()
    in_order: tuple[Guard, ...] | None = None
    shapes: tuple[Shape, ...] = ()
    source: Source | None = None
    watch_tests: Body = ()
    parameters: tuple[Parameter, ...] = ()

    @staticmethod
    def of_nothing(span: Span, reason: Refusal) -> Model:
        """What stands for code that cannot be modelled."""
        return Model(span, (), {}, {}, frozenset(), (), (), (), (), (), (), TRUE, (), (), (), (reason,), {})

    @property
    def deepest(self) -> list[Statement]:
        """The statements with the most loops around them."""
        depth = max(len(statement.counters) for statement in self.statements)
        return [statement for statement in self.statements if len(statement.counters) == depth]

    @property
    def regroups_reals(self) -> bool:
        return any(accumulator.op and not is_integer(accumulator.variable.type) for accumulator in self.accumulators)

    @property
    def inspects(self) -> bool:
        """Its guards list and sort the rows that it uses."""
        return any(find(tuple(guard.code for guard in self.memory), Evaluate))

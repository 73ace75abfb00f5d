"""The values that stay the same throughout a nest, and the tests on them, in an order that is safe to evaluate."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from loopwright.analysis.bounds import as_test
from loopwright.analysis.formula import FALSE, TRUE, Formula, between, equal, every, some
from loopwright.analysis.model import FALL_BACK, Guard, Parameter, Size, Statement
from loopwright.ir.affine import Affine
from loopwright.ir.build import YES, ZERO, convert, negate
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import COMPARISONS, Binary, Cast, Const, Expr, Index, Member, Select, Symbol, Unary, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Body, Declare, If
from loopwright.ir.types import INDEX, INT, Kind, Scalar
from loopwright.ir.walk import Node, array_name, find, names_in, rewrite, walk

# Far beyond any real size, and small enough that no generated bound overflows.
LIMIT = 1 << 36
# Each minimum or maximum doubles the cases of what is assumed. Past this many, its definition is left out.
MAX_CASES = 8


@dataclass(frozen=True, slots=True)
class Point:
    """Where code runs. Unless `certain`, data decides whether it does at each point of the domain.

    `optional`: it is under a branch, so the variables that it reads may be unset elsewhere.
    """

    counters: tuple[str, ...] = ()
    domain: Formula = TRUE
    certain: bool = True
    optional: bool = False

    def where(self, condition: Formula) -> Point:
        return replace(self, domain=(self.domain & condition).simplified())

    @property
    def perhaps(self) -> Point:
        return replace(self, certain=False)


def fall_back_unless(test: Expr, purpose: str) -> tuple[Guard, ...]:
    return () if test == YES else (Guard(If(negate(test), (FALL_BACK,)), purpose),)


@dataclass(frozen=True, slots=True)
class _Origin:
    """What a parameter stands for. If `early`, it is computed ahead along with any parameter that needs it."""

    value: Expr
    compute: Callable[[Point], object]
    early: bool


class Parameters:
    """A value that could fault is computed only where the original would compute it, and is 0 elsewhere."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._variables: dict[tuple[str, bool], Var] = {}
        self._computed: dict[str, Formula] = {}
        self._origins: dict[str, _Origin] = {}
        self.integers: set[str] = set()
        self.guards: list[Guard] = []
        self.assumed = TRUE
        self._definitions: dict[str, Formula] = {}
        self.hints: dict[str, int] = {}

    def copy_of(self, value: Expr, point: Point | None, safe: bool) -> Var:
        """A local copy of an invariant value. Without a `point` it is only named."""
        variable = self._variable(value, integer=False)
        self._origins[variable.name] = _Origin(value, lambda where: self.copy_of(value, where, safe), early=True)
        if point:
            self._compute(variable, value, point, safe)
        return variable

    def integer(self, value: Expr, point: Point | None, safe: bool, fact: Formula | None = None) -> str:
        """The name of an invariant integer in formulas. `fact` defines it as `_value`."""
        variable = self._variable(value, integer=True)
        name = variable.name
        self.integers.add(name)
        self._origins[name] = _Origin(value, lambda where: self.integer(value, where, safe, fact), early=safe)
        if isinstance(value, Symbol) and value.value is not None:
            self.hints[name] = value.value
        if fact is not None:
            self._definitions[name] = fact.renamed({"_value": name})
        if point and self._compute(variable, convert(value, INDEX), point, safe):
            low, high = _limits(value)
            if fact is not None and self._computed[name] == TRUE and self.assumed.cases * fact.cases <= MAX_CASES:
                self.assumed &= fact.renamed({"_value": name})
            elif high < LIMIT:
                self.assumed &= between(low, name, high)
            else:
                within = between(-LIMIT if low else 0, name, LIMIT)
                self.guards += fall_back_unless(as_test(within), "a size is small enough for 64-bit bounds")
                self.assumed &= within
        return name

    def rule_out(self, test: Formula) -> bool:
        """The definitions of its own parameters say that it never holds, as `min(n, 1) > 1` does not."""
        known = [self._definitions[name] for name in sorted(test.names) if name in self._definitions]
        return bool(known) and not every([test, *known]).possible

    def as_written(self, value: Expr) -> Expr:
        """`value` with what was copied in place of the local copies."""

        def copied(node: Node) -> Expr | None:
            if isinstance(node, Var) and not node.serial and node.name in self._origins:
                return self.as_written(self._origins[node.name].value)
            return None

        return rewrite(value, copied)

    @property
    def facts(self) -> Formula:
        """What is assumed, less the limits of types: they decide no dependence, and slow every question down."""
        pieces = (every(c.formula for c in piece if abs(c.value.constant) < 1 << 14) for piece in self.assumed.pieces)
        return some(pieces).simplified()

    @property
    def sizes(self) -> dict[str, Size]:
        values = ((name, self._origins[name].value) for name in sorted(self.integers & self._computed.keys()))
        named = ((name, value) for name, value in values if isinstance(value, Var | Symbol))
        return {_label(value): Size(name, self.hints.get(name)) for name, value in named}

    @property
    def at_run_time(self) -> tuple[Parameter, ...]:
        """In the order in which they are read."""
        found: dict[str, Parameter] = {}
        for name in (name for name in self._computed if name in self.integers and name not in self.hints):
            (key, label), value = self.identity(name), self.as_written(self._origins[name].value)
            is_new = all(each.label != label for each in found.values())
            is_named = all(map(_only_names, walk(value)))
            found[name] = Parameter(
                name, key, (label if is_new else name) if is_named else None, _limits(value) == (0, 1)
            )
        return tuple(found.values())

    def identity(self, name: str) -> tuple[str, str]:
        """What stands for a parameter whatever its name, and what the source calls it."""
        value = self.as_written(self._origins[name].value)
        return repr(value), _label(value)

    def has(self, names: Iterable[str]) -> bool:
        return all(name in self._computed for name in names)

    def is_computed(self, value: Expr, point: Point) -> bool:
        variable = self._variables.get((repr(value), False))
        return variable is not None and self._reached(point).implies(self._computed.get(variable.name, FALSE))

    def compute_early(self, name: str, point: Point) -> None:
        """Compute a value that so far was only named, where the original is sure to."""
        origin = self._origins[name]
        for needed in sorted(_inputs(origin.value)):
            if self._origins[needed].early:
                self.compute_early(needed, point)
        if self.has(_inputs(origin.value)):
            origin.compute(point)

    def pin(self, name: str, point: Point | None) -> int:
        """Take a named constant at its value in this build."""
        if point:
            self.compute_early(name, Point())
            self.require(equal(name, self.hints[name]), Point(), "a constant has the value that it was analysed with")
        return self.hints[name]

    def require(self, condition: Formula, point: Point, purpose: str) -> None:
        """Have the original run unless `condition` holds throughout `point`."""
        broken = (point.domain - condition).only(self._computed)
        if (broken & self.assumed).possible:
            # Asking for it even where the point is never reached keeps the test, and what is assumed, simple.
            reached = self._reached(point) & self.assumed
            holds = (~broken).given(reached if (reached - broken).possible else self.assumed)
            self.guards += fall_back_unless(as_test(holds), purpose)
            self.assumed = (self.assumed & holds).simplified()

    def _variable(self, value: Expr, integer: bool) -> Var:
        key = repr(value), integer  # Equality would overlook the lengths in casts, and the sign of a zero.
        if key not in self._variables:
            self._variables[key] = Var(self._names.new(_label(value)), INDEX if integer else value.type)
        return self._variables[key]

    def _reached(self, point: Point) -> Formula:
        return point.domain.only(self._computed)

    def _compute(self, variable: Var, value: Expr, point: Point, safe: bool) -> bool:
        if not self.has(_inputs(value)):
            raise Refusal(
                "a bound is needed before the code that computes it has run", None, "compute it before the loops"
            )
        may_be_unset = point.optional and any(variable.serial for variable in find(value, Var))
        ready = safe and not may_be_unset and all(self._computed.get(name) == TRUE for name in _inputs(value))
        before = self._computed.get(variable.name)
        if before == TRUE:
            return False
        needed = TRUE if ready else self._reached(point).given(self.assumed)
        if before is not None and needed.implies(before):
            return False
        test = as_test(needed)
        if before is None:
            guarded = value if test == YES else Select(test, value, Const(0, INT))
            self.guards.append(Guard(Declare(variable, guarded), may_fault=not safe))
        else:
            self.guards.append(Guard(If(test, (Assign(variable, value),)), may_fault=not safe))
        self._computed[variable.name] = needed if before is None else (before | needed).simplified()
        return True


def split_at_exits(
    guards: Sequence[Guard], first_exit: int, checks: Sequence[Statement]
) -> tuple[list[Guard], list[Guard]]:
    """The guards for before the exit tests are tried, and for after: an exit may be what keeps a load from faulting."""
    early, late, late_names = list(guards[:first_exit]), [], set[str]()
    for guard in guards[first_exit:]:
        if guard.may_fault or late_names & _inputs(guard.code):
            late.append(guard)
            late_names.update(d.variable.name for d in find(guard.code, Declare))
            late_names.update(a.target.name for a in find(guard.code, Assign) if isinstance(a.target, Var))
        else:
            early.append(guard)
    for check in checks:
        if late_names & (check.domain.names | _inputs(check.body)):
            raise Refusal(
                "this exit test needs a value that an earlier exit may protect",
                check.span,
                "compute it before the loops",
            )
    return early, late


def _inputs(value: Node | Body) -> frozenset[str]:
    return names_in(value) | {variable.name for variable in find(value, Var) if not variable.serial}


def _limits(value: Expr) -> tuple[int, int]:
    if isinstance(value, Binary | Unary) and value.op in (*COMPARISONS, "&&", "||", "!"):
        return 0, 1
    assert isinstance(value.type, Scalar) and value.type.kind in (Kind.BOOL, Kind.SIGNED, Kind.UNSIGNED)
    return value.type.limits


def _only_names(node: Node) -> bool:
    """A flag is read as `!!flag`."""
    is_test = (isinstance(node, Unary) and node.op == "!") or (isinstance(node, Binary) and node.op == "!=")
    return is_test or isinstance(node, Var | Member | Index | Cast | Const) or node == ZERO


def _label(value: Expr) -> str:
    for node in walk(value):
        match node:
            case Member(name="data()" | "get()" | "elements()"):
                return array_name(node) or "data"
            case Var(name=name) | Member(name=name) | Symbol(text=name):
                return name
            case Affine() if node.names:
                return min(node.names).rstrip("0123456789")
    return "value"

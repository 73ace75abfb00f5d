"""Moving values and branches out of a loop that does not change them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from loopwright.analysis.formula import FALSE, Formula
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, YES, negate
from loopwright.ir.expr import COMPARISONS, Binary, Call, Cast, Const, Element, Expr, Select, Unary, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Body, Declare, For, If, Stmt
from loopwright.ir.types import INT, Scalar, is_integer
from loopwright.ir.walk import find, map_children, names_in, rewrite, walk
from loopwright.transform.lowering.tidy import folded
from loopwright.transform.lowering.tree import Part, Repeat, Scope, Unit, map_units, repeats, units
from loopwright.transform.marks import Hoist
from loopwright.transform.tree import Path

MAX_BRANCHES = 3


def hoisted(parts: Sequence[Part], names: Names) -> tuple[Part, ...]:
    """Outer loops come first, so that each value moves as far as it can."""

    def visit(part: Part) -> Part:
        if isinstance(part, Unit):
            return part
        if isinstance(part, Scope) or not part.has(Hoist):
            return replace(part, body=hoisted(part.body, names))
        mover = _Mover(part, names)
        [loop] = map_units([part], mover.unit)
        assert isinstance(loop, Repeat)
        early = (Unit(mover.needed[v].simplified(), (Assign(v, value),)) for v, value in mover.assignments.values())
        return Scope(tuple(map(Declare, mover.needed)), (*early, replace(loop, body=hoisted(loop.body, names))))

    return tuple(map(visit, parts))


@dataclass
class _Mover:
    """Moves only what the loop is sure to evaluate, so that nothing new can fault or raise."""

    loop: Repeat
    names: Names
    assignments: dict[str, tuple[Var, Expr]] = field(default_factory=dict)
    needed: dict[Var, Formula] = field(default_factory=dict)

    def __post_init__(self) -> None:
        targets = [assignment.target for unit, _ in units([self.loop]) for assignment in find(unit.body, Assign)]
        self._counters = {loop.name for loop in repeats([self.loop])}
        self._written = {target.array if isinstance(target, Element) else target for target in targets}

    def unit(self, unit: Unit, path: Path) -> Unit:
        runs = unit.domain.exists(path)
        return replace(unit, body=tuple(self._statement(statement, runs) for statement in unit.body))

    def _statement(self, statement: Stmt, runs: Formula) -> Stmt:
        if isinstance(statement, If):
            return replace(statement, condition=self._condition(statement.condition, runs))
        if isinstance(statement, Assign):
            return replace(statement, value=self._value(statement.value, runs))
        return statement

    def _condition(self, test: Expr, runs: Formula) -> Expr:
        if self._is_invariant(test):
            return Binary("!=", self._moved(negate(Unary("!", test, INT)), "branch", runs), NO, INT)
        return self._value(test, runs)

    def _value(self, value: Expr, runs: Formula) -> Expr:
        is_work = any(isinstance(node, Element | Binary | Call) for node in walk(value))
        is_wanted = Hoist(branches=False) in self.loop.marks and is_work and isinstance(value.type, Scalar)
        if is_wanted and self._is_invariant(value):
            return self._moved(value, "invariant", runs)
        match value:
            case Select():
                return replace(value, condition=self._condition(value.condition, runs))
            case Binary(op="&&" | "||"):
                return replace(value, left=self._condition(value.left, runs))
            case Binary() | Unary() | Cast() | Call():
                return map_children(value, lambda operand: self._value(operand, runs))
        return value

    def _is_invariant(self, value: Expr) -> bool:
        read = {
            node.array if isinstance(node, Element) else node for node in walk(value) if isinstance(node, Element | Var)
        }
        return self._counters.isdisjoint(names_in(value)) and self._written.isdisjoint(read)

    def _moved(self, value: Expr, label: str, runs: Formula) -> Var:
        key = repr(value)  # Equality would overlook the sign of a zero.
        if key not in self.assignments:
            self.assignments[key] = Var(self.names.new(label), value.type), value
        variable, _ = self.assignments[key]
        self.needed[variable] = self.needed.get(variable, FALSE) | runs
        return variable


def unswitched(loop: For, finish: Callable[[For], Body], most: int = MAX_BRANCHES) -> Body:
    """A copy of the loop for each outcome of the first few tests that it cannot change."""
    changing = {inner.counter for inner in find(loop, For)} | {d.variable.name for d in find(loop, Declare)}
    changing |= {a.target.name for a in find(loop, Assign) if isinstance(a.target, Var)}

    def is_fixed(side: Expr) -> bool:
        if isinstance(side, Var):
            return not side.serial and is_integer(side.type) and side.name not in changing
        return side.names.isdisjoint(changing) if isinstance(side, Affine) else isinstance(side, Const)

    conditions = (node.condition for node in walk(loop.body) if isinstance(node, If | Select))
    comparisons = (test for condition in conditions for test in find(condition, Binary) if test.op in COMPARISONS)
    test = next((test for test in comparisons if is_fixed(test.left) and is_fixed(test.right)), None)
    if test is None or not most:
        return finish(loop)

    def version(outcome: Const) -> Body:
        body = folded(rewrite(loop.body, lambda node: outcome if node == test else None))
        return unswitched(replace(loop, body=body), finish, most - 1)

    return (If(test, version(YES), version(NO)),)

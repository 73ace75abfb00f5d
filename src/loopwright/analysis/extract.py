"""One pass over a nest that finds its statements, their domains and its exits."""

from __future__ import annotations

from dataclasses import dataclass, replace

from loopwright.analysis.few_trips import written_out
from loopwright.analysis.formula import Formula
from loopwright.analysis.induction import count_loop, counted_variable, has_one_trip
from loopwright.analysis.model import FALL_BACK, Statement
from loopwright.analysis.parameters import Point
from loopwright.analysis.places import Place
from loopwright.analysis.polynomial import Polynomial
from loopwright.analysis.values import NotAffine, Values
from loopwright.analysis.variables import assigned_in
from loopwright.ir.affine import Affine
from loopwright.ir.build import convert, negate
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import Element, Expr, Var
from loopwright.ir.stmt import Assign, Body, Declare, Escape, Exit, If, Leave, Opaque, Stmt, While
from loopwright.ir.types import Pointer, Scalar
from loopwright.ir.walk import find, walk

MAX_FORWARDED_NODES = 80


@dataclass(frozen=True, slots=True)
class Update:
    """An assignment to a followed variable that outlives the nest."""

    variable: Var
    rank: int
    point: Point
    value: Expr


class Extraction:
    def __init__(self, values: Values) -> None:
        self.values = values
        self.variables = values.variables
        self.statements: list[Statement] = []
        self.checks: list[Statement] = []
        self.updates: list[Update] = []
        self.loops: dict[str, Span] = {}
        self.counted_by: dict[str, str] = {}
        self.counted_values: dict[str, Affine] = {}
        self.scopes: dict[Var, tuple[str, ...]] = {}
        self.forwarded: list[tuple[Var, Element]] = []
        self.kept: list[Refusal] = []
        self.guards_before_checks = 0
        self._one_trip: set[int] = set()
        self._rank = 0

    def run(self, body: Body, point: Point) -> None:
        for statement in body:
            self._locate(statement)
            match statement:
                case Declare(variable=variable):
                    self._declare(variable, point)
                case Assign(target=Var() as target) if target in self.variables.followed:
                    self._follow(target, statement.value, point)
                case If():
                    self._branch(statement, point)
                case While():
                    self._loop(statement, point)
                case _:
                    self._unit(statement, point)

    def _locate(self, statement: Stmt) -> None:
        self.values.span = getattr(statement, "span", None) or self.values.span

    def _next_rank(self) -> int:
        self._rank += 1
        return self._rank

    def _declare(self, variable: Var, point: Point) -> None:
        self.values.state[variable] = None
        if self.values.recording:
            self.scopes[variable] = point.counters

    def _follow(self, variable: Var, source: Expr, point: Point) -> None:
        values = self.values
        known = values.pointer(source, point) if isinstance(variable.type, Pointer) else values.named(source, point)
        values.state[variable] = known
        if not values.recording:
            return
        spelled = known.spelled(values.spell) if isinstance(known, Place) else values.spell(known)
        self.forwarded += [(variable, element) for element in find(spelled, Element)]
        needless = (
            isinstance(known, Polynomial) and values.unknowns.is_data(known) and variable not in self.variables.indexing
        )
        if needless or sum(1 for _ in walk(spelled)) > MAX_FORWARDED_NODES:
            self.variables.give_up(variable)
            values.state[variable] = None
        self._update(variable, point)

    def _update(self, variable: Var, point: Point) -> None:
        known = self.values.state[variable]
        if self.values.recording and known is not None and variable not in self.variables.declared:
            value = (
                self.values.address(known)
                if isinstance(known, Place)
                else convert(self.values.spell(known), variable.type)
            )
            self.updates.append(Update(variable, self._next_rank(), point, value))

    def _branch(self, branch: If, point: Point) -> None:
        values = self.values
        if _exits(branch.then) or _exits(branch.otherwise):
            stays, rest = (
                (negate(branch.condition), branch.otherwise) if _exits(branch.then) else (branch.condition, branch.then)
            )
            self._check(stays, point, _needs(branch))
            self.run(rest, point)
        elif values.is_affine(branch.condition, point):
            test = values.condition(branch.condition, point)
            if values.parameters.rule_out(test):
                self.run(branch.otherwise, point)
                return
            before = dict(values.state)
            inside = replace(point, optional=True)
            self.run(branch.then, inside.where(test))
            taken, values.state = values.state, before
            self.run(branch.otherwise, inside.where(~test))
            self._merge(branch, test, taken, point)
        else:
            self._unit(branch, point)

    def _merge(self, branch: If, test: Formula, taken: dict[Var, Polynomial | Place | None], point: Point) -> None:
        values, skipped = self.values, self.values.state
        for variable in self.variables.followed_through(branch):
            values.state = taken
            then = values.current(variable, point)
            values.state = skipped
            otherwise = values.current(variable, point)
            if isinstance(then, Polynomial) and isinstance(otherwise, Polynomial):
                skipped[variable] = values.either(test, then, otherwise, point)
            else:
                skipped[variable] = then if then == otherwise else None

    def _check(self, stays: Expr, point: Point, purpose: str) -> None:
        """A way out of the nest: the variant runs only if it is known beforehand not to be taken."""
        values = self.values
        if not values.recording:
            return
        if not self.checks and values.is_affine(stays, point):
            values.parameters.require(values.condition(stays, point), point, purpose)
            return
        body = (If(negate(values.value(stays, point.perhaps if self.checks else point)), (FALL_BACK,)),)
        if not self.checks:
            self.guards_before_checks = len(values.parameters.guards)
        self.checks.append(self._statement(f"C{len(self.checks)}", body, point, values.span))

    def _loop(self, loop: While, point: Point) -> None:
        values, span = self.values, self.values.span
        if id(loop) in self._one_trip or has_one_trip(values, loop, point, self.run):
            # What a trial pass has relied on, the recording pass must test.
            self._one_trip.add(id(loop))
            self._check(loop.condition, point, "a loop that can run once does so")
            self.run(loop.body, point)
            self._check(negate(loop.condition), point, "a loop that can run once does so")
            return
        leader = counted_variable(loop)
        label = leader.name if leader else "loop"
        counter = values.names.new(label) if values.recording else f"_counter{len(point.counters)}"
        known = len(self.updates)
        try:
            count = count_loop(values, loop, counter, point, self.run)
        except NotAffine:
            del self.updates[known:]
            values.span = span
            self._note("this loop does not count between bounds that follow from sizes and outer counters")
            self._unit(loop, point)
            return
        if values.recording:
            self.loops[counter], self.counted_by[counter] = span, label
            del self.updates[known:]
            values.state.update(count.induction.after(count.trip))
            value = values.state.get(leader) if leader else None
            if isinstance(value, Polynomial) and (affine := values.unknowns.affine(value)) is not None:
                self.counted_values[counter] = affine
            self.run(loop.prelude, count.tested)
            self.run(loop.body, count.running)
            self.updates[known:] = [u for u in self.updates[known:] if u.variable not in count.induction.advancing]
        values.state.update(count.induction.after(count.trips))
        with values.trying():
            self.run(loop.prelude, point)
            finished = values.state
        values.state = finished
        for variable in count.induction.entry.keys() - count.induction.advancing:
            finished[variable] = None
        for variable in count.induction.advancing:
            self._update(variable, point)

    def _note(self, reason: str) -> None:
        if self.values.recording:
            self.kept.append(Refusal(f"{reason}, so it runs as one statement", self.values.span))

    def _unit(self, statement: Stmt, point: Point) -> None:
        span = self.values.span
        if not self.values.recording:
            self.values.state.update(dict.fromkeys(assigned_in((statement,)) & self.variables.followed))
            return
        body = self._translate((statement,), point, frozenset())
        if not isinstance(statement, While) and any(find(body, While)):
            self.values.span = span
            self._note("data decides which parts of this code run")
        if any(find(body, Assign)):
            self.statements.append(self._statement(f"S{len(self.statements)}", body, point, span))

    def _statement(self, name: str, body: Body, point: Point, span: Span) -> Statement:
        return Statement(name, (self._next_rank(),), point.counters, point.domain, body, span)

    def _translate(self, body: Body, point: Point, labels: frozenset[str]) -> Body:
        """Code that stays in order inside one statement. Only variables that it declares itself can be followed."""
        values, own, done = self.values, set(), []
        for statement in written_out(body, values):
            self._locate(statement)
            match statement:
                case Declare(variable=variable):
                    own.add(variable)
                    self._declare(variable, point)
                case Assign(target=Var() as target) if target in self.variables.followed and target in own:
                    self._follow(target, statement.value, point)
                case Assign():
                    done.append(self._assignment(statement, point))
                case If(condition=condition, then=then, otherwise=otherwise):
                    test = values.value(condition, point)
                    then, otherwise = (self._translate(side, point.perhaps, labels) for side in (then, otherwise))
                    done.append(If(test, then, otherwise, statement.span))
                case While():
                    prelude = self._translate(statement.prelude, point.perhaps, labels)
                    test = values.value(statement.condition, point.perhaps)
                    inside = self._translate(statement.body, point.perhaps, labels)
                    done.append(While(prelude, test, inside, statement.span))
                case Escape(label=label):
                    done.append(Escape(label, self._translate(statement.body, point.perhaps, labels | {label})))
                case Leave(label=label) if label in labels:
                    done.append(statement)
                case Opaque():
                    raise Refusal(statement.reason, statement.span, statement.way_out)
                case _:
                    what = statement.what if isinstance(statement, Exit) else "this jump"
                    raise Refusal(f"{what} leaves the nest at a point that cannot be known beforehand", values.span)
        return tuple(done)

    def _assignment(self, assignment: Assign, point: Point) -> Stmt:
        values = self.values
        if isinstance(assignment.target, Var):
            self.variables.give_up(assignment.target)
        if not isinstance(assignment.target.type, Scalar):
            what = "a pointer" if isinstance(assignment.target.type, Pointer) else "a whole structure"
            raise Refusal(f"{what} is assigned here in a way that cannot be followed", values.span)
        value = values.value(assignment.value, point)
        return replace(assignment, target=values.element(values.place(assignment.target, point), point), value=value)


def _needs(branch: If) -> str:
    ways = (way for way in (*branch.then, *branch.otherwise) if isinstance(way, Exit))
    return next((way.needs for way in ways if way.needs), "the nest is not left early")


def _exits(body: Body) -> bool:
    """Control never comes back from this side of a branch."""
    return any(isinstance(statement, Exit | Leave) for statement in body)

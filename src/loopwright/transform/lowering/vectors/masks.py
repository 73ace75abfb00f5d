"""Turning the branches, jumps and loops that differ between lanes into masks.

What comes out is still code for one lane, but all lanes take the same way through it, and both sides of each select
may be evaluated. A lane that the original would not have brought to a statement loads nothing new, stores nothing new,
and computes on operands that raise no exception.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, YES
from loopwright.ir.expr import (
    COMPARISONS,
    MIRRORED,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    Select,
    Unary,
)
from loopwright.ir.stmt import Assign, Block, Body, Declare, Escape, Evaluate, For, If, Leave, Stmt, While
from loopwright.ir.types import INDEX, INT, Kind, Scalar, is_integer
from loopwright.ir.walk import find, map_children, operands
from loopwright.transform.lowering.tidy import is_index_test
from loopwright.transform.lowering.vectors.certainty import (
    Sure,
    is_harmless,
    is_place,
    raises_no_more,
    ways_out,
)
from loopwright.transform.lowering.vectors.functions import exact_function, has_vector_form
from loopwright.transform.lowering.vectors.lane import Lane
from loopwright.transform.lowering.vectors.regions import Region, is_set
from loopwright.transform.lowering.vectors.twins import are_twins, as_one


def masked(body: Body, lane: Lane) -> Body:
    whole = Region(lane, None, Sure.of(body))
    _Masking(lane).run(body, whole)
    return whole.emitted()


@dataclass(frozen=True)
class _Masking:
    """`left` holds, for each label, the mask of the lanes that have jumped to it.

    The first lane to jump to one of the labels in `parting` ends the loop around for all.
    """

    lane: Lane
    left: dict[str, Expr] = field(default_factory=dict)
    parting: frozenset[str] = frozenset()

    def run(self, body: Body, at: Region) -> None:
        body = tuple(self._with_tests_shared(body))
        for position, statement in enumerate(body):
            self._statement(statement, at)
            if (labels := ways_out(statement) - self.parting) and (rest := body[position + 1 :]):
                self._branch(at.held(self._staying(at.mask, labels), "staying"), rest, at, {}, at.sure)
                return

    def _with_tests_shared(self, body: Body) -> Iterator[Stmt]:
        """Neighbouring statements under the same test of the counters share one mask."""

        def test_of(statement: Stmt) -> Expr | None:
            is_guarded = isinstance(statement, If) and not statement.otherwise and is_index_test(statement.condition)
            return statement.condition if isinstance(statement, If) and is_guarded else None

        for test, run in groupby(body, test_of):
            if test and self.lane.varies(test):
                yield If(test, tuple(inner for each in run if isinstance(each, If) for inner in each.then))
            else:
                yield from run

    def _statement(self, statement: Stmt, at: Region) -> None:
        match statement:
            case Declare():
                at.code.append(statement)
            case Evaluate():
                at.code += [statement] if at.mask is None else []
            case Leave(label=label) if label in self.parting:
                at.code.append(Leave(""))
                at.wants_a_lane = True
            case Leave(label=label):
                leaving = self._ones if at.mask is None else at.mask
                at.code.append(Assign(self.left[label], Binary("|", self.left[label], leaving, self.lane.mask)))
            case Assign() if self.lane.varies(statement.target) and has_vector_form(statement.target.type):
                at.assign(statement.target, self._value(statement.value, at))
            case Assign():
                at.in_turn(statement)
            case _ if at.mask is None and self.lane.is_common(statement):
                self._common(statement, at)
            case _ if not self.lane.can_split(statement):
                at.in_turn(statement)
            case _ if self.lane.is_common(statement):
                self._common(statement, at)
            case If():
                self._choose(statement, at)
            case While():
                self._repeat(statement, at)
            case Escape(label=label):
                left = at.held(Const(0, self.lane.mask), "left")
                replace(self, left={**self.left, label: left}).run(statement.body, at)
            case _:
                at.in_turn(statement)

    def _common(self, statement: Stmt, at: Region) -> None:
        """A scope, a branch or a loop that is the same for all lanes."""

        def inside(body: Body) -> Body:
            inner = Region(self.lane, at.mask, at.sure | Sure.of(body) if at.mask is None else at.sure)
            self.run(body, inner)
            at.wants_a_lane |= inner.wants_a_lane
            return tuple(inner.code) if isinstance(statement, Block) else inner.emitted()

        if isinstance(statement, If):
            at.code.append(
                If(self._value(statement.condition, at), inside(statement.then), inside(statement.otherwise))
            )
        else:
            assert isinstance(statement, Block | For)
            at.code.append(replace(statement, body=inside(statement.body)))
            at.wants_a_lane |= isinstance(statement, For)
        at.known.clear()

    def _choose(self, branch: If, at: Region) -> None:
        is_shared = not ways_out(branch) and not any(self.lane.varies(a.target) for a in find(branch, Assign))
        if is_shared and is_index_test(branch.condition):
            # It keeps the values of the last iteration.
            return at.in_turn(branch)
        match branch:
            case If(then=(Assign(target=target, value=value),), otherwise=()) if at.may_rewrite(target):
                if has_vector_form(target.type) and value in operands(branch.condition) and at.mask is None:
                    return self._statement(Assign(target, Select(branch.condition, value, target)), at)
        test, seen = self._tested(branch.condition, at)
        taken = at.held(self._within(at.mask, test), "taken")
        if are_twins(branch) and not is_index_test(branch.condition):
            return self.run(as_one(branch, is_set(taken)), at)
        sure = at.sure_under(branch.condition)
        self._branch(taken, branch.then, at, seen, sure)
        if branch.otherwise:
            # What the first side has stored does not matter here, since it did so in other lanes.
            others = at.held(self._within(at.mask, Unary("~", taken, taken.type)), "others")
            self._branch(others, branch.otherwise, at, seen, sure)

    def _tested(self, condition: Expr, at: Region) -> tuple[Expr, dict[Expr, Expr]]:
        """Its mask, and the values that it has compared."""
        if not (_is_comparison(condition) and has_vector_form(operands(condition)[0].type)):
            return self._mask(condition, at), {}
        assert isinstance(condition, Binary)
        sides = (side for side in (condition.left, condition.right) if side.type != INDEX)
        seen = {side: at.kept(self._value(side, at)) for side in sides if self.lane.varies(side)}
        at.known |= seen
        return self._mask(condition, at), seen

    def _branch(self, mask: Expr, body: Body, at: Region, seen: dict[Expr, Expr], sure: Sure) -> None:
        inner = Region(self.lane, mask, sure, {side: value for side, value in seen.items() if side != value})
        self.run(body, inner)
        at.enter(inner)
        if any(not self.lane.is_result(a.target) for a in find(body, Assign)):
            at.known.clear()

    def _in_step(self, loop: While, at: Region) -> None:
        """Iterations need no masks until a lane leaves. That iteration is taken back, so it must store nothing."""
        changed = list(dict.fromkeys(assignment.target for assignment in find(loop, Assign)))
        if any(find(loop.prelude + loop.body, While)) or not all(map(self.lane.is_variable, changed)):
            return
        if not all(has_vector_form(place.type) for place in changed):
            return
        saved = {place: at.declared(place.type, "saved") for place in changed}
        trial = Region(self.lane, None, at.sure, code=[Assign(copy, place) for place, copy in saved.items()])
        stop = If(Unary("!", loop.condition, INT), (Leave(""),))
        replace(self, parting=ways_out(loop) | {""}).run((*loop.prelude, stop, *loop.body), trial)
        at.code += While(trial.emitted(), YES, ()), *(Assign(place, copy) for place, copy in saved.items())

    def _repeat(self, loop: While, at: Region) -> None:
        if at.mask is None:
            self._in_step(loop, at)
        running = at.held(self._ones if at.mask is None else at.mask, "running")
        head, rest = Region(self.lane, running, at.sure), Region(self.lane, running, at.sure)
        passed = head.declared(running.type, "passed")
        test = Assign(passed, Select(loop.condition, self._ones, Const(0, self.lane.mask)))
        self._branch(running, (*loop.prelude, test), head, {}, at.sure)
        self.run(loop.body, rest)
        if labels := ways_out(loop.body):
            rest.code.append(Assign(running, self._staying(running, labels)))
        declarations, search, goes_on = self.lane.any(running)
        head.code += Assign(running, passed), *search
        at.code += *declarations, While(head.emitted(), goes_on, rest.emitted())
        at.known.clear()
        at.wants_a_lane = True

    # Values

    def _value(self, expr: Expr, at: Region) -> Expr:
        if expr in at.known:
            return at.known[expr]
        if not self.lane.varies(expr):
            at.wants_a_lane |= not (is_harmless(expr) or expr in at.sure.read)
            return expr
        if isinstance(expr, Affine) or self.lane.owns(expr) or (is_place(expr) and at.sure.may_read(expr)):
            return expr
        if is_place(expr):
            return at.by_each(expr)
        if _is_truth(expr):
            return Select(is_set(at.held(self._mask(expr, at), "holds")), *_one_and_zero(expr))
        match expr:
            case Cast(operand=operand) if _is_truth(operand):
                return Select(is_set(at.held(self._mask(operand, at), "holds")), *_one_and_zero(expr))
            case Select():
                return self._select(expr, at)
            case Call() if (name := exact_function(expr, self.lane.portable)) in ("fmin", "fmax"):
                first, second = sorted(expr.arguments, key=lambda argument: not self.lane.varies(argument))
                x, y = (at.kept(self._value(argument, at)) for argument in (first, second))
                return self._select(_ignoring_nan("<" if name == "fmin" else ">", x, y), at)
        parts = operands(expr)
        if not all(has_vector_form(part.type) for part in parts) or not isinstance(expr, Unary | Binary | Cast | Call):
            return at.by_each(expr)
        done = map_children(expr, lambda operand: self._value(operand, at))
        if isinstance(done, Call) and not exact_function(done, self.lane.portable):
            return at.by_each(map_children(done, lambda argument: at.kept(argument)))
        return done if at.mask is None else at.harmless(done)

    def _select(self, choice: Select, at: Region) -> Expr:
        test, sides = choice.condition, (choice.then, choice.otherwise)
        if at.mask is None and _is_comparison(test) and self.lane.varies(test) and not self._tests_mask(test):
            compared = [side for side in operands(test) if has_vector_form(side.type)]
            if len(compared) == 2 and all(
                raises_no_more(side, test) or side in compared or at.is_free(side, test) for side in sides
            ):
                varying = dict.fromkeys(filter(self.lane.varies, [*compared, *sides]))
                values = {side: at.kept(self._value(side, at)) for side in varying}
                then, otherwise = (values.get(side, side) for side in sides)
                if _is_clamp(choice):
                    # Each end is then a choice between the two values that it compares, which takes one instruction.
                    values[compared[0]] = otherwise
                return Select(map_children(test, lambda side: values.get(side, side)), then, otherwise)
        if self.lane.varies(test) and all(at.is_free(side, test) for side in sides):
            mask = at.kept(self._mask(test, at))
            return at.blend(mask, *(at.kept(self._value(side, at)) for side in sides))
        result = at.declared(choice.type, "chosen")
        self._statement(If(test, (Assign(result, choice.then),), (Assign(result, choice.otherwise),)), at)
        return result

    # Masks

    def _mask(self, test: Expr, at: Region) -> Expr:
        """-1 where it holds, and 0 where not. Lanes that are not active get either."""
        of = self.lane.mask
        match test:
            case _ if not self.lane.varies(test):
                return Select(self._value(test, at), self._ones, Const(0, of))
            case Binary(left=mask) if self._tests_mask(test):
                return mask
            case Unary(op="!"):
                return Unary("~", self._mask(test.operand, at), of)
            case Cast(operand=operand) if _is_truth(test) or _is_truth(operand):
                return self._mask(operand, at)
            case Binary(op="&&" | "||"):
                return self._connected(test, at)
            case Binary(op=op) if op in COMPARISONS and has_vector_form(test.left.type):
                sides = [self._value(side, at) for side in (test.left, test.right)]
                if at.mask is not None and op not in ("==", "!=") and not is_integer(test.left.type):
                    sides = [side if _is_number(side) else at.elsewhere(side, 0) for side in sides]
                test = Binary(op, sides[0], sides[1], INT)
            case _ if isinstance(test.type, Scalar) and has_vector_form(test.type) and not _is_truth(test):
                test = Binary("!=", self._value(test, at), Const(0, test.type), INT)
            case _ if not (at.mask is None or at.sure.may_read(test)):
                test = Binary("!=", at.by_each(Select(test, YES, NO)), NO, INT)
            case _:
                test = Binary("!=", Select(test, YES, NO), NO, INT)
        return Select(test, self._ones, Const(0, of))

    def _tests_mask(self, test: Expr) -> bool:
        """Only this pass can have written it, since the user's code names no result."""
        mask = test.left if isinstance(test, Binary) else test
        return self.lane.is_result(mask) and mask.type == self.lane.mask and test == is_set(mask)

    def _connected(self, test: Binary, at: Region) -> Expr:
        of, left = self.lane.mask, at.held(self._mask(test.left, at), "holds")
        if at.is_free(test.right, test.left):
            return Binary(test.op[0], left, self._mask(test.right, at), of)
        undecided = self._within(at.mask, left if test.op == "&&" else Unary("~", left, of))
        mask, right = at.held(undecided, "open"), at.declared(of, "holds")
        inner = Region(self.lane, mask, at.sure_under(test.left))
        inner.code.append(Assign(right, self._mask(test.right, inner)))
        at.enter(inner)
        return Binary(test.op[0], left, right, of)

    @property
    def _ones(self) -> Const:
        return Const(-1, self.lane.mask)

    def _within(self, mask: Expr | None, narrower: Expr) -> Expr:
        return narrower if mask is None else Binary("&", mask, narrower, self.lane.mask)

    def _staying(self, mask: Expr | None, labels: frozenset[str]) -> Expr:
        for label in sorted(labels):
            mask = self._within(mask, Unary("~", self.left[label], self.lane.mask))
        assert mask is not None
        return mask


def _is_comparison(expr: Expr) -> bool:
    return isinstance(expr, Binary) and expr.op in COMPARISONS


def _is_clamp(choice: Select) -> bool:
    """As in `x < 0 ? 0 : x > 1 ? 1 : x`, the first test has the same outcome on what the second has chosen."""
    match choice.condition, choice.otherwise:
        case Binary(op, x, Const(one)), Select(Binary(later, y, Const(other) as limit), then, otherwise):
            ends = {each[0]: end for each, end in ((op, one), (later, other)) if each in MIRRORED}
            return x == y == otherwise and then == limit and ends.keys() == {"<", ">"} and ends["<"] < ends[">"]
    return False


def _is_truth(expr: Expr) -> bool:
    if isinstance(expr, Unary | Binary) and expr.op in (*COMPARISONS, "&&", "||", "!"):
        return True
    return isinstance(expr.type, Scalar) and expr.type.kind is Kind.BOOL


def _is_number(expr: Expr) -> bool:
    if isinstance(expr, Cast | Unary):
        return is_integer(expr.operand.type) or _is_number(expr.operand)
    return isinstance(expr, Const) and not math.isnan(expr.value)


def _one_and_zero(like: Expr) -> tuple[Const, Const]:
    assert isinstance(like.type, Scalar)
    return Const(1, like.type), Const(0, like.type)


def _ignoring_nan(op: str, x: Expr, y: Expr) -> Select:
    """`fmin` or `fmax`, which take the argument that is a number and raise nothing."""
    wins = Binary("&&", Binary("==", x, x, INT), Binary(op, x, y, INT), INT)
    return Select(wins if _is_number(y) else Binary("||", Binary("!=", y, y, INT), wins, INT), x, y)

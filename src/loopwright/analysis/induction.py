"""Recognising loops that count, and the variables that advance with them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from loopwright.analysis.formula import Formula, at_least, between, equal, less
from loopwright.analysis.parameters import Point
from loopwright.analysis.places import Place
from loopwright.analysis.polynomial import Polynomial
from loopwright.analysis.values import NotAffine, Values
from loopwright.analysis.variables import assigned_in
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, ZERO, add, compare
from loopwright.ir.expr import Binary, Select, Var
from loopwright.ir.stmt import Assign, Body, Declare, Exit, Leave, Opaque, While
from loopwright.ir.types import INDEX, INT, Pointer
from loopwright.ir.walk import find, walk

Run = Callable[[Body, Point], None]


@dataclass(frozen=True)
class Induction:
    """The followed variables that a loop assigns: their values on entry, and the steps of those that have one.

    Where the step itself grows evenly, as in a packed triangle, `sums` gives the total of a number of steps.
    """

    entry: Mapping[Var, Polynomial | Place | None]
    steps: Mapping[Var, Polynomial]
    sums: Mapping[Var, Callable[[Polynomial], Polynomial]]

    @property
    def advancing(self) -> list[Var]:
        return [*self.steps, *self.sums]

    def after(self, trips: Polynomial) -> dict[Var, Polynomial | Place | None]:
        offsets = {v: step * trips for v, step in self.steps.items()} | {v: of(trips) for v, of in self.sums.items()}
        return {v: _advanced(start, offsets[v]) if v in offsets else None for v, start in self.entry.items()}


@dataclass(frozen=True)
class Count:
    """`trip` is the number of finished iterations in terms of the counter, and `trips` is their total.

    The loop's test is made at the points of `tested`, and passed at those of `running`.
    """

    induction: Induction
    trip: Polynomial
    trips: Polynomial
    tested: Point
    running: Point


def _advanced(start: Polynomial | Place | None, offset: Polynomial) -> Polynomial | Place | None:
    return start.shifted(offset) if isinstance(start, Place) else start and start + offset


def counted_variable(loop: While) -> Var | None:
    """The variable that the reader of the source would call the counter."""
    changed = assigned_in((*loop.prelude, *loop.body)) - {d.variable for d in find(loop, Declare)}
    mentioned = chain(find(loop.condition, Var), find(loop.prelude, Var))
    return next((variable for variable in mentioned if variable in changed), None)


def has_one_trip(values: Values, loop: While, point: Point, run: Run) -> bool:
    """Its bound, such as `min(n, 1)`, lets it be entered but never go round again."""
    tested = set(find(loop.condition, Var))
    work, step = loop.body[:-1], loop.body[-1:]
    is_simple = not loop.prelude and step and isinstance(step[0], Assign) and tested.isdisjoint(assigned_in(work))
    if not is_simple or not set(find(step, Var)) <= tested or any(find(work, Leave)):
        return False
    with values.trying():
        try:
            first = values.condition(loop.condition, point)
            run(step, point)
            twice = first & values.condition(loop.condition, point)
        except NotAffine:
            return False
    parameters = values.parameters
    is_open = twice.possible and twice.names <= parameters.integers
    return is_open and parameters.rule_out(twice) and not parameters.rule_out(first)


def count_loop(values: Values, loop: While, counter: str, point: Point, run: Run) -> Count:
    """Describe a loop exactly, or raise `NotAffine`. `run` carries the state through statements."""
    if values.recording:
        with values.trying():
            count_loop(values, loop, counter, point, run)
    induction = _induction(values, loop, point, run)
    leader = counted_variable(loop)
    step = induction.steps.get(leader) if leader else None
    if leader is None or step is None:
        raise NotAffine
    step = values.pinned(step, point)
    induction = replace(induction, steps={**induction.steps, leader: step})
    first = _first(values, induction.entry[leader], step, point)
    trip, closed = Polynomial.of(counter) - first, values.unknowns.closed
    start = first.affine
    assert start is not None
    begun = replace(point, counters=(*point.counters, counter), domain=point.domain & closed(at_least(counter, start)))

    is_do_loop = _has_work(values, loop.prelude)

    def test_at(where: Point) -> Formula:
        saved = dict(values.state)
        values.state.update(induction.after(trip))
        with values.trying() if is_do_loop else nullcontext():
            run(loop.prelude, where)
            after_prelude = values.state
        values.state = after_prelude
        try:
            return (
                values.condition(loop.condition, where) if step.degree == 0 else _by_trips(values, loop, counter, where)
            )
        finally:
            values.state = saved

    with values.trying():
        passes = test_at(begun)
    stopped = closed(between(start, "_earlier", Affine.of(counter) - 1) - passes.renamed({counter: "_earlier"}))
    tested = closed(at_least(counter, start)) - stopped.exists(["_earlier"])
    ends = (tested - passes).exists([counter])
    if not (ends & point.domain).possible:
        raise NotAffine
    bounds = ends
    if is_do_loop:
        bounds &= closed(passes.substitute({counter: start - 1}))
    testing = begun.where(tested & bounds)
    if values.recording:
        test_at(begun.where(closed(equal(counter, start))))
        if not values.parameters.has(passes.names & values.parameters.integers):
            raise NotAffine
        values.parameters.require(bounds, point, "a loop comes to an end")
        test_at(testing)
    last = (tested - passes) & equal(counter, start + "_value")
    never = ~ends & equal("_value", 0)
    total = closed(last.exists([counter])) | never
    others = (own for variable, own in induction.steps.items() if variable != leader)
    has_stride = any(own.degree and own.names <= values.parameters.integers for own in others)
    trips = _plain_trips(values, total, point) if has_stride and point.counters else None
    return Count(induction, trip, trips or values.solution(total, point), testing, testing.where(passes))


def _plain_trips(values: Values, total: Formula, point: Point) -> Polynomial | None:
    """`n` for `max(n, 0)`, behind a test, so that `index += row - n*stride` after the loop comes to one row."""
    cases = [case["_value"] for _, case in total.last(["_value"]) if case["_value"].terms]
    if len(cases) != 1 or not total.names - {"_value"} <= values.parameters.integers:
        return None
    [trips] = cases
    terms = [((name,), factor) for name, factor in trips.terms if isinstance(name, str)]
    if len(terms) < len(trips.terms):
        return None
    if values.recording:
        values.parameters.require(total.substitute({"_value": trips}), point, "no loop has a negative length")
    return Polynomial.sum([*terms, ((), trips.constant)])


def _has_work(values: Values, prelude: Body) -> bool:
    """With work before its test, a loop is a `do` loop; it is taken only where its first pass is a regular one."""
    return any(
        node.target not in values.variables.followed
        if isinstance(node, Assign)
        else isinstance(node, While | Exit | Leave | Opaque)
        for node in walk(prelude)
    )


def _first(values: Values, start: Polynomial | Place | None, step: Polynomial, point: Point) -> Polynomial:
    """A counter with a step of 1 is the variable itself. Other counters number the iterations from 0."""
    if not isinstance(start, Polynomial) or values.unknowns.affine(start) is None:
        return Polynomial()
    if step.constant == -1 and not start.names <= values.parameters.integers:
        return -start
    return start if step.constant == 1 else Polynomial()


def _induction(values: Values, loop: While, point: Point, run: Run) -> Induction:
    ordered = values.variables.followed_through(loop)
    marks = {variable: f"_before_{number}_{len(point.counters)}" for number, variable in enumerate(ordered)}
    steps, growing = {}, {}
    with values.trying():
        for variable, mark in marks.items():
            is_pointer = isinstance(variable.type, Pointer)
            start = values.current(variable, point) if is_pointer else values.state.get(variable, Polynomial())
            offset = Polynomial.of(mark)
            values.state[variable] = start.shifted(offset) if isinstance(start, Place) else start and offset
        before = dict(values.state)
        run((*loop.prelude, *loop.body), Point((*point.counters, "_any"), point.domain, point.certain))
        for variable in marks:
            step = _change(before[variable], values.state[variable])
            if step is not None and step.names.isdisjoint([*marks.values(), *values.unknowns.names]):
                steps[variable] = step
            elif step is not None and step.affine is not None and step.names.isdisjoint(values.unknowns.names):
                growing[variable] = step
    entry = {v: values.current(v, point) if v in steps else None for v in marks}
    counting = {
        marks[v]: (start, step)
        for v, step in steps.items()
        if isinstance(start := entry[v], Polynomial) and not values.unknowns.is_data(start) and _is_plain_int(values, v)
    }
    sums = {}
    for variable, step in growing.items():
        if _is_plain_int(values, variable) and step.names & set(marks.values()) <= counting.keys():
            first = step.substitute({mark: start for mark, (start, _) in counting.items()})
            second = step.substitute({mark: start + own for mark, (start, own) in counting.items()})
            entry[variable], sums[variable] = values.current(variable, point), partial(values.series, first, second)
    return Induction(entry, steps, sums)


def _is_plain_int(values: Values, variable: Var) -> bool:
    """It does not wrap, and sums of its values fit in 64 bits."""
    return variable.type == INT and not values.wraps(INT)


def _change(before: Polynomial | Place | None, after: Polynomial | Place | None) -> Polynomial | None:
    if isinstance(before, Polynomial) and isinstance(after, Polynomial):
        return after - before
    if isinstance(before, Place) and isinstance(after, Place) and before.shape == after.shape and before.subscripts:
        step = after.subscripts[-1] - before.subscripts[-1]
        return step if before.shifted(step) == after else None
    return None


def _by_trips(values: Values, loop: While, counter: str, point: Point) -> Formula:
    """The test of a loop whose step is known only at run time, as a bound on the number of its iteration."""
    test = loop.condition
    if not isinstance(test, Binary) or test.op not in ("<", "<=", ">", ">=") or not point.certain:
        raise NotAffine
    gap = values.difference(test, point)
    if gap is None:
        raise NotAffine
    room = (-gap if "<" in test.op else gap) - Polynomial.of(0 if "=" in test.op else 1)
    at_first = room.substitute({counter: Polynomial()})
    step = at_first - room.substitute({counter: Polynomial.of(1)})
    if not (at_first.names | step.names) <= values.parameters.integers:
        raise NotAffine
    outside = Point(point.counters[:-1], point.domain.exists([counter]))
    room_left = values.linear(at_first, outside)
    assert room_left is not None
    entered = outside.where(at_least(room_left, 0))
    for name in sorted(step.names) if values.recording else ():
        values.parameters.compute_early(name, entered)
    stride = values.linear(step, entered)
    assert stride is not None
    if values.recording:
        values.parameters.require(at_least(stride, 1), entered, "a loop's step is positive")
    taken = Select(compare(room_left, ">=", ZERO), add(Binary("/", room_left, stride, INDEX), ONE), ZERO)
    trips = values.parameters.integer(taken, outside if values.recording else None, safe=False)
    return less(counter, trips)

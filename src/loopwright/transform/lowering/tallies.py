"""Code that tells the probe a nest's parameters, and how often its loops and branches that data steers run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from loopwright.analysis.computed import computed, deciding
from loopwright.analysis.model import Accumulator, Model, Parameter, Statement
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, YES, ZERO, add, compare, greatest, least, subtract
from loopwright.ir.errors import Span
from loopwright.ir.expr import Cast, Const, Expr, Var
from loopwright.ir.names import DONE, Names
from loopwright.ir.stmt import Assign, Body, Declare, Escape, Evaluate, If, Leave, While
from loopwright.ir.types import DOUBLE, INDEX, INT
from loopwright.ir.walk import Node, find, map_children, rewrite
from loopwright.transform.lowering.probe_calls import probe_call
from loopwright.transform.lowering.variant import instances, lower, once_parameters_are_known
from loopwright.transform.nest import Nest

MOST_PARAMETERS = 15
_HUGE = Affine.of(1 << 62)

Steered = While | If


def reported(model: Model) -> tuple[Parameter, ...]:
    """Those whose values follow the nest's mark in each case."""
    return model.parameters[:MOST_PARAMETERS]


def mark_of(model: Model) -> int:
    return model.span.start + 1


def reports(model: Model, probe: int) -> Body:
    """For just before the call begins. Nothing is reported where the parameters cannot be read safely."""
    values = [Affine.of(mark_of(model)), *(Affine.of(each.name) for each in reported(model))]
    return once_parameters_are_known(model, (), tuple(Evaluate(probe_call("value", probe, each)) for each in values))


def steered(model: Model) -> list[tuple[Steered, Span]]:
    """The loops and branches within its statements, once for each place in the source."""
    code = tuple(line for statement in model.statements for line in statement.body)
    nodes: list[Steered] = [*find(code, While), *find(code, If)]
    found = {(type(node), node.span): node for node in nodes}
    return [(node, span) for (_, span), node in found.items() if span]


def tallies_needed(model: Model) -> int:
    return len(steered(model)) + len(computed(model))


def profiled(nest: Nest, probe: int, numbers: Sequence[int]) -> tuple[Body, Body]:
    """Code for before and after the nest. In the calls that are sampled, a copy of it counts trips.

    `numbers` are those of the tallies, for as many of the `steered` and then the `computed` as get one.
    """
    model, names = nest.model, Names(nest.names)
    sampled = Var(names.new("sampled"), INT)
    keys = [*((type(node), span) for node, span in steered(model)), *computed(model)]
    counters = {
        key: _Counter(probe, number, *(Var(names.new(word), INDEX) for word in _Counter.WORDS))
        for number, key in zip(numbers, keys, strict=False)
    }

    def counting(statement: Statement, node: Node) -> Node | Body:
        values = (each for each in deciding(statement, node) if each.array in counters)
        seen = tuple(line for each in values for line in counters[each.array].seeing(each))
        node = map_children(node, partial(counting, statement))
        if not isinstance(node, Steered):
            return node
        counter = counters.get((type(node), node.span)) if node.span else None
        return *seen, *(counter.around(node) if counter else (node,))

    copy: Body = ()
    if counters:
        statements = tuple(
            replace(each, body=map_children(each.body, partial(counting, each))) for each in model.statements
        )
        sums = (*model.accumulators, *(each for counter in counters.values() for each in counter.sums))
        counted = nest.restarted(replace(model, statements=statements, accumulators=sums, names=frozenset(names.taken)))
        copy = lower(counted, (), (*(counter.report for counter in counters.values()), Assign(Var(DONE, INT), YES)))
    start = (*reports(model, probe), Evaluate(probe_call("begin", probe)), *copy)
    end = Evaluate(probe_call("end", probe, Const(-1, INT), Const(0.0, DOUBLE)))
    work, deepest = Var(names.new("work"), INDEX), model.deepest[0]
    sizing = () if model.checks else once_parameters_are_known(model, (), (Assign(work, instances(deepest)),))
    choice = Declare(work, ZERO), *sizing, Declare(sampled, probe_call("sampling", probe, work))
    return (*choice, If(sampled, start)), (If(sampled, (end,)),)


@dataclass(frozen=True, slots=True)
class _Counter:
    """Its variables live as long as the call, so that an entry costs a few operations in registers."""

    WORDS = ("trips", "entries", "all_trips", "least_trips", "most_trips", "unsampled")

    probe: int
    number: int
    trips: Var
    entries: Var
    total: Var
    fewest: Var
    most: Var
    unsampled: Var

    @property
    def sums(self) -> Iterator[Accumulator]:
        starts = {self.fewest: _HUGE, self.unsampled: self._gap}
        for variable in (self.trips, self.entries, self.total, self.fewest, self.most, self.unsampled):
            yield Accumulator(variable, None, starts.get(variable, ZERO))

    @property
    def _gap(self) -> Expr:
        return Cast(probe_call("gap", self.probe, Const(self.number, INT)), INDEX)

    @property
    def report(self) -> Evaluate:
        figures = self.entries, self.total, self.fewest, self.most
        return Evaluate(probe_call("tally", self.probe, Const(self.number, INT), *figures))

    def around(self, node: Steered) -> Body:
        if isinstance(node, If):
            return _stepped(self.entries), replace(node, then=(_stepped(self.total), *node.then))
        own = {escape.label for escape in find(node, Escape)}

        def on_leaving(part: Node) -> Body | None:
            return (
                (*self._entry_ended(add(self.trips, ONE)), part)
                if isinstance(part, Leave) and part.label not in own
                else None
            )

        # A loop that tests at its end has all its work in the prelude.
        is_tested_last, step = node.prelude and not node.body, _stepped(self.trips)
        loop = (
            replace(node, prelude=(step, *node.prelude)) if is_tested_last else replace(node, body=(step, *node.body))
        )
        loop = rewrite(replace(loop, pragmas=()), on_leaving)
        return Assign(self.trips, ZERO), loop, *self._entry_ended(add(self.trips, ONE))

    def seeing(self, value: Expr) -> Body:
        """Its sum is not kept, since that could overflow."""
        return Assign(self.trips, Cast(value, INDEX)), *self._entry_ended(ONE)[1:]

    def _entry_ended(self, weight: Expr) -> Body:
        sample = Evaluate(probe_call("trips", self.probe, Const(self.number, INT), self.trips, weight))
        return (
            Assign(self.total, add(self.total, self.trips)),
            _stepped(self.entries),
            Assign(self.fewest, least([self.fewest, self.trips])),
            Assign(self.most, greatest([self.most, self.trips])),
            Assign(self.unsampled, subtract(self.unsampled, weight)),
            If(compare(self.unsampled, "<", ZERO), (sample, Assign(self.unsampled, self._gap))),
        )


def _stepped(variable: Var) -> Assign:
    return Assign(variable, add(variable, ONE))

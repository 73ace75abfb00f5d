"""A row whose pointer the nest loads only under a branch can be tested once the branch has been seen to be taken."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopwright.analysis.bounds import Range, for_each
from loopwright.analysis.layout import Layout
from loopwright.analysis.model import FALL_BACK, Guard, Statement
from loopwright.analysis.ragged import bare, meaning_of, resolved
from loopwright.ir.build import negate
from loopwright.ir.expr import Element, Expr, Var
from loopwright.ir.stmt import Assign, Escape, If, Leave
from loopwright.ir.walk import find


def has_one_row(layout: Layout) -> bool:
    rows = {keys for _, keys in layout.rows or ()}
    return len(rows) == 1 and all(key.names <= layout.values.parameters.integers for key in rows.pop())


def witnessed(layout: Layout, layouts: Sequence[Layout], statements: Sequence[Statement]) -> tuple[Guard, Range] | None:
    """A guard that runs ahead to the first iteration which takes the branch, and the bytes that the row then has.

    That branch must hold all of the nest's stores, so that up to there the original loads the same values.
    """
    pointer, values = layout.place.root, layout.values
    subscripts = (subscript for reference in layout.references for subscript in reference.place.subscripts)
    if not isinstance(pointer, Element) or not has_one_row(layout) or any(map(values.unknowns.is_data, subscripts)):
        return None
    storing = [statement for statement in statements if not all(map(_is_local, _targets(statement)))]
    if len(storing) != 1 or None in layout.grids or not (test := _test_for(pointer, storing[0])):
        return None
    test = resolved(test, _values_before(storing[0], statements))
    unchanged = {each.key for each in layouts if not each.written}
    if any(values.reference_of(load).key not in unchanged for load in find(test, Element)):
        return None
    taken = Leave(values.names.new("taken"))
    search = for_each(storing[0].domain, storing[0].counters, (If(bare(test), (taken,)),))
    extent = layout.addresses([grid.extent() for grid in layout.grids if grid])
    return Guard(Escape(taken.label, (*search, FALL_BACK)), f"some iteration uses {layout.name}"), extent


def _targets(statement: Statement) -> Iterator[Expr]:
    return (bare(assignment.target) for assignment in find(statement.body, Assign))


def _is_local(place: Expr) -> bool:
    return isinstance(place, Var) and not place.exposed


def _test_for(pointer: Element, statement: Statement) -> Expr | None:
    """The condition under which the statement does anything, if it then surely loads the pointer."""
    match statement.body:
        case (If(condition, then, otherwise),) if not (then and otherwise):
            accesses = replace(statement, body=then or otherwise).accesses
            if any(access.certain and bare(access.element) == bare(pointer) for access in accesses):
                return condition if then else negate(condition)
    return None


def _values_before(last: Statement, statements: Sequence[Statement]) -> dict[Expr, Expr]:
    """What the same iteration has assigned to variables."""
    known: dict[Expr, Expr] = {}
    for statement in statements[: statements.index(last)]:
        is_beside = (statement.counters, statement.domain) == (last.counters, last.domain)
        new = meaning_of(statement.assignment, known) if statement.assignment and is_beside else {}
        known = {variable: value for variable, value in known.items() if variable not in _targets(statement)} | new
    return known

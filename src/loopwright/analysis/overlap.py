"""Tests that the arrays of a nest lie apart in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations, product

from loopwright.analysis.bounds import Range
from loopwright.analysis.layout import Layout
from loopwright.analysis.model import Guard, Overlap, Statement
from loopwright.analysis.parameters import fall_back_unless
from loopwright.analysis.rows import by_ledger, row_by_row
from loopwright.analysis.scans import Scanner
from loopwright.analysis.survey import Survey, Surveyor
from loopwright.analysis.witness import has_one_row, witnessed
from loopwright.ir.affine import Affine
from loopwright.ir.build import helper
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element, Expr, Var
from loopwright.ir.names import Names
from loopwright.ir.region import Distinct
from loopwright.ir.stmt import Declare, While
from loopwright.ir.types import ADDRESS, INDEX, INT
from loopwright.ir.walk import find


def overlap_guards(
    layouts: Sequence[Layout], hoisted: set[str], names: Names, distinct: Distinct, statements: Sequence[Statement]
) -> tuple[list[Guard], list[Overlap]]:
    """The guards to run first, and the pairs that are then left to be tested one by one."""
    pairs = [pair for pair in _pairs(layouts) if not _promise(*pair, distinct)]
    involved = [layout for layout in layouts if any(layout in pair for pair in pairs) or _rows_may_clash(layout)]
    extents = _Extents(pairs, names)
    extents.guards += (g for each in involved for g in fall_back_unless(each.has_extent(), "no stride is negative"))
    for layout in involved:
        if not layout.can_inspect and (witness := witnessed(layout, layouts, statements)):
            extents.guards.append(witness[0])
            extents.declare(layout, witness[1])
    extents.find([layout for layout in involved if not layout.rows], Surveyor(layouts, statements))
    listed = [layout for layout in involved if layout not in extents.ends]
    for layout in listed:
        if not layout.can_inspect:
            raise layout.cannot_tell(next((a if b is layout else b for a, b in pairs if layout in (a, b)), layout))
    extents.test([table for table in layouts if any(_selects(table, layout) for layout in listed)])
    if any(layout.written for layout in listed):
        return [*extents.guards, *by_ledger(involved, extents.ends, names)], []
    overlaps = [
        Overlap((a.name, b.name), extents.apart(a, b), None if {a.name, b.name} & hoisted else a.same_as(b))
        for a, b in extents.untested
        if b not in listed
    ]
    written = [(b, extents.ends[a]) for a, b in pairs if b in listed]
    return [*extents.guards, *row_by_row(written)], overlaps


def guards_in_order(
    layouts: Sequence[Layout], moved: set[str], names: Names, distinct: Distinct, statements: Sequence[Statement]
) -> tuple[Guard, ...]:
    """For a variant that keeps the order, but loads its rows' bounds once: those and the `moved` arrays stay put."""
    tests = (loop.condition for statement in statements for loop in find(statement.body, While))
    bounds = {layouts[0].values.reference_of(load).key for test in tests for load in find(test, Element)}
    needed = [each for each in layouts if each.written or each.name in moved or each.key in bounds]
    for layout in needed:
        needed += [table for table in layouts if table not in needed and _selects(table, layout)]

    def among(some: Sequence[Layout]) -> tuple[Guard, ...]:
        guards, overlaps = overlap_guards(some, set(), names, distinct, statements)
        pairs = (fall_back_unless(each.apart, "{} and {} are apart".format(*each.arrays)) for each in overlaps)
        return *(Guard(code) for layout in some for code in layout.survey()), *guards, *chain.from_iterable(pairs)

    try:
        return among([layout for layout in layouts if layout in needed])
    except Refusal:
        return among(layouts)


def _rows_may_clash(layout: Layout) -> bool:
    return bool(layout.rows) and layout.written and not has_one_row(layout)


def _selects(table: Layout, layout: Layout) -> bool:
    """The addresses of `layout` depend on what is loaded from `table`."""
    values = layout.values
    loads = (load for each in layout.references for load in find(each.place.spelled(values.spell), Element))
    return any(values.reference_of(load).key == table.key for load in loads)


@dataclass
class _Extents:
    """Variables for the ends of arrays. A table of indices is seen to be apart before those are used to load more."""

    untested: list[tuple[Layout, Layout]]
    names: Names
    guards: list[Guard] = field(default_factory=list)
    ends: dict[Layout, tuple[Var, Var]] = field(default_factory=dict)

    def find(self, layouts: Sequence[Layout], surveyor: Surveyor) -> None:
        surveys, scanner = {}, Scanner(self.names)
        for layout in layouts:
            if layout.extent:
                self.declare(layout, layout.extent)
            elif survey := surveyor.survey(layout):
                surveys[layout] = survey
        tables = [table for survey in surveys.values() for table in survey.tables]
        while ready := next((layout for layout, survey in surveys.items() if self._is_ready(survey)), None):
            survey = surveys.pop(ready)
            self.test(survey.steering)
            self.guards += map(Guard, scanner.code(survey.scans))
            extent, is_sane = survey.addresses([self._named(ready, values) for values in survey.used(scanner.ranges)])
            self.guards += fall_back_unless(is_sane, f"the indices of {ready.name} are within reason")
            self.declare(ready, extent)
        self.test(tables)

    def apart(self, a: Layout, b: Layout) -> Expr:
        return helper("apart", *self.ends[a], *self.ends[b], result=INT)

    def _pairs_with(self, tables: Sequence[Layout]) -> list[tuple[Layout, Layout]]:
        return [(a, b) for a, b in self.untested if b in tables]

    def _is_ready(self, survey: Survey) -> bool:
        return all(layout in self.ends for pair in self._pairs_with(survey.steering) for layout in pair)

    def test(self, tables: Sequence[Layout]) -> None:
        for a, b in self._pairs_with(tables):
            if a in self.ends and b in self.ends:
                self.guards += fall_back_unless(self.apart(a, b), f"{a.name} and {b.name} are apart")
                self.untested = [pair for pair in self.untested if pair != (a, b)]

    def _named(self, layout: Layout, values: Range) -> Range:
        first, last = (self.names.new(f"{layout.name}_{side}") for side in ("from", "to"))
        self.guards += [Guard(Declare(Var(first, INDEX), values.first)), Guard(Declare(Var(last, INDEX), values.last))]
        return Range(Affine.of(first), Affine.of(last))

    def declare(self, layout: Layout, extent: Range) -> None:
        first, end = (Var(self.names.new(f"{layout.name}_{side}"), ADDRESS) for side in ("first", "end"))
        self.ends[layout] = first, end
        self.guards += [Guard(Declare(first, extent.first)), Guard(Declare(end, extent.last))]


def relied_on(layouts: Sequence[Layout], distinct: Distinct) -> tuple[str, ...]:
    """In words, the user's promises that stand in for a test."""
    promises = ((a, b, _promise(a, b, distinct)) for a, b in _pairs(layouts))
    return tuple(f"{a.name} and {b.name} are apart ({promise})" for a, b, promise in promises if promise)


def _pairs(layouts: Sequence[Layout]) -> list[tuple[Layout, Layout]]:
    return [(a, b) if a.written else (b, a) for a, b in combinations(layouts, 2) if _may_overlap(a, b)]


def _may_overlap(a: Layout, b: Layout) -> bool:
    if a.owner == b.owner or not (a.written or b.written):
        return False
    return not (a.is_object and b.is_object) and not any(map(is_private, (a, b)))


def is_private(layout: Layout) -> bool:
    root = layout.place.root
    return layout.is_object and isinstance(root, Var) and not root.exposed and not root.per_thread


def _promise(a: Layout, b: Layout, distinct: Distinct) -> str | None:
    """`restrict` and the hint `distinct` are relied on only where a test would need a pass over the data."""
    if a.extent is not None and b.extent is not None:
        return None
    if all(x.is_restricted or x.is_object for x in (a, b)):
        return "restrict"
    pairs = (pair for listed in distinct for pair in product(a.hint_names & listed, b.hint_names & listed))
    return "distinct" if any(one != other for one, other in pairs) else None

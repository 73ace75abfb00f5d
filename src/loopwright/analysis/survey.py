"""The range of addresses that an array's loaded indices select, found ahead of the nest."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from loopwright.analysis.bounds import Range
from loopwright.analysis.layout import Layout
from loopwright.analysis.model import Statement
from loopwright.analysis.parameters import LIMIT
from loopwright.analysis.places import Reference
from loopwright.analysis.polynomial import Polynomial
from loopwright.analysis.ragged import bare, ragged_loops
from loopwright.analysis.scans import Scan
from loopwright.ir.affine import Affine
from loopwright.ir.build import add, all_of, compare, constant, count, greatest, least
from loopwright.ir.expr import Binary, Cast, Const, Element, Expr, Var
from loopwright.ir.types import is_integer
from loopwright.ir.walk import find, names_in, walk

# A subscript's loaded indices, each with its factor.
Terms = tuple[tuple[Scan, Expr], ...]


@dataclass(frozen=True, eq=False)
class Survey:
    """`terms` has those of each reference, for each subscript. The scans read the `tables`.

    What they find in the `steering` ones decides what else they load.
    """

    layout: Layout
    terms: tuple[tuple[Terms, ...], ...]
    tables: tuple[Layout, ...]
    steering: tuple[Layout, ...]

    @property
    def scans(self) -> list[Scan]:
        return [scan for column in self.terms for terms in column for scan, _ in terms]

    def used(self, ranges: Mapping[Scan, Range]) -> list[Range]:
        """The range of each subscript."""
        found = []
        for grid, column in zip(self.layout.grids, self.terms, strict=True):
            assert grid
            each = [_with_terms(grid.extent_of(k), terms, ranges) for k, terms in enumerate(column)]
            found.append(Range(least(values.first for values in each), greatest(values.last for values in each)))
        return found

    def addresses(self, subscripts: Sequence[Range]) -> tuple[Range, Expr]:
        """Their bytes, if the test holds: an index that a branch keeps from being used may be anything."""
        extent = self.layout.addresses(subscripts)
        above = (compare(values.first, ">", Affine.of(-LIMIT // 2)) for values in subscripts)
        below = (compare(values.last, "<", Affine.of(LIMIT // 2)) for values in subscripts)
        return extent, all_of([*above, *below, compare(extent.first, "<=", extent.last)])


def _with_terms(regular: Range, terms: Terms, ranges: Mapping[Scan, Range]) -> Range:
    firsts, lasts = [], []
    for scan, factor in terms:
        ends = [count(end, factor) for end in (ranges[scan].first, ranges[scan].last)]
        ascends = (constant(factor) or 0) > 0
        firsts.append(ends[0] if ascends else least(ends))
        lasts.append(ends[1] if ascends else greatest(ends))
    return Range(reduce(add, [*firsts, regular.first]), reduce(add, [*lasts, regular.last]))


class _Unknown(Exception):
    """An index cannot be had ahead of the nest."""


class Surveyor:
    def __init__(self, layouts: Sequence[Layout], statements: Sequence[Statement]) -> None:
        self._arrays = {layout.key: layout for layout in layouts}
        self._statements = statements

    def survey(self, layout: Layout) -> Survey | None:
        """None for an array of rows, or where the original may not load the same indices."""
        if type(layout) is not Layout or layout.rows or isinstance(layout.place.root, Element) or None in layout.grids:
            return None
        tables: dict[Layout, bool] = {}
        try:
            terms = tuple(
                tuple(tuple(self._terms(layout, r, r.place.subscripts[d], tables)) for r in layout.references)
                for d in range(len(layout.grids))
            )
        except _Unknown:
            return None
        return Survey(layout, terms, tuple(tables), tuple(table for table, steers in tables.items() if steers))

    def _terms(
        self, layout: Layout, reference: Reference, subscript: Polynomial, tables: dict[Layout, bool]
    ) -> Iterator[tuple[Scan, Expr]]:
        values = layout.values
        for monomial, number in subscript.terms:
            rest = tuple(name for name in monomial if not values.unknowns.is_data(Polynomial.of(name)))
            if rest == monomial:
                continue
            if len(rest) + 1 != len(monomial) or not values.parameters.integers.issuperset(rest):
                raise _Unknown
            [index] = (values.unknowns[name] for name in monomial if name not in rest)
            if layout.inspectable.issuperset(loads := list(find(index, Element))):
                scan = _at_each_instance(index, reference, subscript)
            else:
                scan, loads = self._along_rows(layout, index, reference)
            # Whatever these find, no other load and no division depends on it.
            harmless = {bare(load) for load in _outermost(loads)} if _cannot_trap(index) else set()
            harmless -= {*walk(scan.positions.first), *walk(scan.positions.last)} if scan.positions else set()
            for load in loads:
                table = self._arrays.get(values.reference_of(load).key)
                if table is None or table.written:
                    raise _Unknown
                tables[table] = tables.get(table, False) or bare(load) not in harmless
            yield scan, values.spell(Polynomial(((rest, number),)))

    @cached_property
    def _uses(self) -> list[Element]:
        """Each element, once for each statement that has it."""
        return [element for statement in self._statements for element in statement.elements]

    def _along_rows(self, layout: Layout, index: Expr, reference: Reference) -> tuple[Scan, list[Element]]:
        """An array that is written stays unknown: it could hold the bounds, so no scan would be safe."""
        uses = [element for element in self._uses if layout.values.reference_of(element) == reference]
        if layout.written or len(uses) != 1:
            raise _Unknown
        for loop in ragged_loops(self._statements):
            if (meaning := loop.meaning(index, uses[0])) and _cannot_trap(meaning):
                loads = [load for value in (meaning, loop.first, loop.last) for load in find(value, Element)]
                if loop.sure_loads.issuperset(map(bare, loads)):
                    where, row = loop.statement, Range(bare(loop.first), bare(loop.last))
                    return Scan.of(bare(meaning), where.counters, where.domain, row), loads
        raise _Unknown


def _at_each_instance(index: Expr, reference: Reference, subscript: Polynomial) -> Scan:
    """Where a counter moves both the index and the rest of the subscript, their ranges together would be too wide."""
    point = reference.point
    if names_in(index) & subscript.names & set(point.counters) or not (point.certain or _cannot_trap(index)):
        raise _Unknown
    return Scan.of(bare(index), point.counters, point.domain, None).by_rows()


def _outermost(loads: Sequence[Element]) -> list[Element]:
    inner = {bare(part) for load in loads for part in find(load.place, Element)}
    return [load for load in loads if bare(load) not in inner]


def _cannot_trap(index: Expr) -> bool:
    match index:
        case Cast(operand=operand):
            return is_integer(operand.type) and _cannot_trap(operand)
        case Binary(op="+" | "-" | "*" | "&"):
            return _cannot_trap(index.left) and _cannot_trap(index.right)
    return isinstance(index, Element | Affine | Const | Var)

"""Tight loops that find the least and the greatest value of loaded indices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from loopwright.analysis.bounds import Range, for_each
from loopwright.analysis.bounds import scan as bounds_of
from loopwright.analysis.formula import Formula
from loopwright.analysis.parameters import LIMIT
from loopwright.analysis.ragged import POSITION
from loopwright.analysis.strides import address_step
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, ZERO, add, compare, convert, greatest, least
from loopwright.ir.expr import Cast, Const, Element, Expr, Index, Select, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, For, If
from loopwright.ir.types import INDEX, Scalar, is_integer
from loopwright.ir.walk import find, names_in, rewrite, substitute


@dataclass(frozen=True, slots=True)
class Scan:
    """The values of `index` at each point of `domain`, and there at each of the `positions` if there are any."""

    index: Expr
    counters: tuple[str, ...]
    domain: Formula
    positions: Range | None = None

    @staticmethod
    def of(index: Expr, counters: Sequence[str], domain: Formula, positions: Range | None) -> Scan:
        """Without the loops that only repeat it."""
        used = names_in(index).union(*map(names_in, (positions.first, positions.last) if positions else ()))
        needed = tuple(counter for counter in counters if counter in used)
        return Scan(index, needed, domain.exists(set(counters) - used).simplified(), positions)

    def by_rows(self) -> Scan:
        """The same with the loop along the table innermost, as positions in it, so that rows can be joined."""
        loads = list(find(self.index, Index))
        if self.positions or len(self.counters) < 2 or len(loads) != 1 or len(self.domain.pieces) != 1:
            return self
        [load] = loads
        inner = next((c for c in reversed(self.counters) if address_step(Element("", (), load), c) == ONE), None)
        if inner is None:
            return self
        outer = [counter for counter in self.counters if counter != inner]
        index = rewrite(self.index, lambda node: Index(load.base, Affine.of(POSITION)) if node is load else None)
        columns, holds = bounds_of(self.domain, inner)
        rows = self.domain.exists([inner])
        if not (rows & holds).implies(self.domain) or not names_in(index).isdisjoint(self.counters):
            return self
        start = substitute(load.index, {inner: ZERO})
        return Scan(index, tuple(outer), rows, Range(add(start, columns.first), add(start, columns.last)))


@dataclass
class Scanner:
    """Scans each index once."""

    names: Names
    ranges: dict[Scan, Range] = field(default_factory=dict)

    def code(self, scans: Sequence[Scan]) -> Body:
        """Afterwards, `ranges` has them all. An index that is never loaded counts as 0."""
        together: dict[object, list[Scan]] = {}
        for scan in (scan for scan in dict.fromkeys(scans) if scan not in self.ranges):
            together.setdefault((scan.counters, scan.domain, scan.positions, _is_position(scan)), []).append(scan)
        return tuple(statement for group in together.values() for statement in self._in_one_loop(group))

    def _in_one_loop(self, scans: Sequence[Scan]) -> Body:
        before, widen, after = Body(), Body(), Body()
        for scan in scans:
            index = _narrow(scan.index)
            assert isinstance(index.type, Scalar)
            low, high = (Var(self.names.new(side), index.type) for side in ("least_index", "greatest_index"))
            bottom, top = (Const(max(-LIMIT, min(end, LIMIT)), index.type) for end in index.type.limits)
            before += Declare(low, top), Declare(high, bottom)
            widen += tuple(
                Assign(end, Select(compare(index, op, end), index, end)) for end, op in ((low, "<"), (high, ">"))
            )
            after += (If(compare(low, ">", high), tuple(Assign(end, Const(0, index.type)) for end in (low, high))),)
            ends = (greatest([low, Affine.of(-LIMIT)]), least([high, Affine.of(LIMIT)]))
            self.ranges[scan] = Range(*(ends if index.type == INDEX else (convert(end, INDEX) for end in (low, high))))
        return (*before, Block(self._visiting(scans[0], widen)), *after)

    def _visiting(self, scan: Scan, body: Body) -> Body:
        if not (row := scan.positions):
            return for_each(scan.domain, scan.counters, body)
        position, first, last = (self._variable(label) for label in ("position", "row_first", "row_last"))
        start: Body = (Declare(_as_variable(first), row.first), Declare(_as_variable(last), row.last))

        def over(low: Affine, high: Affine) -> For:
            return For(str(position), low, high, substitute(body, {POSITION: position}))

        if _is_position(scan):
            ends = tuple(line for end in (first, last) for line in substitute(body, {POSITION: end}))
            return for_each(scan.domain, scan.counters, (Block((*start, If(compare(first, "<=", last), ends))),))
        if not names_in(body).isdisjoint(scan.counters):
            return for_each(scan.domain, scan.counters, (Block((*start, over(first, last))),))
        # Short rows would mispredict their ends, so those that follow each other are scanned as one run.
        begin, end = self._variable("run_first"), self._variable("run_end")
        anew = If(compare(first, "!=", end), (over(begin, end - 1), Assign(_as_variable(begin), first)))
        each = Block((*start, anew, Assign(_as_variable(end), greatest([first, add(last, ONE)]))))
        runs = (Declare(_as_variable(side), ZERO) for side in (begin, end))
        return (*runs, *for_each(scan.domain, scan.counters, (each,)), over(begin, end - 1))

    def _variable(self, label: str) -> Affine:
        return Affine.of(self.names.new(label))


def _as_variable(value: Affine) -> Var:
    return Var(str(value), INDEX)


def _is_position(scan: Scan) -> bool:
    return scan.index == Affine.of(POSITION)


def _narrow(index: Expr) -> Expr:
    """In its own type, more of them fit a vector."""
    operand = index.operand if isinstance(index, Cast) else index
    is_narrow = isinstance(operand.type, Scalar) and is_integer(operand.type) and operand.type.size < INDEX.size
    return operand if is_narrow else index

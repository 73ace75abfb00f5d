"""Fast code for register blocks that are not full.

Spare lanes and rows always redo a real operation, so they raise nothing that the original does not. Their results stay
in a local block, from which only real ones go back.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from loopwright.analysis.bounds import scan
from loopwright.analysis.formula import TRUE, Formula, at_least, every, less
from loopwright.ir.affine import Affine
from loopwright.ir.build import compare
from loopwright.ir.expr import Const, Element, Expr, Index, Select, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, For
from loopwright.ir.types import INDEX, Array, Scalar
from loopwright.ir.walk import find, names_in, rewrite, substitute
from loopwright.transform.lowering.memory.buffers import Memory
from loopwright.transform.lowering.memory.copies import stage
from loopwright.transform.lowering.memory.overlaps import overlapping
from loopwright.transform.lowering.tree import (
    Part,
    Repeat,
    Scope,
    Unit,
    filled_out,
    map_units,
    partial_blocks,
    reach,
    relocate,
    repeats,
    replacing,
    short_loops,
    units,
    within,
)
from loopwright.transform.lowering.vectors.loop import trip_count
from loopwright.transform.marks import EveryLength, Parallel, Unroll, Vectorize
from loopwright.transform.rewrites.updates import as_assignment
from loopwright.transform.tree import Path

Short = Mapping[str, range]


def around_fringes(loop: Repeat) -> tuple[tuple[Part, ...], Repeat, tuple[Part, ...]] | None:
    """Where the rows or lanes of a block start or end their sums apart: before all run, while all run, and after.

    for k: for i in 0..3: if k > i: S   ->   for k <= 3: for i < k: S;  for k > 3: for i in 0..3: S
    """
    (unit, path), *others = units([loop])
    if others or loop.has(Unroll, Vectorize, Parallel) or not _is_convex(unit.domain):
        return None
    short = short_loops([loop])
    ties = [c for c in unit.domain.pieces[0] if loop.name in c.value.names and not c.value.names.isdisjoint(short)]
    if not ties or any(tie.equality or tie.value.names & (set(path[1:]) - short.keys()) for tie in ties):
        return None

    def for_all(value: Affine) -> Formula:
        worst = {name: Affine.of(values[0 if value.coefficient(name) > 0 else -1]) for name, values in short.items()}
        return at_least(value.substitute(worst), 0)

    started = every(for_all(tie.value) for tie in ties if tie.value.coefficient(loop.name) > 0)
    running = every(for_all(tie.value) for tie in ties if tie.value.coefficient(loop.name) < 0)

    def where(part: Repeat, domain: Formula) -> tuple[Part, ...]:
        return map_units([part], lambda *_: Unit(domain.simplified(), unit.body) if domain.possible else None)

    plain = replace(loop, promoted=(), marks=())
    match where(loop, unit.domain & started & running):
        case (Repeat() as steady,):
            return where(plain, unit.domain - started), steady, where(plain, (unit.domain & started) - running)
    return None


def before_last_pass(loop: Repeat) -> tuple[tuple[Part, ...], Repeat, tuple[Part, ...]] | None:
    """The same for an unrolled loop, whose one short pass would otherwise make the whole block a partial one.

    for k: for c in 0..3: if 4*k + c < n: S   ->   for k < n / 4: for c in 0..3: S;  the rest
    """
    match loop.body:
        case (Repeat() as copies,) if copies.marks == (Unroll(),) and not loop.marks:
            values = short_loops([copies]).get(copies.name)
        case _:
            return None
    if values is None:
        return None
    partial, runs, later = partial_blocks(copies, {copies.name: values}), reach([copies]), f"later {loop.name}"
    if (partial & runs.substitute({loop.name: Affine.of(later)}) & less(loop.name, later)).possible:
        return None

    def where(part: Repeat, passes: Formula) -> tuple[Part, ...]:
        def narrowed(unit: Unit, _: Path) -> Unit | None:
            return Unit(domain.simplified(), unit.body) if (domain := unit.domain & passes).possible else None

        return map_units([part], narrowed)

    rolled = replace(loop, body=(replace(copies, marks=()),), promoted=())
    rest = tuple(part for reason in partial.simplified().apart() for part in where(rolled, reason))
    match where(loop, ~partial):
        case (Repeat() as steady,) if rest:
            return (), steady, rest
    return None


def without_last_copy(loop: Repeat, short: Mapping[str, range], partial: Formula) -> Part | None:
    """What is left of a block where it is `partial`, if it is to be written out for every length."""
    name = next((each.name for each in repeats([loop]) if each.has(EveryLength) and each.name in short), None)
    if name is None or len(short[name]) < 2:
        return None
    earlier = less(name, short[name][-1])
    if not all((unit.domain & partial).implies(earlier) for unit, path in units([loop]) if name in path):
        return None
    [rest] = map_units([loop], lambda unit, path: replace(unit, domain=unit.domain & earlier) if name in path else unit)
    return rest


def as_loops(part: Part) -> Part:
    """A vector loop of unknown length is long code, and writing it out for each row gains nothing."""
    if isinstance(part, Unit):
        return part
    if isinstance(part, Repeat) and any(inner.has(Vectorize) for inner in repeats(part.body)):
        part = replace(part, marks=tuple(mark for mark in part.marks if mark != Unroll()))
    return replace(part, body=tuple(map(as_loops, part.body)))


def by_width(loop: Repeat) -> Iterator[tuple[Formula, tuple[Part, ...]]]:
    """Copies of the loop, each for the sizes at which its short loops have one length, and one for all other sizes."""
    short, rest = short_loops([loop]), TRUE
    plain = replace(loop, marks=tuple(mark for mark in loop.marks if not isinstance(mark, EveryLength)))

    def only(sizes: Formula) -> tuple[Formula, tuple[Part, ...]]:
        return sizes, map_units([plain], lambda unit, _: replace(unit, domain=(unit.domain & sizes).simplified()))

    for unit, path in [(unit, path) for unit, path in units([loop]) if path[-1] in short][:1]:
        runs = unit.domain.exists(path)
        for last in reversed(short[path[-1]]):
            reaches = (unit.domain & at_least(path[-1], last)).exists(path).given(runs)
            yield only((rest & reaches).simplified())
            rest -= reaches
    yield only(rest)


def in_narrower_vectors(loop: For, lanes: int) -> Iterator[tuple[For, int]]:
    """A loop of a constant length as runs of ever narrower whole vectors, each with its lanes."""
    first, left = loop.first, trip_count(loop) or 0
    assert isinstance(first, Affine)
    while left:
        if whole := left - left % lanes:
            yield replace(loop, first=first, last=first + whole - 1), lanes
        first, left, lanes = first + whole, left - whole, lanes // 2


@dataclass(frozen=True)
class Edges:
    """`buffers` gives the cells that hold data for each packed operand. The rest of their blocks repeats it."""

    memory: Memory
    around: Path
    in_threads: bool
    buffers: Mapping[Element, Formula]

    def padded(self, loop: Repeat, short: Short) -> Part | None:
        """The block as smaller ones that are full, if it is one update of results in registers."""
        (unit, path), *others = units([loop])
        update = as_assignment(unit.body)
        if others or not update or update.target not in loop.promoted or not _is_convex(unit.domain):
            return None
        if not short.keys() <= names_in(update.target):  # Spare iterations would add to real results.
            return None
        staged = [element for element in find(update, Element) if element in self.buffers or element in loop.promoted]
        bare = relocate(unit, dict.fromkeys(staged, Element("", (), Affine())))
        assert isinstance(bare, Unit)
        in_place = names_in(bare.body) & short.keys()
        is_box = _is_box(unit.domain, path, short)
        if is_box and not in_place and self._is_padded(unit, path, short):
            return self._by_vectors(loop, short)
        match [(inner.name, m.lanes) for inner in repeats([loop]) for m in inner.marks if isinstance(m, Vectorize)]:
            case [(column, lanes)] if column == path[-1] and column in short and len(loop.promoted) == 1:
                pass
            case _:
                return None
        if set(path[-len(short) :]) != short.keys() or loop.name in short:
            return None
        if is_box and in_place:
            return overlapping(loop, short, lanes, self.memory.names)
        is_whole_sum = (unit.domain.exists([column]) & unit.domain.exists(path[:-2])).implies(unit.domain)
        suits_rows = len(short) == 2 and column not in in_place and is_whole_sum
        return self._by_rows(loop, path[-2], column, lanes, short) if suits_rows else None

    def _is_padded(self, unit: Unit, path: Path, short: Short) -> bool:
        """The buffers hold no real data beyond the block's own rows and columns."""
        sides = {name: unit.domain.exists(set(path) - {name}) for name in short}
        blocks = unit.domain.exists(short)
        return all(
            (self.buffers[element] & blocks).implies(every(sides[n] for n in short if n in names_in(element)))
            for element in self.buffers.keys() & find(unit.body, Element)
        )

    def _by_vectors(self, loop: Repeat, short: Short) -> Part:
        """A box goes one vector of columns at a time, so that a narrow one costs little."""
        widths = ((r.name, m.lanes) for r in repeats([loop]) for m in r.marks if isinstance(m, Vectorize))
        column, lanes = next(widths, ("", 0))
        if column not in short or len(short[column]) % lanes or len(short[column]) == lanes:
            return self._through_local(loop, short, ())
        strip, narrow = self.memory.names.new(f"{column}_vector"), short[column][:lanes]
        values = {column: Affine.of(strip) * lanes + column}

        def in_strip(unit: Unit, _: Path) -> Unit:
            return Unit(unit.domain.substitute(values) & within(column, narrow), substitute(unit.body, values))

        [inner] = map_units([replace(loop, promoted=tuple(substitute(e, values) for e in loop.promoted))], in_strip)
        assert isinstance(inner, Repeat)
        if short_loops([inner]) != {**short, column: narrow}:
            return self._through_local(loop, short, ())
        return Repeat(strip, (self._through_local(inner, short_loops([inner]), (strip,)),))

    def _through_local(self, loop: Repeat, short: Short, inside: Path, done: int = 0) -> Part:
        if done == len(loop.promoted):
            return map_units([loop], lambda unit, path: filled_out(unit, path, short))[0]
        around = (*self.around, *inside)
        staged = stage(loop, loop.promoted[done], "edge", self.memory, around, self.in_threads, pad=True)
        return staged.around(self._through_local(staged.loop, short, inside, done + 1))

    def _by_rows(self, loop: Repeat, row: str, column: str, width: int, short: Short) -> Part:
        """Any other shape goes one row at a time, and its spare lanes take the operands of the row's first real one."""
        staged = stage(loop, loop.promoted[0], "edge", self.memory, self.around, self.in_threads, pad=False)
        [(unit, _)] = units([staged.loop])
        real, columns, names = staged.filled, short[column], self.memory.names
        first = Var(names.new(f"{column}_first"), INDEX)
        # What is looked up through an operand follows it, and is loaded only where the statement says so.
        operands = [e for e in dict.fromkeys(find(unit.body, Element)) if e in self.buffers and column in names_in(e)]
        masks = {
            of: Index(Var(names.new("is_real"), Array(of, Affine.of(len(columns)))), Affine.of(column) - columns.start)
            for of in dict.fromkeys(operand.type for operand in operands)
            if isinstance(of, Scalar)
        }

        def of_first(element: Element) -> Element:
            return substitute(element, {column: Affine.of(first.name)})

        def lanes(domain: Formula, is_real: int) -> Repeat:
            flags = tuple(Assign(mask, Const(is_real, of)) for of, mask in masks.items())
            spare = () if is_real else (Assign(staged.cell, of_first(staged.cell)),)
            return Repeat(column, (Unit(domain, (*flags, *spare)),))

        body = unit.body
        for operand in operands:
            assert isinstance(operand.type, Scalar)
            is_real = compare(masks[operand.type], "!=", Const(0, operand.type))
            body = _blended(body, is_real, operand, of_first(operand), names)
        whole = Unit(unit.domain.exists([column]) & within(column, columns), (Block(body),))
        [sums] = replacing([staged.loop], row, [Repeat(column, (whole,), (Vectorize(width),))])
        flagged = (lanes((real.exists([column]) & within(column, columns)) - real, 0), lanes(real, 1))
        arrays = (Declare(mask.base) for mask in masks.values() if isinstance(mask.base, Var))
        declarations = (Declare(first, scan(real, column)[0].first), *arrays)
        return staged.around(Repeat(row, (Scope(declarations, (*flagged, sums)),)))


def _blended(body: Body, test: Expr, operand: Element, stand_in: Element, names: Names) -> Body:
    """Both are loaded first, or Fortran would need a branch."""
    own, other = (Var(names.new(label), operand.type) for label in ("operand", "stand_in"))
    choice = Assign(own, operand), Assign(other, stand_in), Assign(own, Select(test, own, other))
    return Declare(own), Declare(other), *choice, *rewrite(body, lambda node: own if node == operand else None)


def _is_box(domain: Formula, path: Path, short: Short) -> bool:
    """Each short loop runs from its start, and as far whatever the others and the sums do."""
    blocks = domain.exists(short)
    sides = every(domain.exists(set(path) - {name}) for name in short)
    starts = domain.substitute({name: Affine.of(values.start) for name, values in short.items()})
    return (blocks & sides).implies(domain) and blocks.implies(starts)


def _is_convex(domain: Formula) -> bool:
    return len(domain.pieces) == 1 and not domain.has_quotients

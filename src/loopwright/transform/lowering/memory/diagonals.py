"""Moving what a tile of a wavefront uses to buffers in which each wave is a row, and its results back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loopwright.analysis.bounds import Range, as_test, for_each
from loopwright.analysis.formula import FALSE, Formula, between, every, some
from loopwright.analysis.model import written_arrays
from loopwright.analysis.strides import address_step
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE
from loopwright.ir.expr import Element, Index
from loopwright.ir.stmt import Assign, Body, If
from loopwright.ir.types import Scalar
from loopwright.ir.walk import names_in, substitute
from loopwright.transform.diagonals import LANE, WAVE, Plane, planes
from loopwright.transform.lowering.memory.buffers import LINE_BYTES, Memory
from loopwright.transform.lowering.tree import Part, Repeat, Scope, Unit, constant_range, reach, relocate, within
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.lowering.vectors.transposes import transposed
from loopwright.transform.marks import Diagonals, Parallel
from loopwright.transform.nest import Nest

MAX_SIDE = 8


def with_diagonals(nest: Nest, parts: Sequence[Part], memory: Memory, in_threads: bool = False) -> tuple[Part, ...]:
    def visit(part: Part) -> Part:
        if isinstance(part, Unit):
            return part
        is_shared = isinstance(part, Repeat) and part.has(Parallel)
        part = replace(part, body=with_diagonals(nest, part.body, memory, in_threads or is_shared))
        if isinstance(part, Repeat) and (mark := part.mark(Diagonals)):
            return _staged(nest, part, mark, memory, in_threads)
        return part

    return tuple(map(visit, parts))


def _staged(nest: Nest, loop: Repeat, mark: Diagonals, memory: Memory, in_threads: bool) -> Part:
    declarations: Body = ()
    before, after, places = list[Part](), list[Part](), dict[Element, Element]()
    runs = reach([loop]).hull()
    changing = written_arrays(nest.model.statements)
    for plane in planes(nest, loop.name, mark):
        waves, lanes = (_span(plane, d) for d in (0, 1))
        if not waves or not lanes:
            continue
        of = plane.home.type
        assert isinstance(of, Scalar)
        sides = [Range(Affine.of(waves.start), Affine.of(waves[-1])), _padded(lanes, of)]
        buffer = memory.buffer(f"{plane.home.array}_waves", of, sides, in_threads)
        declarations += buffer.declarations
        places |= {use.element: buffer.at(use.cell) for use in plane.uses}
        copier = _Copier(nest, plane.home, buffer.at([Affine.of(WAVE), Affine.of(LANE)]), runs, memory)
        written = some(use.cells for use in plane.uses if use.access.written).simplified()
        wanted = plane.touched & within(WAVE, waves) & within(LANE, lanes)
        if in_threads and plane.home.array in changing:
            # The whole box copies faster, but another thread may be writing the cells that this tile does not use.
            wanted &= some(use.cells for use in plane.uses if not use.access.written).simplified()
        before += copier.parts(wanted - (written if _reads_only_the_past(plane, mark) else FALSE), back=False)
        after += copier.parts(written, back=True)
    return Scope(declarations, (*before, relocate(loop, places), *after))


def _span(plane: Plane, d: int) -> range | None:
    ranges = [constant_range(use.cell[d], use.leaf.domain) for use in plane.uses]
    known = [values for values in ranges if values]
    return range(min(v.start for v in known), max(v.stop for v in known)) if all(ranges) else None


def _padded(lanes: range, of: Scalar) -> Range:
    """Lane 0 starts a cache line, and a row is an odd number of lines, so that the rows fall into different sets."""
    line = max(1, LINE_BYTES // of.size)
    first = lanes.start // line * line
    return Range(Affine.of(first), Affine.of(first + (-((first - lanes.stop) // line) | 1) * line - 1))


def _reads_only_the_past(plane: Plane, mark: Diagonals) -> bool:
    """Each cell is written in its own wave, and read in later ones."""
    gaps = [(use.cell[0] - mark.waves, use.access.written) for use in plane.uses]
    writes = [gap.constant for gap, written in gaps if written]
    return (
        all(set(use.path) == {mark.waves, mark.lanes} for use in plane.uses)
        and not any(gap.terms for gap, _ in gaps)
        and all(gap.constant < min(writes, default=0) for gap, written in gaps if not written)
    )


@dataclass(frozen=True, slots=True)
class _Copier:
    """`runs` holds wherever the tile has work."""

    nest: Nest
    home: Element
    cell: Element
    runs: Formula
    memory: Memory

    def parts(self, cells: Formula, back: bool) -> Iterator[Part]:
        known = self.runs & self.nest.known.hull()
        for piece in (cells & known).simplified().pieces:
            region = every(constraint.formula for constraint in piece)
            yield Unit(self.runs, self._code(region, known, back))

    def _code(self, region: Formula, known: Formula, back: bool) -> Body:
        """It walks along the array's rows, in square blocks that are turned in registers where they are whole."""
        lane, wave = (self.memory.names.new(label) for label in ("lane", "wave"))
        named = {LANE: Affine.of(lane), WAVE: Affine.of(wave)}
        region, home, cell = region.substitute(named), substitute(self.home, named), substitute(self.cell, named)
        move = (Assign(home, cell) if back else Assign(cell, home),)
        side = self._side(home, wave)
        corner = every(region.substitute(_moved(lane, a, wave, b)) for a in (0, side - 1) for b in (0, side - 1))
        is_convex = all(c.value.slope(n) is not None for piece in region.pieces for c in piece for n in (lane, wave))
        if side < 2 or not is_convex or not corner.possible:
            return for_each(region, [lane, wave], move, known)
        blocks = [self.memory.names.new(f"{name}_block") for name in (lane, wave)]
        start = {name: Affine.of(block) * side for name, block in zip((lane, wave), blocks, strict=True)}
        own = region & every(between(first, name, first + (side - 1)) for name, first in start.items())
        rows = [substitute(home, start | {lane: start[lane] + k}) for k in range(side)]
        waves = [substitute(cell, start | {wave: start[wave] + k}) for k in range(side)]
        sources, targets = ([each.place for each in ends] for ends in ((waves, rows) if back else (rows, waves)))
        some_blocks = own.exists([lane, wave]).hull()
        inside = known & some_blocks
        whole = as_test(corner.substitute(start).given(inside))
        block = If(whole, (transposed(sources, targets, self.memory.names),), for_each(own, [lane, wave], move, inside))
        return for_each(some_blocks, blocks, (block,), known)

    def _side(self, home: Element, wave: str) -> int:
        of, context = home.type, self.nest.context
        is_dense = wave in names_in(home) and isinstance(home.place, Index) and address_step(home, wave) == ONE
        if context.portable or not is_dense or not isinstance(of, Scalar) or not has_vector_form(of):
            return 1
        return min(MAX_SIDE, context.target.vector_bytes // of.size)


def _moved(lane: str, down: int, wave: str, along: int) -> dict[str, Affine]:
    return {lane: Affine.of(lane) + down, wave: Affine.of(wave) + along}

"""The code of one kernel. Each thread runs it in order, and all threads of a block reach each barrier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod

from loopwright.analysis.bounds import as_test, only_if, scan
from loopwright.analysis.formula import Formula, some
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, YES
from loopwright.ir.device import MARK
from loopwright.ir.expr import Call, Const, Element, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Evaluate, For, If
from loopwright.ir.types import VOID
from loopwright.ir.walk import Node, find, names_in, rewrite
from loopwright.transform.lowering.device.arrays import Mirror
from loopwright.transform.lowering.device.tiles import filling, tiles_for
from loopwright.transform.lowering.tree import (
    Part,
    Repeat,
    Scope,
    Unit,
    filled_out,
    map_units,
    partial_blocks,
    reach,
    reaches,
    relocate,
    repeats,
    short_loops,
    units,
    within,
)
from loopwright.transform.marks import InShared, Unroll, UnrollHint

_BARRIER = Evaluate(Call("__syncthreads", (), VOID))


@dataclass(frozen=True)
class _Position:
    """Within a block of unrolled loops, `short` has their ranges, and `is_full` says that all iterations run."""

    known: Formula
    short: Mapping[str, range] | None = None
    is_full: bool = False

    def knowing(self, more: Formula) -> _Position:
        return replace(self, known=self.known & more)


@dataclass
class ThreadCode:
    """`threads` has the range of each counter that a thread has one value of. It notes the `tiles` that it uses."""

    mirrors: Mapping[str, Mirror]
    threads: Mapping[str, range]
    names: Names
    tiles: list[Var] = field(default_factory=list)

    def of(self, parts: Sequence[Part], shared: Sequence[InShared], known: Formula) -> Body:
        return self._with_tiles(parts, shared, _Position(known))

    def _parts(self, parts: Sequence[Part], at: _Position) -> Body:
        return tuple(statement for part in parts for statement in self._part(part, at))

    def _part(self, part: Part, at: _Position) -> Body:
        if not (reach([part]) & at.known).possible:
            return ()
        if isinstance(part, Unit):
            return only_if(as_test(part.domain.given(at.known)), rewrite(part.body, self._on_device))
        if isinstance(part, Scope):
            return (Block((*part.declarations, *self._parts(part.body, at))),)
        if shared := [mark for mark in part.marks if isinstance(mark, InShared)]:
            plain = replace(part, marks=tuple(mark for mark in part.marks if mark not in shared))
            return self._with_tiles([plain], shared, at)
        has_barrier = any(loop.has(InShared) for loop in repeats(part.body))
        if at.short is None and not has_barrier and part.name in (short := short_loops([part])):
            return self._block(part, short, at)
        return self._loop(part, at, has_barrier)

    def _with_tiles(self, parts: Sequence[Part], marks: Sequence[InShared], at: _Position) -> Body:
        loads: Body = ()
        for mark in marks:
            mirror = self.mirrors[mark.array]
            for tile in list(tiles_for(mirror, mark.array, parts, self.threads, self.names)):
                loads += filling(tile, mirror, prod(map(len, self.threads.values())), mark.in_vectors, self.names)
                parts = [relocate(each, tile.places) for each in parts]
                self.tiles.append(tile.variable)
        return (*loads, _BARRIER, *self._parts(parts, at), _BARRIER) if loads else self._parts(parts, at)

    def _block(self, loop: Repeat, short: Mapping[str, range], at: _Position) -> Body:
        """A full block tests nothing inside."""
        partial = partial_blocks(loop, short)
        full = (~partial).given(at.known & reach([loop]))
        test = as_test(full) if ((reach([loop]) & at.known) - partial).possible else NO
        filled = map_units([loop], lambda unit, path: filled_out(unit, path, short))
        fast = self._parts(filled, _Position(at.known & full.hull(), short, is_full=True)) if test != NO else ()
        slow = self._part(loop, _Position(at.known, short)) if test != YES else ()
        return fast if test == YES else slow if test == NO else (If(test, fast, slow),)

    def _loop(self, loop: Repeat, at: _Position, has_barrier: bool) -> Body:
        domain = some(each for each in reaches(loop.body) if (each & at.known).possible)
        known = at.known
        if has_barrier:
            domain, known = (domain & known).exists(self.threads), known.exists(self.threads)
        short = (at.short or short_loops([loop])).get(loop.name)
        if short and (at.is_full or has_barrier or self._selects_registers(loop)):
            body = self._parts(loop.body, at.knowing(within(loop.name, short)))
            return (For(loop.name, Affine.of(short.start), Affine.of(short.stop - 1), body, pragmas=("unroll",)),)
        values, holds = scan(domain, loop.name, known)
        needed = domain.exists([loop.name]).hull().given(known & holds.exists([loop.name]).hull())
        pragmas: tuple[str, ...] = ("unroll 1",) if loop.has(Unroll) else ()
        if hint := loop.mark(UnrollHint):
            pragmas = (f"unroll {hint.factor}",)
        body = self._parts(loop.body, at.knowing(holds & needed))
        plain = For(loop.name, values.first, values.last, body, pragmas=pragmas)
        return only_if(as_test(needed), (plain,))

    def _selects_registers(self, loop: Repeat) -> bool:
        """Only a constant can select a register."""
        elsewhere = {*self.mirrors, *(each.name for each in self.tiles)}
        elements = (each for unit, _ in units([loop]) for each in find(unit.body, Element))
        return any(each.array not in elsewhere and loop.name in names_in(each) for each in elements)

    def _on_device(self, node: Node) -> Node | Body | None:
        match node:
            case Assign(target=Element() as target) if target.array in self.mirrors:
                mirror = self.mirrors[target.array]
                mark = Assign(mirror.cell(target, "marks"), Const(1, MARK))
                store = Assign(mirror.cell(target), rewrite(node.value, self._on_device))
                return (store, mark) if mirror.device.has_marks else store
            case Element() if node.array in self.mirrors:
                return self.mirrors[node.array].cell(node)
        return None

"""Splitting a nest into parts, and handing each to the rule that fits it."""

from collections.abc import Iterator
from contextlib import suppress

from loopwright.ir.errors import Refusal
from loopwright.recipes.automatic import gpu
from loopwright.recipes.automatic.contractions.rule import BLOCKS
from loopwright.recipes.automatic.elements import ELEMENTS
from loopwright.recipes.automatic.indirect.rule import INDIRECT
from loopwright.recipes.automatic.lanes.rule import LANES
from loopwright.recipes.automatic.parts import DISTRIBUTE, SINK
from loopwright.recipes.automatic.passes.fusion import with_fused_passes
from loopwright.recipes.automatic.passes.rule import PASSES
from loopwright.recipes.automatic.pieces.rule import PIECES
from loopwright.recipes.automatic.rows.rule import in_rows
from loopwright.recipes.automatic.shapes import is_perfect, is_rearranged, loop_names
from loopwright.recipes.automatic.storage import is_as_written, with_free_storage
from loopwright.recipes.automatic.sweeps.stencils import TIME_TILES
from loopwright.recipes.automatic.sweeps.waves import WAVES
from loopwright.recipes.automatic.threads.rule import on_threads
from loopwright.recipes.automatic.versions.rule import has_versions, in_versions
from loopwright.recipes.automatic.way import Opening, Way, for_work_from
from loopwright.search import Chooser
from loopwright.transform.lowering.teams import INSTANCES_IN_ROW
from loopwright.transform.marks import Copy, Parallel, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Loop, loops

# Instances below which buffers and threads cost more than they gain.
WORK_FOR_BUFFERS = 2_000
WORK_FOR_THREADS = 50_000

# The first that is chosen and not refused takes the loop, so the particular come before the general.
WAYS = (WAVES, TIME_TILES, PIECES, BLOCKS, INDIRECT, LANES, ELEMENTS, PASSES, DISTRIBUTE, SINK)


def whole(nest: Nest, choose: Chooser) -> Nest:
    if not is_as_written(nest):
        return _shaped(nest, choose)
    may_leave = nest.context.target.gpu and not gpu.obstacle(nest)
    nest = with_free_storage(nest, choose)
    if may_leave and choose.flag("gpu", True, "the target is a GPU"):
        return gpu.on_gpu(nest, choose.within("gpu"))
    return in_versions(nest, choose, _shaped) if has_versions(nest) else _shaped(nest, choose)


def _shaped(nest: Nest, choose: Chooser) -> Nest:
    nest = with_fused_passes(nest, choose)
    for name in loop_names(nest.tree):
        nest = improve(nest, name, choose)
    return with_threshold(on_threads(nest, choose) if nest.context.target.threads > 1 else nest)


def with_threshold(nest: Nest) -> Nest:
    """The original runs where there is too little work to repay the set-up."""
    marks = [mark for loop, _ in loops(nest.tree) for mark in loop.marks]
    if any(isinstance(mark, Parallel) for mark in marks):
        each = INSTANCES_IN_ROW if any(statement.has_loop for statement in nest.model.statements) else 1
        return for_work_from(nest, WORK_FOR_THREADS // each)
    if nest.model.inspects or any(isinstance(mark, Copy) and not mark.registers for mark in marks):
        return for_work_from(nest, WORK_FOR_BUFFERS)
    return nest


def improve(nest: Nest, name: str, choose: Chooser) -> Nest:
    """Loops that an earlier step has marked stay as they are, and so do those around them."""
    if not marked_loop(nest, name):
        for way, opening in openings(nest, name):
            if choose.flag(f"{name}.{way.name}", opening.first, opening.why):
                with suppress(Refusal):
                    return way.take(nest, name, choose.within("part" if way is DISTRIBUTE else name), improve)
        if is_perfect(nest.loop(name)):
            return in_rows(nest, name, choose.within(name))
    for inner in loop_names(nest.loop(name).body):
        nest = improve(nest, inner, choose)
    return nest


def openings(nest: Nest, name: str) -> Iterator[tuple[Way, Opening]]:
    """The ways that are open. The first guess keeps an order that earlier steps made."""
    is_settled = is_rearranged(nest, name)
    for way in WAYS:
        if opening := way.opening(nest, name):
            yield way, Opening(False, "earlier steps have arranged these loops") if is_settled else opening


def marked_loop(nest: Nest, name: str) -> str | None:
    """A loop whose marks the rules could undo: one inside, or one around that is written out."""
    inside = (loop.name for loop, _ in loops([nest.loop(name)]) if loop.marks)
    around = (outer for outer in nest.around(name) if _is_written_out(nest.loop(outer)))
    return next(inside, None) or next(around, None)


def _is_written_out(loop: Loop) -> bool:
    return loop.has(Unroll, Vectorize) or any(isinstance(mark, Copy) and mark.registers for mark in loop.marks)

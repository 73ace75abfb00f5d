"""Splitting a nest into parts, and handing each to the rule that fits it."""

from contextlib import suppress
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.target import Target
from loopwright.recipes.automatic.blocks import is_contraction, register_blocks
from loopwright.recipes.automatic.reuse import best_innermost
from loopwright.recipes.automatic.rows import along_rows
from loopwright.recipes.automatic.storage import free_storage
from loopwright.recipes.automatic.threads import share_out
from loopwright.search import Chooser
from loopwright.transform.nest import Copy, Loop, Nest, Parallel, band, leaves, loops
from loopwright.transform.reorder import cuts, distribute, sink

# Instances below which buffers and threads cost more than they gain.
WORK_FOR_BUFFERS = 2_000
WORK_FOR_THREADS = 50_000


def automatic(nest: Nest, choose: Chooser) -> Nest:
    model, target = nest.model, nest.context.target
    freed = free_storage(model, target, choose, nest.context.reassociate)
    nest = replace(nest.restarted(freed.model), steps=(*nest.steps, *freed.steps))
    for node in nest.tree:
        if isinstance(node, Loop):
            nest = _improve(nest, node.name, target, choose)
    if target.threads > 1:
        nest = share_out(nest, choose)
    marks = [mark for loop, _ in loops(nest.tree) for mark in loop.marks]
    if any(isinstance(mark, Parallel) for mark in marks):
        return replace(nest, least_work=WORK_FOR_THREADS)
    if model.inspects or any(isinstance(mark, Copy) and not mark.registers for mark in marks):
        return replace(nest, least_work=WORK_FOR_BUFFERS)
    return nest


def _improve(nest: Nest, name: str, target: Target, choose: Chooser) -> Nest:
    inside = nest.leaves_in(name)
    deepest = max(len(path) for _, path in inside)
    main = [(leaf, path) for leaf, path in inside if len(path) == deepest]
    is_blockable = len(main) == 1 and is_contraction(name, main[0]) and _is_chain(nest.loop(name))
    if is_blockable and choose.flag(f"{name}.register_blocks"):
        with suppress(Refusal):
            return register_blocks(nest, name, main[0][0].statement, target, choose.within(name))
    wanted = any(is_contraction(name, p) or best_innermost(nest, name, [p]) != p[1][-1] for p in inside)
    if (at := _useful_cuts(nest, name)) and choose.flag(f"{name}.distribute", first=wanted):
        before = nest.names - {name}
        split = distribute(nest, name, at)
        parts = [
            loop.name for loop, around in loops(split.tree) if around == nest.around(name) and loop.name not in before
        ]
        for part in parts:
            split = _improve(split, part, target, choose.within("part"))
        return split
    if wanted and not _is_perfect(nest.loop(name)) and _is_chain(nest.loop(name)) and choose.flag(f"{name}.sink"):
        with suppress(Refusal):
            sunk = along_rows(sink(nest, name), name, target, choose.within(name))
            if sunk.path_of(main[0][0].statement)[-1] != main[0][1][-1]:
                return sunk
    if _is_perfect(nest.loop(name)):
        return along_rows(nest, name, target, choose.within(name))
    for inner in nest.loop(name).body:
        if isinstance(inner, Loop):
            nest = _improve(nest, inner.name, target, choose)
    return nest


def _is_perfect(loop: Loop) -> bool:
    return not any(isinstance(node, Loop) for node in band(loop)[-1].body)


def _is_chain(loop: Loop) -> bool:
    """No loop in it holds two loops."""
    return all(sum(isinstance(node, Loop) for node in inner.body) <= 1 for inner, _ in loops([loop]))


def _useful_cuts(nest: Nest, name: str) -> list[int]:
    """Cuts between statements in different loops that need no temporary to grow."""
    inside = list(leaves([nest.loop(name)]))
    temporaries = [{a for a in leaf.statement.arrays if nest.model.arrays[a].temporary} for leaf, _ in inside]

    def is_free(position: int) -> bool:
        passed_on = set().union(*temporaries[:position]) & set().union(*temporaries[position:])
        return inside[position - 1][1] != inside[position][1] and not passed_on

    free = [position for position in range(1, len(inside)) if is_free(position)]
    return [position for position in cuts(nest, name) if position in free] if free else []

"""Steps that run loops on a GPU. Those around a kernel stay on the host, and the data stays on the device."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.walk import names_in
from loopwright.steps.attempts import proved, span_of, when_perfect
from loopwright.steps.concurrency import unordered
from loopwright.steps.naming import LoopRef, chain_of, in_range, name_of, one_of
from loopwright.steps.unrolling import unroll_fully
from loopwright.transform import marking, reorder
from loopwright.transform.grid import kernel_around
from loopwright.transform.marks import InShared, OnGrid, Unroll
from loopwright.transform.nest import Nest
from loopwright.transform.tree import loops

_AXES = 3


def to_gpu(
    nest: Nest,
    blocks: Sequence[LoopRef],
    threads: Sequence[LoopRef] = (),
    most_blocks: int | None = None,
    resident: int = 1,
) -> Nest:
    """Make a kernel: map loops to the x, y and z of its blocks, and short ones to those of each block's threads.

    They move outwards past the loops between them, which each thread then runs. A sum across them is regrouped if it
    is of integers, or under `--reassociate`.
    Registers are rationed so that `resident` blocks fit on one multiprocessor.

    for i_tile: for k: for i: S   ->   blocks i_tile: threads i: for k: S
    """
    if nest.context.target.gpu is None:
        raise Refusal("this step is for a GPU", nest.model.span, "pass --target cuda")
    outer, inner = ([name_of(nest, each) for each in own] for own in (blocks, threads))
    names = [*outer, *inner]
    if not names or max(len(outer), len(inner)) > _AXES or len({*names}) < len(names):
        raise nest.refusal("a kernel takes up to three loops for its blocks and three others for its threads")
    chain = span_of(nest, chain_of(nest, sorted(names, key=lambda name: len(nest.around(name)))))
    if kernel_around(nest, chain[-1]) or any(loop.has(OnGrid) for loop, _ in loops([nest.loop(chain[0])])):
        raise nest.refusal(f"the loop {chain[0]} lies in or around a kernel already")
    most = None if most_blocks is None else in_range(nest, "the number of blocks", most_blocks)
    in_range(nest, "the number of resident blocks", resident, 1, 8)
    order = [*reversed(outer), *reversed(inner), *(name for name in chain if name not in names)]
    step = f"to_gpu({', '.join(outer)}; {', '.join(inner)})"

    def mapped(perfect: Nest) -> Nest:
        moved = proved(reorder.permuted(perfect, order), step)
        moved = replace(moved, steps=moved.steps[:-1])
        for name in order[: len(names)]:
            mark = OnGrid(name in inner, (inner if name in inner else outer).index(name), most, resident)
            moved = unordered(moved, name, mark, step)
            moved = replace(moved, steps=moved.steps[:-1])
        return moved.noting(step)

    return when_perfect(nest, chain, mapped)


def map_to_gpu(nest: Nest, loops: Sequence[LoopRef], sizes: Sequence[int]) -> Nest:
    """Make a kernel with one thread for each iteration of these loops, in blocks of these sizes.

    Name first the loop that walks along rows, so that neighbouring threads use neighbouring elements.

    for i: for j: S   ->   blocks i_tile, j_tile: threads i, j: S
    """
    names, tiles, story = [name_of(nest, each) for each in loops], list[str](), nest.steps
    if len(names) != len(sizes):
        raise nest.refusal(f"{len(names)} loops need as many sizes, not {len(sizes)}")
    for name, size in zip(names, sizes, strict=True):
        nest, tile = reorder.strip_mined(nest, name, in_range(nest, "a block's size", size), "block")
        tiles.append(tile)
    nest = to_gpu(nest, tiles, names)
    told = ", ".join(f"{name}={size}" for name, size in zip(names, sizes, strict=True))
    return replace(nest, steps=(*story, *nest.steps[len(story) : -1], f"map_to_gpu({told})"))


def to_shared(nest: Nest, array: str, loop: LoopRef, vectors: bool = True) -> Nest:
    """Before a loop in a kernel, let a block's threads copy what they will all read of an array to shared memory.

    With a mapped loop, that is done at the kernel's start. With `vectors`, a thread loads 16 bytes at a time.

    threads i: for k: ... b[k]   ->   threads i: {tile = b[...]; barrier; for k: ... tile[k]; barrier}
    """
    name = _in_kernel(nest, loop)
    uses = [(each, element) for each in nest.statements_in(name) for element in each.elements]
    one_of(nest, f"array in the loop {name} called", array, {element.array for _, element in uses})
    if nest.model.arrays[array].temporary or not all(each.is_exact(e) for each, e in uses if e.array == array):
        raise nest.refusal(
            f"cannot share {array}: it is a scratch buffer, or its subscripts do not follow the counters"
        )
    return proved(marking.marked(nest, name, InShared(array, bool(vectors))), f"to_shared({array})")


def to_registers(nest: Nest, array: str, loop: LoopRef) -> Nest:
    """While a loop in a kernel runs, keep what one thread uses of an array in registers.

    The short loops in it that move those elements are written out.

    for k: for i in 0..3: c[i] += ...   ->   t0..t3 = c; for k: {t0 += ...; ...; t3 += ...}; c = t0..t3
    """
    name = _in_kernel(nest, loop)
    uses = {leaf.here(e): (leaf.statement, e) for leaf, _ in nest.leaves_in(name) for e in leaf.statement.elements}
    one_of(nest, f"array in the loop {name} called", array, {each.array for each in uses})
    own, story = {placed: use for placed, use in uses.items() if placed.array == array}, nest.steps
    for inner, _ in loops([nest.loop(name)]):
        if not inner.has(Unroll) and any(inner.name in names_in(each) for each in own):
            nest = unroll_fully(nest, inner.name)
    for statement, element in own.values():
        nest = marking.promote(nest, name, statement, element)
    return replace(nest, steps=(*story, f"to_registers({array})"))


def _in_kernel(nest: Nest, loop: LoopRef) -> str:
    if not kernel_around(nest, name := name_of(nest, loop)):
        raise Refusal(f"the loop {name} is in no kernel", nest.model.span, "use to_gpu or map_to_gpu first")
    return name

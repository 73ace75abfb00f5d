"""Steps that write iterations out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from loopwright.analysis.bounds import scan
from loopwright.analysis.formula import some
from loopwright.ir.affine import Affine
from loopwright.ir.names import Names
from loopwright.steps.attempts import proved
from loopwright.steps.naming import LoopRef, in_range, item_at, name_of
from loopwright.steps.pragmas import pragma
from loopwright.steps.versions import pinned
from loopwright.transform import reorder
from loopwright.transform.lowering.tree import MAX_SHORT, constant_range
from loopwright.transform.marking import MAX_UNROLL, marked
from loopwright.transform.marks import Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Loop, Node


def unroll(nest: Nest, loop: LoopRef, factor: int) -> Nest:
    """Write `factor` iterations out in each pass of a loop, whose counter then counts the passes.

    for i: S(i)   ->   for i: {S(2*i); S(2*i + 1)}
    """
    if isinstance(item_at(nest, loop), Leaf):
        return pragma(nest, loop, f"GCC unroll {in_range(nest, 'the factor', factor, 1, MAX_UNROLL)}")
    name = name_of(nest, loop)
    return nest if factor == 1 else proved(_unrolled(nest, name, factor), f"unroll({name}={factor})")


def unroll_and_jam(nest: Nest, loop: LoopRef, factor: int) -> Nest:
    """Unroll an outer loop, and merge the copies of the loops inside it.

    for i: {S(i); for j: T(i, j)}   ->   for i: {S(2*i); S(2*i + 1); for j: {T(2*i, j); T(2*i + 1, j)}}
    """
    name = name_of(nest, loop)
    if factor == 1:
        return nest
    unrolled = _unrolled(nest, name, factor)
    [copies] = unrolled.loop(name).body
    assert isinstance(copies, Loop)
    jammed = tuple(_jammed(copies, copies.body, Names(unrolled.names - {copies.name})))
    return proved(unrolled.replacing(copies.name, *jammed), f"jam({name}={factor})")


def _unrolled(nest: Nest, name: str, factor: int) -> Nest:
    if nest.loop(name).has(Unroll):
        raise nest.refusal(f"the loop {name} is written out already")
    vectors = [mark for mark in nest.loop(name).marks if isinstance(mark, Vectorize)]
    lanes = vectors[0].lanes if vectors else 1
    size = lanes * in_range(nest, "the factor", factor, 1, min(MAX_UNROLL, MAX_SHORT // lanes))
    return reorder.in_passes(nest, name, size, (Unroll(), *vectors))[0]


def _jammed(copies: Loop, nodes: Sequence[Node], names: Names) -> Iterator[Node]:
    for is_loop, run in groupby(nodes, key=lambda node: isinstance(node, Loop)):
        if is_loop:
            yield from (replace(n, body=tuple(_jammed(copies, n.body, names))) for n in run if isinstance(n, Loop))
        else:
            yield reorder.renamed(replace(copies, body=tuple(run)), {copies.name: names.new(copies.name)})


def unroll_fully(nest: Nest, loop: LoopRef) -> Nest:
    """Write out all iterations of a short loop. A macro in its bounds is tested to have today's value.

    for k in 0..2: S(k)   ->   S(0); S(1); S(2)
    """
    name = name_of(nest, loop)
    runs = nest.iterations_of(name)
    bounding = {n for piece in runs.pieces for c in piece if name in c.value.names for n in c.value.names}
    fixed = pinned(nest, bounding)
    first = scan(runs, name)[0].first
    from_zero = [reorder.recounted(n, name, first + name) for n in (nest, fixed) if isinstance(first, Affine)]
    for short in (nest, *from_zero[:1], fixed, *from_zero[1:]):
        values = constant_range(Affine.of(name), some(leaf.domain for leaf, _ in short.leaves_in(name)))
        if values and values.stop - values.start <= MAX_SHORT:
            return proved(marked(short, name, Unroll()), f"unroll({name})")
    refusal = nest.refusal(f"the loop {name} is not known to have at most {MAX_SHORT} iterations")
    refusal.way_out = "specialize its bound, or strip-mine it, first"
    raise refusal

"""Steps that change the order of loops, or the way that one counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loopwright.analysis.formula import equal
from loopwright.ir.affine import Affine
from loopwright.steps.attempts import proved, span_of, when_perfect
from loopwright.steps.naming import MAX_NUMBER, LoopRef, chain_of, in_range, name_of
from loopwright.steps.pieces import statements_of
from loopwright.transform import reorder
from loopwright.transform.nest import Nest
from loopwright.transform.tree import map_leaves

MAX_FACTOR = 1 << 10


def permute(nest: Nest, order: Sequence[LoopRef]) -> Nest:
    """Put nested loops into `order`, outermost first. Loops between them stay where they are.

    for i: for j: for k: S   ->   for k: for i: for j: S
    """
    names = chain_of(nest, order)
    chain, wanted = span_of(nest, names), iter(names)
    whole = [next(wanted) if name in names else name for name in chain]
    moving = [name for name, place in zip(whole, chain, strict=True) if name != place]
    if not moving:
        return nest
    changed = [name for name in whole if name in span_of(nest, moving)]
    return when_perfect(nest, changed, lambda n: proved(reorder.permuted(n, changed), f"permute({', '.join(names)})"))


def interchange(nest: Nest, outer: LoopRef, inner: LoopRef) -> Nest:
    """Swap two loops, of which one lies inside the other.

    for i: for j: S   ->   for j: for i: S
    """
    return permute(nest, sorted(chain_of(nest, [outer, inner]), key=lambda name: -len(nest.around(name))))


def reverse(nest: Nest, loop: LoopRef) -> Nest:
    """Run a loop backwards.

    for i in 0..n: S(i)   ->   for i in -n..0: S(-i)
    """
    return reorder.reverse(nest, name_of(nest, loop))


def skew(nest: Nest, loop: LoopRef, by: LoopRef, factor: int = 1) -> Nest:
    """Add a multiple of an outer counter to a loop's own, so that the two can be swapped or tiled.

    for i: for j in 0..n: S(i, j)   ->   for i: for j in i..n + i: S(i, j - i)
    """
    name, outer = chain_of(nest, [loop, by])
    if outer not in nest.around(name):
        raise nest.refusal(f"{name} can only be skewed by a loop around it, and {outer} lies inside it")
    factor = in_range(nest, "the factor", factor, -MAX_FACTOR, MAX_FACTOR)
    return proved(skewed(nest, name, outer, factor), f"skew({name} by {Affine.of(outer) * factor})")


def skewed(nest: Nest, name: str, outer: str, factor: int) -> Nest:
    return reorder.recounted(nest, name, Affine.of(name) - Affine.of(outer) * factor)


def shift(nest: Nest, loop: LoopRef, by: int, statement: int | None = None) -> Nest:
    """Delay a loop, or only one item of its body (counted from 0), by some iterations.

    for i: {S(i); T(i)}   ->   for i: {S(i); T(i - 1)}
    """
    name = name_of(nest, loop)
    values = {name: Affine.of(name) - in_range(nest, "the distance", by, -MAX_NUMBER)}
    items = statements_of(nest.loop(name))
    if statement is not None:
        in_range(nest, f"the position of a statement in {name}", statement, 0, len(items) - 1)
    body = tuple(
        node
        for position, item in enumerate(items)
        for node in (map_leaves(item, lambda leaf: leaf.substitute(values)) if statement in (None, position) else item)
    )
    return proved(nest.replacing(name, replace(nest.loop(name), body=body)), f"shift({name} by {by})")


def scale(nest: Nest, loop: LoopRef, factor: int) -> Nest:
    """Spread a loop's iterations out, to keep pace with a longer loop that it is then fused with.

    for i in 0..n: S(i)   ->   for i in 0..2*n: if i % 2 == 0: S(i / 2)
    """
    name = name_of(nest, loop)
    old = Affine.of(name) // in_range(nest, "the factor", factor, 1, MAX_FACTOR)
    return proved(reorder.recounted(nest, name, old, equal(name, old * factor)), f"scale({name} by {factor})")

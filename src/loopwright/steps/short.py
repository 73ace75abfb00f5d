"""The step for loops that are too short to repay a compiler's peeled and remainder loops."""

from dataclasses import replace

from loopwright.analysis.bounds import scan
from loopwright.analysis.formula import between
from loopwright.ir.affine import Affine
from loopwright.ir.names import Names
from loopwright.steps.attempts import proved
from loopwright.steps.concurrency import lanes_for, vectorize
from loopwright.steps.naming import LoopRef, name_of
from loopwright.transform import reorder
from loopwright.transform.jamming import where
from loopwright.transform.marking import marked
from loopwright.transform.marks import Unroll
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Loop, Node, map_leaves


def vectorize_short(nest: Nest, loop: LoopRef, lanes: int | None = None) -> Nest:
    """Run a loop as whole vectors, and what is left as one vector of half the lanes, one of a quarter, and so on.

    for i in 0..6: S(i)   ->   S(0..3); S(4..5); S(6)

    Where the length is not a constant, each of the narrower pieces stands behind a test.
    """
    name, names = name_of(nest, loop), Names(nest.names)
    (first, length), lanes = extent_of(nest, name), lanes_for(nest, name, lanes)
    start, pieces = Affine.of(0), dict[int, Node]()
    for size in (lanes >> halvings for halvings in range(lanes.bit_length())):
        old, end = first + start + name, length // size * size
        shifted = map_leaves([nest.loop(name)], lambda leaf: leaf.substitute({name: old}))  # noqa: B023
        for piece in where(nest, shifted, between(0, name, end - start - 1)):
            pieces[size] = reorder.copied(piece, names) if pieces else piece
        start = end
    cut = nest.replacing(name, *pieces.values())
    for size, piece in pieces.items():
        assert isinstance(piece, Loop)
        cut = vectorize(cut, piece.name, size) if size > 1 else marked(cut, piece.name, Unroll())
    return proved(replace(cut, steps=nest.steps), f"vectorize_short({name})")


def extent_of(nest: Nest, name: str) -> tuple[Affine, Affine]:
    """A loop's first value and its length."""
    values = scan(nest.iterations_of(name), name)[0]
    if not (isinstance(values.first, Affine) and isinstance(values.last, Affine)):
        raise nest.refusal(f"the loop {name} has several bounds at one end")
    return values.first, values.last - values.first + 1

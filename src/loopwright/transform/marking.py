"""Steps that say how a loop is to be carried out."""

from __future__ import annotations

from dataclasses import replace

from loopwright.analysis.model import Statement
from loopwright.ir.expr import Element
from loopwright.transform.legality import checked
from loopwright.transform.marks import Copy, Mark, Parallel, Prefetch, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import permuted, strip_mined
from loopwright.transform.tree import band

MAX_UNROLL = 64


def marked(nest: Nest, name: str, mark: Mark) -> Nest:
    """The mark without the check, for steps that check once at their end."""
    loop = nest.loop(name)
    return nest.replacing(name, replace(loop, marks=(*loop.marks, mark)))


def _checked_mark(nest: Nest, name: str, mark: Mark, step: str) -> Nest:
    return checked(marked(nest, name, mark), step, nest.statements_in(name))


def unroll(nest: Nest, name: str, factor: int) -> Nest:
    """Write `factor` iterations out in each pass of a loop."""
    return _unrolled(nest, name, factor).noting(f"unroll({name}={factor})")


def _unrolled(nest: Nest, name: str, factor: int) -> Nest:
    if factor > MAX_UNROLL:
        raise nest.refusal(f"a loop is unrolled {MAX_UNROLL} times at most")
    return marked(strip_mined(nest, name, factor, "block")[0], name, Unroll())


def unroll_and_jam(nest: Nest, name: str, factor: int) -> Nest:
    """Unroll an outer loop and merge the copies of the loops inside it. Refuses if that would reverse a dependence.

    for i: for j: S(i, j)   ->   for i_block: for j: {S(2*i_block, j); S(2*i_block + 1, j)}
    """
    inner = [loop.name for loop in band(nest.loop(name))[1:]]
    return checked(
        permuted(_unrolled(nest, name, factor), [*inner, name]), f"jam({name}={factor})", nest.statements_in(name)
    )


def vectorize(nest: Nest, name: str, lanes: int) -> Nest:
    """Run `lanes` iterations at a time in vector registers. Refuses if the loop carries a dependence."""
    if lanes < 2 or lanes & (lanes - 1):
        raise nest.refusal(f"a vector cannot have {lanes} lanes")
    return _checked_mark(nest, name, Vectorize(lanes), f"vectorize({name})")


def parallelize(nest: Nest, name: str, schedule: str = "static") -> Nest:
    """Share a loop's iterations among OpenMP threads. Refuses if the loop carries a dependence."""
    return _checked_mark(nest, name, Parallel(schedule), f"parallelize({name})")


def pack(nest: Nest, name: str, statement: Statement, element: Element) -> Nest:
    """Before a loop, copy what one access will use in it to a buffer, in the order of use; copy it back if written.

    Refuses if another access in the loop conflicts with it.
    """
    return _checked_mark(nest, name, Copy(statement, element, registers=False), f"pack({element.array})")


def promote(nest: Nest, name: str, statement: Statement, element: Element) -> Nest:
    """Keep what one access uses in registers while a loop runs. It may vary only with unrolled and vector loops."""
    return _checked_mark(nest, name, Copy(statement, element, registers=True), f"promote({element.array})")


def prefetch(nest: Nest, name: str, array: str, ahead: int) -> Nest:
    """With each access to an array in a loop, or for it, ask for the memory that lies `ahead` elements further on."""
    return marked(nest, name, Prefetch(array, ahead)).noting(f"prefetch({array})")


def prefetch_along(nest: Nest, name: str, array: str, along: str, ahead: int, every: int) -> Nest:
    """With each access to an array in a loop, ask for what it will use `ahead` iterations of the loop `along` later."""
    return marked(nest, name, Prefetch(array, ahead, along, every)).noting(f"prefetch({array}: {along} + {ahead})")

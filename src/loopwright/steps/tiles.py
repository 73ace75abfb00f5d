"""Steps that group iterations into strips and tiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product
from math import lcm

from loopwright.analysis.formula import between, every
from loopwright.ir.affine import Affine
from loopwright.ir.names import Names
from loopwright.steps import order
from loopwright.steps.attempts import first_legal, proved, span_of, when_perfect
from loopwright.steps.naming import MAX_NUMBER, LoopRef, chain_of, in_range, name_of
from loopwright.transform import reorder
from loopwright.transform.legality import Violation
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Loop, Node, map_leaves

MAX_SKEW = 4
MAX_SKEWED_LOOPS = 5


def strip_mine(nest: Nest, loop: LoopRef, size: int) -> Nest:
    """Make a loop two: one over strips, and itself within a strip. The order stays.

    for i: S(i)   ->   for i_tile: for i in 0..size - 1: S(size*i_tile + i)
    """
    name = name_of(nest, loop)
    strips, _ = reorder.strip_mined(nest, name, in_range(nest, "the size", size))
    return proved(strips, f"strip_mine({name}={size})")


def tile(nest: Nest, loops: Sequence[LoopRef], sizes: Sequence[int], skewed: bool = False) -> Nest:
    """Tile nested loops; tile them again for another level. With `skewed`, first skew them as far as needed.

    for i: for j: S   ->   for i_tile: for j_tile: for i: for j: S
    """
    names = chain_of(nest, loops)
    if len(sizes) != len(names):
        raise nest.refusal(f"{len(names)} loops ({', '.join(names)}) need as many tile sizes, not {len(sizes)}")
    wanted = {name: in_range(nest, "a tile's size", size) for name, size in zip(names, sizes, strict=True)}

    def tiled(perfect: Nest) -> Nest:
        result = reorder.tile(_tileable(perfect, span_of(nest, names)) if skewed else perfect, wanted)
        return proved(replace(result, steps=result.steps[:-1]), result.steps[-1])

    try:
        return when_perfect(nest, names, tiled)
    except Violation as violation:
        violation.way_out = "schedule(tile=...) also shifts and fuses" if skewed else "try skewed=True"
        raise


def _tileable(nest: Nest, chain: Sequence[str]) -> Nest:
    """Skew each loop by the least multiples of those around it that let it become the outermost."""
    if len(chain) > MAX_SKEWED_LOOPS:
        raise nest.refusal(f"at most {MAX_SKEWED_LOOPS} loops are skewed together")

    def attempt(nest: Nest, name: str, factors: dict[str, int]) -> Nest:
        for outer, factor in factors.items():
            nest = order.skewed(nest, name, outer, factor)
        proved(reorder.permuted(nest, [name, *factors]), f"tile({', '.join(chain)})")
        return nest.noting(f"skew({name} by {Affine.sum(factors.items())})") if any(factors.values()) else nest

    for position, name in enumerate(chain[1:], start=1):
        choices = sorted(product(range(MAX_SKEW + 1), repeat=position), key=sum)
        nest = first_legal(
            partial(attempt, nest, name, dict(zip(chain, factors, strict=False)))
            for factors in choices
            if sum(factors) <= MAX_SKEW
        )
    return nest


def tile_by_matrix(nest: Nest, loops: Sequence[LoopRef], matrix: Sequence[Sequence[int]]) -> Nest:
    """Tile by parallelepipeds whose edges are the columns of `matrix`. Row k belongs to the k-th loop.

    for t: for i: S   with [[8, 0], [-8, 32]]   ->   for t_tile: for i_tile: for t: for i: S, in tiles that lean back
    """
    names = chain_of(nest, loops)
    if len(matrix) != len(names) or any(len(row) != len(names) for row in matrix):
        raise nest.refusal(f"the loops {', '.join(names)} need a matrix of {len(names)} rows and as many columns")
    inverse = inverse_of([[in_range(nest, "an entry", x, -MAX_NUMBER) for x in row] for row in matrix])
    if inverse is None:
        raise nest.refusal("the columns of the matrix span no tile, since they are linearly dependent")

    def tiled(perfect: Nest) -> Nest:
        fresh, sides = Names(perfect.names), {}
        for name, row in zip(names, inverse, strict=True):
            scale = in_range(nest, "the volume of a tile", lcm(*(x.denominator for x in row)))
            position = Affine.sum((counter, int(x * scale)) for counter, x in zip(names, row, strict=True))
            outer = fresh.new(f"{name}_tile")
            sides[outer] = between(0, position - Affine.of(outer) * scale, scale - 1)
        top, inside = span_of(nest, names)[0], every(sides.values())
        body: tuple[Node, ...] = map_leaves([perfect.loop(top)], lambda leaf: leaf.substitute({}, inside))
        for outer in reversed(sides):
            body = (Loop(outer, body),)
        return proved(perfect.replacing(top, *body), f"tile({', '.join(names)} by {[list(row) for row in matrix]})")

    return when_perfect(nest, names, tiled)


def inverse_of(matrix: Sequence[Sequence[int]]) -> list[list[Fraction]] | None:
    """Exactly, which floating-point libraries cannot."""
    size = len(matrix)
    rows = [[*map(Fraction, row), *(Fraction(k == i) for k in range(size))] for i, row in enumerate(matrix)]
    for column in range(size):
        pivot = next((k for k in range(column, size) if rows[k][column]), None)
        if pivot is None:
            return None
        rows[column], rows[pivot] = rows[pivot], rows[column]
        unit = [x / rows[column][column] for x in rows[column]]
        rows = [[x - row[column] * y for x, y in zip(row, unit, strict=True)] for row in rows]
        rows[column] = unit
    return [row[size:] for row in rows]

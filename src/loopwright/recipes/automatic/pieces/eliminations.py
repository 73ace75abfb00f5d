"""Factorisations and triangular solves: each step finishes a row or a column of results, which all later ones read.

The steps are tiled. A tile finishes the square on the diagonal, then the borders beside it, and what lies beyond them
is a contraction. The borders are contractions too, but for a small triangle in each block of registers.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from loopwright.analysis.formula import TRUE, Formula, at_least, every, less, some
from loopwright.ir.affine import Affine
from loopwright.recipes.automatic.pieces.carving import (
    Nodes,
    Strip,
    carved,
    each_nested,
    each_summed,
    extent,
    lanes_of,
    narrowed,
    nested,
    packed,
    with_products,
)
from loopwright.recipes.automatic.way import for_work_from
from loopwright.search import Chooser
from loopwright.transform.marks import Mark, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.regrid import Axes
from loopwright.transform.tree import Leaf

STEPS_IN_TILE = (32, 64, 96, 128, 192, 256)
# The side of the triangle that a block solves without reuse.
TRIANGLE = 8
# Rows beyond the first tile from which the blocks repay their borders and copies.
LEAST_BEYOND = 32


def in_tiles_of_steps(nest: Nest, axes: Axes, streams: bool, choose: Chooser) -> Nest:
    """An original that `streams` along rows of results is faster until a good part lies beyond the first tile."""
    why = "long enough to repay loading a block of results, and short enough to keep the borders small"
    depth = choose.one_of("steps", STEPS_IN_TILE, first=96, why=why)
    tiles = nest.fresh(f"{axes.step}_tile")
    first, _ = extent(axes.leaves, axes.step, (*axes.places, axes.step))
    tile = _Tile(nest, axes, Strip(axes.step, first + Affine.of(tiles) * depth, depth))
    bound = [place for place in axes.places if place not in axes.free]
    borders = [node for place in bound for node in tile.border(place)]
    beyond = tile.beyond(bound)
    pieces = nested([tiles], [*(() if axes.free else tile.square()), *borders, *beyond])
    nest, tiles = carved(nest, axes.places[0], pieces, f"pieces({depth} steps)")
    if streams and not axes.free:
        nest = for_work_from(nest, (depth + LEAST_BEYOND) ** 3)
    return with_products(nest, tiles, len(beyond), choose, {"depth": depth})


@dataclass(frozen=True)
class _Tile:
    """The pieces of one tile of `steps`."""

    nest: Nest
    axes: Axes
    steps: Strip

    def square(self) -> Nodes:
        inside = every(less(place, self.steps.end) for place in self.axes.places)
        return nested([self.axes.step], each_nested(self.axes.places, self._upright(inside)))

    def beyond(self, bound: list[str]) -> Nodes:
        outside = every(at_least(place, self.steps.end) for place in bound)
        row, column = self.axes.places
        return each_nested([row, self.axes.step, column], self._upright(outside))

    def _upright(self, where: Formula) -> list[Leaf]:
        """With loops that count upwards through memory."""
        turned = {place: -Affine.of(place) for place in self.axes.backwards}
        return [leaf.substitute(turned) for leaf in narrowed(self.axes.leaves, where, self.steps)]

    def border(self, solved: str) -> Nodes:
        """The results whose `solved` coordinate lies in the tile. Along the other one, they are independent."""
        axes, step, (row, column) = self.axes, self.axes.step, self.axes.places
        apart = column if solved == row else row
        lanes, sizes = self._block(solved)
        is_free = apart in axes.free
        starts = {
            solved: self.steps.start,
            apart: extent(axes.leaves, apart, (row, column, step))[0] if is_free else self.steps.end,
        }
        blocks = {place: self.nest.fresh(f"{place}_block") for place in axes.places}
        strips = {
            place: Strip(place, start + Affine.of(blocks[place]) * sizes[place], sizes[place], place in axes.backwards)
            for place, start in starts.items()
        }
        forwards = (self.steps, strips[apart], replace(strips[solved], backwards=False))
        where = less(solved, self.steps.end) & (TRUE if is_free else at_least(apart, self.steps.end))
        rest: Nodes = ()
        if solved == row and not is_free:
            # The last few columns are not worth code for each width that a partial block can have.
            is_whole = self._reaches(apart, strips[apart].end - 1, where)
            last_strip = narrowed(axes.leaves, where & ~is_whole, self.steps, strips[apart])
            rest, where = nested([blocks[apart], step], each_nested(axes.places, last_strip)), where & is_whole
        is_early = less(step, strips[solved].start)
        early = narrowed(axes.leaves, where & is_early, self.steps, *strips.values())
        near = narrowed(axes.leaves, where & ~is_early & less(step, solved), *forwards)
        last = narrowed(axes.leaves, where & ~is_early & at_least(step, solved), *forwards)
        marks: dict[str, list[Mark]] = {row: [Unroll()], column: [Vectorize(lanes)]}
        triangle = nested([solved], each_summed(self.nest, step, [apart], [*near, *last], marks))
        copies = packed(early, column, row) if solved == column else []
        body = [*each_summed(self.nest, step, [row, column], early, marks), *triangle]
        return *nested([blocks[apart], blocks[solved]], body, {blocks[apart]: copies}), *rest

    def _reaches(self, place: str, coordinate: Affine, where: Formula) -> Formula:
        """Some of the tile's results `where` lie at that coordinate."""
        others = {*self.axes.places, self.axes.step} - {place}
        runs = some(leaf.domain.exists(others) for leaf in narrowed(self.axes.leaves, where, self.steps))
        return runs.simplified().substitute({place: coordinate})

    def _block(self, solved: str) -> tuple[int, dict[str, int]]:
        """Lanes, and the sides of a block that fills the registers but is short where it is solved."""
        row, column = self.axes.places
        lanes, is_roomy = lanes_of(self.nest, self.axes.leaves), self.nest.context.target.vector_registers > 16
        if solved == row:
            return lanes, {row: TRIANGLE if is_roomy else TRIANGLE // 2, column: 3 * lanes}
        lanes = min(lanes, TRIANGLE)
        return lanes, {row: 8 if lanes == TRIANGLE else 6, column: min(TRIANGLE, 2 * lanes)}

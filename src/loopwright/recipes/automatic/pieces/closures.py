"""Closures, such as all shortest paths: each step updates every result from the row and the column of its pivot.

The steps are tiled. The cross of a tile's rows and columns runs first, and keeps copies of each pivot's row and column.
The four corners read only those copies, so they are contractions.
"""

from __future__ import annotations

from dataclasses import dataclass

from loopwright.analysis.formula import TRUE, Formula, between, equal, less
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO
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
    with_products,
)
from loopwright.search import Chooser
from loopwright.transform.marks import KeepScalar, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.snapshots import Cross, Snapshots, on_side, with_snapshots
from loopwright.transform.tree import Leaf

STEPS_IN_TILE = (32, 64, 96, 128, 192)
# Results that an arm of the cross takes side by side. Every tile holds a whole number of such strips.
STRIP = 32


def around_pivots(nest: Nest, cross: Cross, choose: Chooser) -> Nest:
    why = "long enough to repay loading a block of results, and short enough to keep the cross small"
    depth = choose.one_of("steps", STEPS_IN_TILE, first=96, why=why)
    nest, snapshots = with_snapshots(nest, cross)
    tiles = nest.fresh(f"{cross.step}_tile")
    first, _ = extent([snapshots.update], cross.step, (cross.step, *cross.places))
    tile = _Tile(nest, cross, snapshots, tiles, Strip(cross.step, first + Affine.of(tiles) * depth, depth))
    arms = (node for place in cross.places for node in tile.arm(place))
    pieces = nested([tiles], [*tile.square(), *arms, *tile.corners()])
    nest, tiles = carved(nest, cross.step, pieces, f"pieces({depth} steps)")
    # Blocks that divide the tile are whole on both sides of it.
    fixed = {"depth": depth, "vectors": 2, "rows": 8 if nest.context.target.vector_registers > 16 else 4}
    *_, sides, _, _, _ = nest.leaves_in(tiles)[-1][1]
    return with_products(nest, sides, 1, choose, fixed)


@dataclass(frozen=True)
class _Tile:
    """The pieces of one tile of `steps`, which the loop `tiles` counts."""

    nest: Nest
    cross: Cross
    snapshots: Snapshots
    tiles: str
    steps: Strip

    def square(self) -> Nodes:
        (row, column), old, new = self.cross.places, self.snapshots.old, self.snapshots.new
        inside = self._in_tile(row) & self._in_tile(column)
        left, right = (self._on(self._on([self.snapshots.update], row, 0, 1), column, side) for side in (0, 1))
        in_row = narrowed([*old[column], *left, *new[column], *right, *new[row]], inside, self.steps)
        first = each_nested([row, column], narrowed(old[row], inside, self.steps))
        return nested([self.cross.step], [*first, *nested([row], each_nested([column], in_row))])

    def arm(self, solved: str) -> Nodes:
        """The results whose `solved` coordinate lies in the tile, and the other one outside it.

        Each takes the steps up to its own, which gives the copies, and then, when all copies are made, the rest.
        """
        step, pivot, snapshots = self.cross.step, self.cross.pivot[solved], self.snapshots
        [apart] = (place for place in self.cross.places if place != solved)
        strips = self.nest.fresh(f"{apart}_strip")
        marks = {apart: [Vectorize(min(STRIP, lanes_of(self.nest, [snapshots.update])))]}
        # A compiler would write long code to gather the plain loops across rows, and gain nothing.
        plain = {} if apart == self.cross.places[-1] else {apart: [KeepScalar()]}
        strip = Strip(apart, Affine.of(strips) * STRIP, STRIP)
        last = self._origin(apart) + strip.end - 1
        is_whole = snapshots.update.domain.exists([step, solved]).substitute({apart: last})

        def part(inside: list[Leaf], when: Formula) -> list[Leaf]:
            return narrowed(
                self._outside(narrowed(inside, self._in_tile(solved) & when), apart), TRUE, self.steps, strip
            )

        def summed(inside: list[Leaf]) -> Nodes:
            """The last strip of an arm is not worth the long code of a partial block."""
            whole = each_summed(self.nest, step, [apart], narrowed(inside, is_whole), marks)
            return *whole, *nested([step, apart], narrowed(inside, ~is_whole), plain)

        later, earlier = (self._on([snapshots.update], solved, side) for side in (0, 1))
        own = part([*snapshots.old[solved], *later, *snapshots.new[solved]], equal(solved, pivot))
        until, after = summed(part(earlier, TRUE)), summed(part(later, less(solved, pivot)))
        body = [*nested([solved], [*until, *nested([step, apart], own, plain)]), *nested([solved], after)]
        return nested([snapshots.sides[apart], strips], body)

    def corners(self) -> Nodes:
        row, column = self.cross.places
        inside = narrowed(self._outside(self._outside([self.snapshots.update], row), column), TRUE, self.steps)
        return nested([*self.snapshots.sides.values(), row, self.cross.step, column], inside)

    def _on(self, inside: list[Leaf], place: str, *sides: int) -> list[Leaf]:
        """A leaf for each of these sides of the pivot."""
        name, is_past = self.snapshots.sides[place], less(self.cross.pivot[place], place)
        return [
            leaf.substitute({name: Affine.of(side)}, is_past if side else ~is_past) for leaf in inside for side in sides
        ]

    def _outside(self, inside: list[Leaf], place: str) -> list[Leaf]:
        """On either side of the tile. The place then counts from the first pivot, so that blocks end where tiles do."""
        side, start = self.snapshots.sides[place], self._start(place)
        where = on_side(side, Affine.of(place) - start - Affine.of(side) * self.steps.size)
        return [leaf.substitute({place: self._origin(place) + place}) for leaf in narrowed(inside, where)]

    def _origin(self, place: str) -> Affine:
        return self._start(place).substitute({self.tiles: ZERO})

    def _start(self, place: str) -> Affine:
        return self.cross.pivot[place].substitute({self.cross.step: self.steps.start})

    def _in_tile(self, place: str) -> Formula:
        return between(self._start(place), place, self._start(place) + self.steps.size - 1)

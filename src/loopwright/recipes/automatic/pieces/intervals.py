"""Dynamic programs in which each result is the best way to join a result from its row with one from its column.

The results are tiled. The terms whose operands both lie in earlier tiles are a contraction, and are taken first. That
changes the order of the terms, so the checker allows it only where they commute.
"""

from loopwright.analysis.formula import TRUE, at_least, less
from loopwright.ir.affine import Affine
from loopwright.recipes.automatic.pieces.carving import (
    Strip,
    carved,
    each_summed,
    extent,
    lanes_of,
    narrowed,
    nested,
    packed,
)
from loopwright.search import Chooser
from loopwright.transform.marks import Mark, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.regrid import Axes
from loopwright.transform.tree import Node


def in_tiles_of_results(nest: Nest, axes: Axes, choose: Chooser) -> Nest:
    (row, column), step = axes.places, axes.step
    sums = [leaf for leaf in axes.leaves if step in leaf.statement.counters]
    lanes = lanes_of(nest, sums)
    why = "the terms from a tile's own columns are taken one by one, so it is narrow"
    vectors = choose.one_of("vectors", (1, 2, 3), first=2, why=why)
    rows = 8 if nest.context.target.vector_registers > 16 or vectors == 1 else 12 // vectors
    why = "enough rows to repay packing the columns above them"
    in_tile = choose.one_of("blocks_in_tile", (4, 8, 12, 16, 24, 32), first=96 // rows, why=why)
    sizes = {row: rows * in_tile, column: vectors * lanes}
    tiles = {place: nest.fresh(f"{place}_tile") for place in axes.places}
    blocks = nest.fresh(f"{row}_block")
    # Counted from the far end, the partial tiles are those with the fewest terms.
    starts = {
        place: extent(axes.leaves, place, (row, column, step))[1] + Affine.of(tiles[place]) * sizes[place]
        for place in axes.places
    }
    down, across = (Strip(place, starts[place], sizes[place]) for place in axes.places)
    in_lanes = Strip(column, starts[column], sizes[column], column in axes.backwards)
    block = Strip(row, starts[row] + Affine.of(blocks) * rows, rows)
    is_above, is_left = (less(axes.ties[place], starts[place]) for place in axes.places)
    in_rows = at_least(blocks, 0) & less(blocks, in_tile)
    far = narrowed(sums, is_above & is_left & in_rows, block, in_lanes)
    marks: dict[str, list[Mark]] = {row: [Unroll()], column: [Vectorize(lanes)]}
    copies = packed((leaf for leaf in far if not leaf.statement.keeps_last_value), column, row)
    product = nested([blocks], each_summed(nest, step, [row, column], far, marks), {blocks: copies})
    beside = each_summed(nest, step, [column], narrowed(sums, ~is_above & is_left, down, in_lanes), marks)
    own_terms: list[Node] = []
    for leaf in axes.leaves:
        if leaf not in sums:
            own_terms += narrowed([leaf], TRUE, down, across)
        else:
            own_terms += each_summed(nest, step, [], narrowed([leaf], ~is_left, down, across), {})
    body = [*product, *nested([row], [*beside, *nested([column], own_terms)])]
    note = f"pieces({sizes[row]} x {sizes[column]} results)"
    nest, _ = carved(nest, row, nested(list(tiles.values()), body), note)
    return nest.noting(f"registers({rows} x {sizes[column]})")

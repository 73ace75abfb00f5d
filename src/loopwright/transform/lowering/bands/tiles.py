"""Copying between the rows of a band and a tile, in which the lanes of each step lie side by side."""

from __future__ import annotations

from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, helper
from loopwright.ir.expr import Element, Index, Var
from loopwright.ir.stmt import Assign, Declare, For, Stmt
from loopwright.ir.types import INDEX
from loopwright.ir.walk import substitute
from loopwright.transform.lowering.bands.fetching import along_rows
from loopwright.transform.lowering.bands.lockstep import Band
from loopwright.transform.lowering.vectors.loop import ASK_FOR_VECTORS
from loopwright.transform.lowering.vectors.transposes import transposed


def tile_copy(element: Element, tile: Var, loop: For, band: Band, direction: int, inwards: bool) -> Stmt:
    """For as many iterations as a vector has lanes, which the tile holds in the order of memory.

    `direction` is 1 if the loop walks up the row, and -1 if down.
    """
    side, width, names = band.mark.lanes, band.mark.width, band.memory.names
    vector, lowest = names.new("vector"), Var(names.new(f"{loop.counter}_lowest"), INDEX)
    start, lane = Affine.of(loop.counter) + (0 if direction > 0 else side - 1), Affine.of(vector) * side
    rows = [substitute(element, {band.lane: lane + k, loop.counter: Affine.of(lowest.name)}) for k in range(side)]
    steps = [Index(tile, lane + k * width) for k in range(side)]
    if band.portable:
        # A loop along the rows is what compilers vectorise with shuffles.
        along = names.new("along")
        step = start + Affine.of(along) * direction
        cells = [Index(tile, Affine.of(along) * width + k) for k in range(width)]
        places = [substitute(element, {band.lane: Affine.of(k), loop.counter: step}) for k in range(width)]
        copies = map(Assign, cells, places) if inwards else map(Assign, places, cells)
        return For(along, ZERO, Affine.of(side - 1), tuple(copies), pragmas=ASK_FOR_VECTORS)
    code = (
        Declare(lowest, helper("opaque", start)),
        *along_rows(rows, direction, loop, band),
        transposed(rows, steps, names) if inwards else transposed(steps, rows, names),
    )
    return For(vector, ZERO, Affine.of(width // side - 1), code)

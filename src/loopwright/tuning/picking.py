"""A rewrite that holds several others, and picks among them while the program runs."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from loopwright.analysis.formula import limited_effort
from loopwright.transform.lowering.picking import picking
from loopwright.tuning.environment import variable
from loopwright.tuning.rewrite import Rewrite

_MOST_PATIENCE = 32


def among(rewrites: Sequence[Rewrite], speedup: float) -> Rewrite:
    """The first is the winner. Each nest picks by itself, which is sound since each was proved by itself.

    A nest tries nothing until it has run about as long as one call of the original would, going by the `speedup`.
    """
    winner, pieces = rewrites[0], []
    for number, rivals in enumerate(zip(*(each.pieces for each in rewrites), strict=True), start=1):
        piece, model = rivals[0], rivals[0].original
        if any(each.variant for each in rivals):
            name = f"{winner.region.name}/{number}" if len(winner.pieces) > 1 else winner.region.name
            tests, patience = winner.printer.build_tests(winner.region, model.symbols), min(speedup, _MOST_PATIENCE)
            with limited_effort(model.span):
                before, after = picking(
                    model, [(e.recipe, e.variant) for e in rivals], tests, name, math.ceil(patience)
                )
            piece = replace(piece, variant=before, closing=after)
        pieces.append(piece)
    return replace(winner, pieces=tuple(pieces))


def fixed_at(version: int) -> AbstractContextManager[None]:
    """Meanwhile, programs run this version and pick nothing."""
    return variable("LOOPWRIGHT_PICK", version)

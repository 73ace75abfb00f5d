"""Telling the probe which memory a nest may write."""

from collections.abc import Sequence

from loopwright.analysis.layout import Layout
from loopwright.analysis.model import Model, Statement
from loopwright.analysis.rows import UNLISTED, each_range
from loopwright.analysis.witness import witnessed
from loopwright.ir.affine import Affine
from loopwright.ir.stmt import Body
from loopwright.ir.types import Kind, Scalar


def watch(layout: Layout, layouts: Sequence[Layout], statements: Sequence[Statement]) -> Body:
    """Calls of `watch(kind, row, first, end)`, which the probe supplies, for all that the nest may write here."""
    element = layout.origin.type
    assert isinstance(element, Scalar)
    kind = (Affine.of(probe_kind(element)),)
    if not layout.can_inspect and (witness := witnessed(layout, layouts, statements)):
        return witness[0].code, *each_range(layout, witness[1], "watch", kind)
    return each_range(layout, None if layout.rows else layout.extent, "watch", kind)


def can_be_watched(model: Model) -> bool:
    """The probe is told of every array that the nest writes."""
    return UNLISTED not in model.watch


def probe_kind(of: Scalar) -> int:
    """The size of the real numbers that the probe is to compare, or 0 for bytes."""
    size = {Kind.REAL: of.size, Kind.COMPLEX: of.size // 2}.get(of.kind, 0)
    return size if size in (4, 8) else 0

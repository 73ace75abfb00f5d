"""New outer loops for threads, over pieces of a nest that has no independent loop far enough out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from loopwright.analysis.formula import Formula, between
from loopwright.ir.affine import Affine
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Loop, Node, Path


def in_strips(nest: Nest, outer: str, inner: str, size: int) -> tuple[Nest, str]:
    """Run all of `outer` for one strip of `inner` at a time, without the check. Also gives the loop over the strips.

    for i: for j: S   ->   for j_share: for i: for j in the strip: S
    """
    share, depth = nest.fresh(f"{inner}_share"), len(nest.around(inner))
    body = _confined(nest.loop(outer), nest.around(outer), lambda path: _within(path, depth, size, Affine.of(share)))
    return nest.replacing(outer, Loop(share, (body,))), share


def in_waves(nest: Nest, outer: str, inner: str, height: int, width: int) -> tuple[Nest, str]:
    """Run tiles of two loops by diagonals, without the check. Also gives the loop along a diagonal.

    for i: for j: S   ->   for wave: for i_share: for i in tile i_share: for j in tile wave - i_share: S
    """
    wave, share = nest.fresh("wave"), nest.fresh(f"{outer}_share")
    top, depth = len(nest.around(outer)), len(nest.around(inner))

    def tile(path: Path) -> Formula:
        return _within(path, top, height, Affine.of(share)) & _within(path, depth, width, Affine.of(wave) - share)

    body = _confined(nest.loop(outer), nest.around(outer), tile)
    return nest.replacing(outer, Loop(wave, (Loop(share, (body,)),))), share


def _within(path: Path, depth: int, size: int, piece: Affine) -> Formula:
    """A statement beside the loop that is cut goes by its own loop at that depth, or else by 0."""
    position = Affine.of(path[depth] if depth < len(path) else 0)
    return between(0, position - piece * size, size - 1)


def _confined(node: Node, around: Path, condition: Callable[[Path], Formula]) -> Node:
    if isinstance(node, Leaf):
        return replace(node, domain=node.domain & condition(around))
    return replace(node, body=tuple(_confined(inner, (*around, node.name), condition) for inner in node.body))

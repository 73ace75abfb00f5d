"""What the lanes of a band have in common, in code that is written for one lane."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from loopwright.analysis.model import Accumulator
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element
from loopwright.ir.stmt import Assign, Block, Body, For, If, Stmt
from loopwright.ir.walk import Node, find, names_in, rewrite, walk
from loopwright.transform.abreast import Abreast
from loopwright.transform.lowering.memory.buffers import Buffer, Memory


@dataclass(frozen=True)
class Band:
    """`lane` counts the iterations that run side by side."""

    lane: str
    mark: Abreast
    memory: Memory
    accumulators: tuple[Accumulator, ...]
    portable: bool

    def varies(self, code: Node | Body) -> bool:
        """Each lane has to run it."""
        totals = [accumulator.variable for accumulator in self.accumulators]
        return self.lane in names_in(code) or (bool(totals) and any(node in totals for node in walk(code)))

    def is_common(self, statement: Stmt) -> bool:
        """It is reached once for the whole band, though what it holds may differ between lanes."""
        return not self.varies(inside(statement, lambda _: ()))


def inside(statement: Stmt, change: Callable[[Body], Body]) -> Stmt:
    """The loop, branch or block with its bodies changed."""
    if isinstance(statement, If):
        return If(statement.condition, change(statement.then), change(statement.otherwise))
    return replace(statement, body=change(statement.body)) if isinstance(statement, Block | For) else statement


def computed_once(body: Body, band: Band) -> Body:
    """A temporary that gets the same values in all lanes, as the pivots of one matrix do, has one copy for them all."""
    stores = [a.target for a in find(body, Assign) if isinstance(a.target, Element)]
    by_one_lane = {target.array for target in stores if target.subscripts[-1:] != (Affine.of(band.lane),)}
    same = {name: buffer for name, buffer in band.memory.in_lanes.items() if name not in by_one_lane}
    while True:
        code = _without_lanes(body, same)
        if not (differing := same.keys() & set(_set_by_lane(code, band))):
            return code
        same = {name: buffer for name, buffer in same.items() if name not in differing}


def _without_lanes(code: Body, buffers: Mapping[str, Buffer]) -> Body:
    def rule(node: Node) -> Node | None:
        if not isinstance(node, Element) or not (buffer := buffers.get(node.array)):
            return None
        return replace(buffer, dimensions=buffer.dimensions[:-1]).at([s for s in node.subscripts[:-1] if s])

    return rewrite(code, rule)


def _set_by_lane(body: Body, band: Band) -> Iterator[str]:
    for statement in body:
        if not band.is_common(statement):
            yield from (a.target.array for a in find(statement, Assign) if isinstance(a.target, Element))
        elif isinstance(statement, If):
            yield from _set_by_lane(statement.then + statement.otherwise, band)
        elif isinstance(statement, Block | For):
            yield from _set_by_lane(statement.body, band)

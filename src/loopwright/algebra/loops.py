"""A schedule as statements of the IR. A temporary keeps only the axes that outlive an iteration of a fused loop."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

from loopwright.algebra.fusion import Loop, Node, Schedule, axis_of, leaves
from loopwright.algebra.tasks import Array, Work
from loopwright.ir.affine import Affine
from loopwright.ir.build import add, multiply
from loopwright.ir.expr import Binary, Element, Expr, Index, Select, Var
from loopwright.ir.stmt import Body, Declare, For, Stmt
from loopwright.ir.types import INT, Pointer
from loopwright.ir.walk import rewrite


@dataclass(frozen=True, slots=True)
class Loops:
    """`body` has a statement for each outermost node. `lengths` are those of all arrays, and None for a scalar.

    `room` names the temporaries that are still to be declared, each with the outermost loop that it lives within.
    """

    body: Body
    lengths: Mapping[str, Expr | None]
    room: Mapping[str, Loop | None]


@dataclass(frozen=True, slots=True)
class _Layout:
    """`axes` pairs those that are stored with their extents, the contiguous one first. It lives within `home`."""

    axes: tuple[tuple[int, Affine], ...]
    home: Loop | None


def loops_of(work: Work, schedule: Schedule) -> Loops:
    uses, real = defaultdict[str, list[tuple[Element, tuple[Loop, ...]]]](list), work.signature.real
    for leaf, around in leaves(schedule.tree):
        for element in leaf.elements:
            uses[element.array].append((element, around))
    layouts = {name: _layout(work, work.arrays[name], found) for name, found in uses.items()}

    def place(node: object) -> Expr | None:
        if not isinstance(node, Element):
            return None
        offset: Expr | None = None
        for axis, extent in reversed(layouts[node.array].axes):
            subscript = node.subscripts[axis]
            assert subscript
            offset = subscript if offset is None else add(multiply(offset, extent), subscript)
        return Var(node.array, real) if offset is None else Index(Var(node.array, Pointer(real)), offset)

    def statement(node: Node) -> Stmt:
        if not isinstance(node, Loop):
            return rewrite(node.code, place)
        own = (Declare(Var(name, real)) for name, each in layouts.items() if each.home is node and not each.axes)
        first, last = (_extreme(op, values) for op, values in zip("><", node.bounds, strict=True))
        return For(str(node.counter), first, last, (*own, *map(statement, node.body)))

    lengths = {
        name: reduce(multiply, list[Expr](extent for _, extent in each.axes)) if each.axes else None
        for name, each in layouts.items()
    }
    room = {
        name: each.home and uses[name][0][1][0]
        for name, each in layouts.items()
        if work.arrays[name].is_temporary and (each.axes or not each.home)
    }
    return Loops(tuple(map(statement, schedule.tree)), lengths, room)


def _layout(work: Work, array: Array, uses: list[tuple[Element, tuple[Loop, ...]]]) -> _Layout:
    axes = {axis: work.signature.extent(size) for axis, size in enumerate(array.shape) if size}
    home = None
    for loop, *others in zip(*(around for _, around in uses), strict=False) if array.is_temporary else ():
        axis = axis_of(loop.counter, (element for element, _ in uses))
        if axis is None or any(other is not loop for other in others):
            break
        home = loop
        del axes[axis]
    return _Layout(tuple(sorted(axes.items(), reverse=array.by_rows)), home)


def _extreme(op: str, values: Iterable[Affine]) -> Expr:
    ordered: list[Expr] = [*sorted(values, key=str)]
    return reduce(lambda one, other: Select(Binary(op, one, other, INT), one, other), ordered)

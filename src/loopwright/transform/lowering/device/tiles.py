"""Tiles in shared memory: boxes around what a block reads, which its threads fill together."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod

from loopwright.analysis.formula import Formula, some
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, ZERO, compare, convert, helper
from loopwright.ir.device import THREAD
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Const, Element, Expr, Index, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Body, Declare, Evaluate, For, If
from loopwright.ir.types import INDEX, INT, VOID, Array
from loopwright.ir.walk import substitute
from loopwright.transform.lowering.device.arrays import Mirror
from loopwright.transform.lowering.tree import Part, constant_range, repeats, units

_PACKET_BYTES = 16
Subscripts = tuple[Affine, ...]


@dataclass(frozen=True)
class Tile:
    """`offsets` has each element's subscripts within the block's share, which lie in the `ranges`.

    The dimensions lie in `order`, and have the `lengths`.
    """

    variable: Var
    offsets: Mapping[Element, Subscripts]
    ranges: tuple[range, ...]
    order: tuple[int, ...]
    lengths: tuple[int, ...]

    def at(self, offsets: Subscripts) -> Element:
        index = reduce(lambda index, d: index * self.lengths[d] + offsets[d] - self.ranges[d].start, self.order, ZERO)
        return Element(self.variable.name, (index,), Index(self.variable, index))

    @property
    def places(self) -> dict[Element, Element]:
        return {element: self.at(offsets) for element, offsets in self.offsets.items()}


def tiles_for(
    mirror: Mirror, array: str, parts: Sequence[Part], threads: Collection[str], names: Names
) -> Iterator[Tile]:
    """Accesses that the block's own counters move alike, as those of a stencil, share one."""
    inner = {*threads, *(loop.name for loop in repeats(parts))}
    groups: dict[Subscripts, dict[Element, Subscripts]] = {}
    domains: dict[Element, list[Formula]] = {}
    for unit, _ in units(parts):
        for element in unit.elements.get(array, ()):
            whole = tuple(each or ZERO for each in element.subscripts) or (ZERO,)
            offsets = tuple(_within(each, inner) for each in whole)
            groups.setdefault(tuple(a - b for a, b in zip(whole, offsets, strict=True)), {})[element] = offsets
            domains.setdefault(element, []).append(unit.domain)
    for group in groups.values():
        columns = list(zip(*group.values(), strict=True))
        spans = [[constant_range(v, some(domains[e])) for v, e in zip(each, group, strict=True)] for each in columns]
        if not all(span and span.stop - span.start < 1 << 20 for each in spans for span in each):
            reason = f"a block's share of {array} has no fixed size, so it cannot be put in shared memory"
            raise Refusal(reason, way_out="tile the loops that move it")
        ranges = tuple(range(min(s.start for s in each if s), max(s.stop for s in each if s)) for each in spans)
        # Threads then read neighbouring cells. A padded row keeps the filling from hitting one bank.
        order = tuple(sorted(range(len(ranges)), key=lambda d: any(v.names & {*threads} for v in columns[d])))
        packet, lengths = max(_PACKET_BYTES // mirror.device.type.size, 1), [len(each) for each in ranges]
        for d in {order[-1], len(ranges) - 1}:
            lengths[d] = -(-lengths[d] // packet) * packet + (0 if d == len(ranges) - 1 else packet)
        cells = Array(mirror.device.type, Affine.of(prod(lengths)))
        yield Tile(Var(names.new(f"{array}_tile"), cells), group, ranges, order, tuple(lengths))


def _within(subscript: Affine, inner: Collection[str]) -> Affine:
    terms = tuple(term for term in subscript.terms if not Affine.of(term[0]).names.isdisjoint(inner))
    return Affine(terms, subscript.constant if terms else 0)


def filling(tile: Tile, mirror: Mirror, threads: int, in_vectors: bool, names: Names) -> Body:
    """Neighbouring threads take neighbouring cells of the array."""
    counters = [names.new(f"{tile.variable.name}_at") for _ in tile.ranges]
    here, (step, cell) = tuple(map(Affine.of, counters)), (names.new(each) for each in ("step", "cell"))
    source = _element_at(tile, here)
    width = (
        max(_PACKET_BYTES // mirror.device.type.size, 1)
        if in_vectors and _is_dense(mirror, source, counters[-1])
        else 1
    )
    sides = [*map(len, tile.ranges[:-1]), -(-len(tile.ranges[-1]) // width)]
    number = Var(names.new("packet"), INT)
    packet = Var(names.new("values"), Array(mirror.device.type, Affine.of(width)))

    def coordinate(d: int) -> Expr:
        own = Binary("%", Binary("/", number, Const(prod(sides[d + 1 :]), INT), INT), Const(sides[d], INT), INT)
        scaled = Binary("*", own, Const(width if d == len(sides) - 1 else 1, INT), INT)
        return convert(Binary("+", scaled, Const(tile.ranges[d].start, INT), INT), INDEX)

    load = helper(
        "load", packet, mirror.device.part("cells"), mirror.index(source), mirror.device.part("length"), result=VOID
    )
    store = Assign(tile.at((*here[:-1], here[-1] + cell)), Index(packet, Affine.of(cell)))
    body: Body = (
        *(Declare(Var(name, INDEX), coordinate(d)) for d, name in enumerate(counters)),
        Declare(packet),
        Evaluate(load),
        For(cell, ZERO, Affine.of(width - 1), (store,), pragmas=("unroll",)),
    )
    if prod(sides) % threads:
        body = (If(compare(number, "<", Const(prod(sides), INT)), body),)
    start = Declare(number, Binary("+", THREAD, convert(Affine.of(step) * threads, INT), INT))
    passes = -(-prod(sides) // threads)
    return (For(step, ZERO, Affine.of(passes - 1), (start, *body), pragmas=("unroll",) if passes <= 16 else ()),)


def _element_at(tile: Tile, wanted: Subscripts) -> Element:
    """An address is linear in the subscripts, so any access with a counter of its own in each can stand for all."""
    for element, offsets in tile.offsets.items():
        values = {name: ZERO for each in offsets for name in each.names}
        for d, (offset, goal) in enumerate(zip(offsets, wanted, strict=True)):
            others = {name for k, each in enumerate(offsets) if k != d for name in each.names}
            for name in [n for n in sorted(offset.names - others) if abs(offset.coefficient(n)) == 1][:1]:
                values[name] = (goal - offset.constant) * offset.coefficient(name)
        if all(
            not offset.terms or offset.substitute(values) == goal for offset, goal in zip(offsets, wanted, strict=True)
        ):
            return substitute(element, values)
    raise Refusal(f"what a block reads of {element.array} is no dense box, so it cannot be put in shared memory")


def _is_dense(mirror: Mirror, element: Element, counter: str) -> bool:
    *outer, last = mirror.coordinates(element)
    return all(_slope(each, counter) == ZERO for each in outer) and _slope(last, counter) == ONE


def _slope(value: Expr, counter: str) -> Expr | None:
    """Where it is a number."""
    match value:
        case Affine() if (slope := value.slope(counter)) is not None:
            return Affine.of(slope)
        case Binary(op="+" | "-" | "*", left=left, right=right):
            slopes = _slope(left, counter), _slope(right, counter)
            if slopes[1] == ZERO and (value.op != "*" or slopes[0] == ZERO):
                return slopes[0]
            return slopes[1] if slopes[0] == ZERO and value.op == "+" else None
    return ZERO if isinstance(value, Var) else None

"""Cutting the whole blocks out of a loop, so that they test nothing and only the edges keep the plain code."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from loopwright.analysis.bounds import scan
from loopwright.analysis.formula import TRUE, Formula, at_least, between, every, less
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO
from loopwright.ir.names import Names
from loopwright.transform.legality import checked
from loopwright.transform.marks import Unroll
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import copied, recounted, renamed
from loopwright.transform.tree import Leaf, Loop, Node, map_leaves

Sides = tuple[list[Node], Loop, list[Node]]


def jam_rows(nest: Nest, name: str, rows: int, inner: Collection[str]) -> Nest:
    """Run `rows` iterations side by side in the `inner` loops, over the range that all of them have.

    for i: {S; for j < i: T; U}
    ->   for i_block: {for i: S; for j < 8*i_block: unrolled i: T; for i: {for the other j: T; U}};  the other rows

    The rest of the body keeps its order, so a row may need the finished results of those just before it.
    """
    moved = nest.statements_in(name)
    nest = in_whole_strips(nest, name, rows)[0]
    if not set(inner) <= {node.name for node in nest.loop(name).body if isinstance(node, Loop)}:
        raise nest.refusal(f"a loop in {name} runs in none of its whole blocks")
    names, parts = Names(nest.names), list[Node]()
    for node in nest.loop(name).body:
        if isinstance(node, Loop) and node.name in inner:
            limits = [_at_worst(limit, {name: rows}) for limit in _steady_limits(nest, node.name)]
            before, common, after = _cut(nest, node, limits, names)
            parts += [*before, common, *after]
        else:
            parts.append(node)
    body: list[Node] = []
    for is_jammed, run in groupby(parts, key=lambda node: isinstance(node, Loop) and node.name in inner):
        if is_jammed:
            body += [replace(n, body=(Loop(name, n.body, (Unroll(),)),)) for n in run if isinstance(n, Loop)]
        else:
            body.append(Loop(name, tuple(run)))
    keeper = next(node for node in body if isinstance(node, Loop) and node.name in inner)
    body = [node if node is keeper else renamed(node, {name: names.new(name.rstrip("0123456789"))}) for node in body]
    return checked(nest.replacing(name, *body), f"jam({name}={rows})", moved)


def in_whole_strips(nest: Nest, name: str, size: int) -> tuple[Nest, str]:
    """Strip-mine a loop, and give the strips that are not whole copies of their own. The order stays.

    The loop over the whole strips, whose name is returned, holds the loop `name`.
    """
    limits, strips = _steady_limits(nest, name), nest.fresh(f"{name}_block")
    first = scan(every(at_least(limit, 0) for limit in limits), name)[0].first
    origin = first if isinstance(first, Affine) and all(isinstance(atom, str) for atom, _ in first.terms) else ZERO
    old = origin + Affine.of(strips) * size + name
    loop = Loop(strips, (recounted(nest, name, old, between(0, name, size - 1)).loop(name),))
    limits = [_at_worst(limit.substitute({name: old}), {name: size}) for limit in limits]
    before, whole, after = _cut(nest, loop, limits, Names(nest.names | {strips}))
    return nest.replacing(name, *before, whole, *after), strips


def _steady_limits(nest: Nest, name: str) -> list[Affine]:
    """Values that are not negative where all statements of the loop run, but for those that run only once."""
    depth = len(nest.around(name)) + 1
    ranging, once = TRUE, list[Formula]()
    for domain in dict.fromkeys(leaf.domain.exists(path[depth:]) for leaf, path in nest.leaves_in(name)):
        for piece in domain.simplified().pieces:
            own = [constraint for constraint in piece if name in constraint.value.names]
            once += [constraint.formula for constraint in own if constraint.equality]
            if not any(constraint.equality for constraint in own):
                ranging &= every(constraint.formula for constraint in own)
    for single in once:
        ranging -= single
    pieces = ranging.simplified().pieces
    limits = [constraint.value for piece in pieces for constraint in piece if name in constraint.value.names]
    slopes = [limit.slope(name) or 0 for limit in limits]
    if len(pieces) != 1 or not all(slopes) or not min(slopes, default=0) < 0 < max(slopes, default=0):
        raise nest.refusal(f"the statements in {name} have no one range in common")
    return limits


def _at_worst(limit: Affine, sizes: Mapping[str, int]) -> Affine:
    """Its least value as these counters go from 0 to their sizes."""
    return limit.substitute({n: Affine.of(size - 1 if limit.coefficient(n) < 0 else 0) for n, size in sizes.items()})


def _cut(nest: Nest, loop: Loop, limits: Sequence[Affine], names: Names) -> Sides:
    """What lies before, within and after the limits. Each edge breaks one limit, so it has plain bounds."""
    name, within, before, after = loop.name, TRUE, list[Node](), list[Node]()
    for limit in sorted(limits, key=lambda limit: limit.coefficient(name) < 0):
        edge = [copied(node, names) for node in where(nest, [loop], within & less(limit, 0))]
        before, after = (before + edge, after) if limit.coefficient(name) > 0 else (before, edge + after)
        within &= at_least(limit, 0)
    match where(nest, [loop], within):
        case (Loop() as middle,):
            return before, middle, after
    raise nest.refusal(f"{name} is too short for a whole block")


def where(nest: Nest, nodes: Iterable[Node], condition: Formula) -> tuple[Node, ...]:
    """The nodes with only the instances that meet the condition."""

    def narrowed(leaf: Leaf) -> Leaf | None:
        domain = leaf.domain & condition
        return replace(leaf, domain=domain.simplified()) if (domain & nest.known).possible else None

    return map_leaves(list(nodes), narrowed)

"""Steps that change only the order in which statements run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from loopwright.analysis.bounds import range_of, scan
from loopwright.analysis.formula import TRUE, Formula, at_least, between, equal
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO
from loopwright.ir.names import Names
from loopwright.transform.legality import checked, depends
from loopwright.transform.marks import Mark
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Loop, Node, band, leaves, loops, map_leaves


def permute(nest: Nest, order: Sequence[str]) -> Nest:
    """Put perfectly nested loops into `order`, outermost first. Refuses if that would reverse a dependence.

    for i: for j: S   ->   for j: for i: S
    """
    moved = permuted(nest, order)
    return (
        nest
        if moved.tree == nest.tree
        else checked(moved, f"permute({', '.join(order)})", moved.statements_in(order[0]))
    )


def permuted(nest: Nest, order: Sequence[str]) -> Nest:
    """`permute` without the check, for steps that check once at their end."""
    top = min(order, key=lambda name: len(nest.around(name)))
    chain = band(nest.loop(top))[: len(order)]
    if sorted(loop.name for loop in chain) != sorted(order):
        raise nest.refusal(f"the loops {', '.join(order)} are not perfectly nested")
    body = chain[-1].body
    for name in reversed(order):
        body = (replace(nest.loop(name), body=body),)
    return nest.replacing(top, *body)


def strip_mined(
    nest: Nest, name: str, size: int, suffix: str = "tile", alignment: tuple[int, int] = (0, 1)
) -> tuple[Nest, str]:
    """Split a loop into one over strips, whose name is returned, and itself within a strip. The order stays.

    The first strip starts at an offset from a multiple, which `alignment` gives.
    """
    if size < 1:
        raise nest.refusal(f"a strip of {name} cannot have {size} iterations")
    loop, outer = nest.loop(name), nest.fresh(f"{name}_{suffix}")
    inside = nest.leaves_in(name)
    first = range_of(
        ((Affine.of(name), leaf.domain) for leaf, _ in inside), {n for _, path in inside for n in path}
    ).first
    origin = first if isinstance(first, Affine) and all(isinstance(atom, str) for atom, _ in first.terms) else ZERO
    offset, multiple = alignment
    origin = (origin - offset) // multiple * multiple + offset
    values = {name: origin + Affine.of(outer) * size + name}
    body = map_leaves(loop.body, lambda leaf: leaf.substitute(values, between(0, name, size - 1)))
    return nest.replacing(name, Loop(outer, (replace(loop, body=body),))), outer


def in_passes(nest: Nest, name: str, size: int, marks: tuple[Mark, ...]) -> tuple[Nest, str]:
    """Strip-mine a loop so that it keeps its name and counts the strips. The new inner loop gets the `marks`."""
    kept = tuple(mark for mark in nest.loop(name).marks if mark not in marks)
    strips, other = strip_mined(nest, name, size, "copy")
    [_, (inner, _), *_] = loops([renamed(strips.loop(other), {other: name, name: other})])
    return strips.replacing(other, Loop(name, (replace(inner, marks=marks),), kept)), other


def tile(nest: Nest, sizes: Mapping[str, int]) -> Nest:
    """Strip-mine perfectly nested loops and move the loops over the strips outwards. Repeat it for more levels.

    for i: for j: S   ->   for i_tile: for j_tile: for i: for j: S
    """
    top = min(sizes, key=lambda name: len(nest.around(name)))
    names = [loop.name for loop in band(nest.loop(top))]
    if not set(sizes) <= set(names):
        raise nest.refusal(f"the loops {', '.join(sizes)} are not perfectly nested")
    outers = []
    for name in sorted(sizes, key=names.index):
        nest, outer = strip_mined(nest, name, sizes[name])
        outers.append(outer)
    points = names[: max(map(names.index, sizes)) + 1]
    step = f"tile({', '.join(f'{name}={size}' for name, size in sizes.items())})"
    return checked(permuted(nest, [*outers, *points]), step, nest.statements_in(top))


def reverse(nest: Nest, name: str) -> Nest:
    """Run a loop backwards."""
    return checked(recounted(nest, name, -Affine.of(name)), f"reverse({name})", nest.statements_in(name))


def recounted(nest: Nest, name: str, old: Affine, within: Formula = TRUE) -> Nest:
    """Give a loop a new counter, in terms of which the `old` one is known. Each old value must have one new one."""
    return nest.replacing(name, *map_leaves([nest.loop(name)], lambda leaf: leaf.substitute({name: old}, within)))


def cuts(nest: Nest, name: str) -> list[int]:
    """The positions among a loop's leaves at which it can be distributed."""
    inside, around = nest.leaves_in(name), nest.around(name)
    found, reach = [], 0
    for position, sink in enumerate(inside):
        if position > reach:
            found.append(position)
        sources = range(len(inside) - 1, max(reach, position), -1)
        reach = next((s for s in sources if depends(nest, inside[s], sink, around)), max(reach, position))
    return found


def distribute(nest: Nest, name: str, at: Sequence[int]) -> Nest:
    """Give each run of leaves between the positions `at` its own copy of the loop and of those inside it.

    for i: {S; T}   ->   for i: S;  for i2: T
    """
    return checked(distributed(nest, name, at), f"distribute({name})", nest.statements_in(name)) if at else nest


def distributed(nest: Nest, name: str, at: Sequence[int]) -> Nest:
    """The run with the statement that was nested deepest keeps the names of the loops."""
    loop = nest.loop(name)
    inside = list(leaves([loop]))
    runs = [inside[start:end] for start, end in zip([0, *at], [*at, len(inside)], strict=True)]
    names, used, copies = Names(nest.names), set[str](), {}
    for position, run in sorted(
        enumerate(runs), key=lambda item: -max(len(leaf.statement.counters) for leaf, _ in item[1])
    ):
        members = {id(leaf) for leaf, _ in run}
        [copy] = map_leaves([loop], lambda leaf, members=members: leaf if id(leaf) in members else None)  # type: ignore[misc]
        own = [inner.name for inner, _ in loops([copy])]
        copies[position] = renamed(copy, {n: names.new(n.rstrip("0123456789")) for n in own if n in used})
        used.update(own)
    return nest.replacing(name, *(copies[position] for position in sorted(copies)))


def copied(node: Node, names: Names) -> Node:
    """The same loops under new names."""
    return renamed(node, {inner.name: names.new(inner.name.rstrip("0123456789")) for inner, _ in loops([node])})


def renamed(node: Node, names: Mapping[str, str]) -> Node:
    if isinstance(node, Leaf):
        return node.substitute({old: Affine.of(new) for old, new in names.items()})
    return replace(node, name=names.get(node.name, node.name), body=tuple(renamed(inner, names) for inner in node.body))


def sink(nest: Nest, name: str) -> Nest:
    """Move the statements beside a loop's only inner loop into its first and last iterations, all the way down.

    for i: {S; for k: T; U}   ->   for i: for k: {if first: S; T; if last: U}
    """
    loop = band(nest.loop(name))[-1]
    inner = [node for node in loop.body if isinstance(node, Loop)]
    if not inner:
        return nest
    if len(inner) > 1:
        raise nest.refusal(f"{loop.name} holds more than one loop")
    [target] = inner
    moved = checked(sunk(nest, target.name), f"sink({target.name})", nest.statements_in(name))
    return sink(replace(moved, steps=nest.steps), target.name)


def sunk(nest: Nest, name: str) -> Nest:
    """Move all that stands beside a loop into its first and last iterations, without the check."""
    target, around = nest.loop(name), nest.around(name)
    loop = nest.loop(around[-1])
    values, _ = scan(nest.iterations_of(name), name)
    if not isinstance(values.first, Affine) or not isinstance(values.last, Affine):
        raise nest.refusal(f"the loop {target.name} has several bounds")
    position = loop.body.index(target)
    before, after = loop.body[:position], loop.body[position + 1 :]
    runs = at_least(values.last, values.first)
    last = values.last
    if after and runs.names.isdisjoint(around) and (runs & nest.known).possible:
        nest = replace(nest, assumed=nest.assumed & runs)
    elif after:
        last += 1

    def at(nodes: Sequence[Node], value: Affine) -> tuple[Node, ...]:
        return map_leaves(nodes, lambda leaf: replace(leaf, domain=leaf.domain & equal(target.name, value)))

    body = (*at(before, values.first), *target.body, *at(after, last))
    return nest.replacing(loop.name, replace(loop, body=(replace(target, body=body),)))

"""Giving each contraction in a loop a nest of its own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.contractions.finding import Roles, roles_of
from loopwright.recipes.automatic.shapes import temporaries
from loopwright.transform.legality import Placed, checked, depends
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import distributed
from loopwright.transform.tree import Node, loops, map_leaves


def isolated(nest: Nest, name: str) -> tuple[Nest, list[str]]:
    """The loop distributed, in an order that dependences allow, and the loops that take its place.

    for i: for j: {t = 0; for k: {S; t += x}; c[i][j] = t}   ->   for i: for j: {t = 0; for k: t += x; c[i][j] = t};  S
    """
    inside = nest.leaves_in(name)
    groups = _in_order(nest, name, _groups(nest, name, inside))
    if len(groups) == 1:
        return nest, [name]
    loop, around = nest.loop(name), nest.around(name)

    def only(group: Sequence[Placed]) -> tuple[Node, ...]:
        return map_leaves(loop.body, lambda leaf: leaf if any(leaf is member for member, _ in group) else None)

    sorted_out = nest.replacing(name, replace(loop, body=tuple(node for group in groups for node in only(group))))
    split = distributed(sorted_out, name, list(accumulate(map(len, groups[:-1]))))
    split = checked(split, f"distribute({name})", nest.statements_in(name))
    parts = (each.name for each, outer in loops(split.tree) if outer == around)
    return split, [part for part in parts if part == name or part not in nest.names]


def _groups(nest: Nest, name: str, inside: Sequence[Placed]) -> list[list[Placed]]:
    """A contraction keeps the statements that start or finish its sums. Others stay with their neighbours."""
    castings = {k: found[0] for k, placed in enumerate(inside) if (found := roles_of(nest, name, placed))}
    owners = {k: k for k in castings}
    for main, roles in castings.items():
        path, shared = inside[main][1], temporaries(nest, inside[main])
        beside = [k for k, (_, p) in enumerate(inside) if len(p) < len(path) and p == path[: len(p)]]
        while joining := [
            k
            for k in beside
            if k not in owners
            and (shared & temporaries(nest, inside[k]) or _rides_along(inside[k], inside[main], roles))
        ]:
            owners |= dict.fromkeys(joining, main)
            shared = shared.union(*(temporaries(nest, inside[k]) for k in joining))
    for k, placed in enumerate(inside):
        if k not in owners:
            follows = k and owners[k - 1] not in castings
            stays = follows and (
                inside[k - 1][1] == placed[1] or temporaries(nest, inside[k - 1]) & temporaries(nest, placed)
            )
            owners[k] = owners[k - 1] if stays else k
    return [
        [p for k, p in enumerate(inside) if owners[k] == owner]
        for owner in dict.fromkeys(map(owners.get, range(len(inside))))
    ]


def _rides_along(placed: Placed, main: Placed, roles: Roles) -> bool:
    """It sets or finishes the very result, and all sums of a block start and end together."""
    leaf, path = placed
    own = (leaf.here(element) for element in leaf.statement.elements if element.array == roles.result.array)
    constraints = (constraint.value.names for piece in main[0].domain.pieces for constraint in piece)
    return (
        set(own) == {roles.result}
        and set(roles.block) <= set(path)
        and all(operand.array != roles.result.array for operand in roles.operands)
        and all(
            names.isdisjoint(roles.sums) or names.isdisjoint(names_in(roles.result) & set(path))
            for names in constraints
        )
    )


def _in_order(nest: Nest, name: str, groups: list[list[Placed]]) -> list[list[Placed]]:
    """Each group comes after those that it depends on. Those that depend on each other become one."""
    around, every = nest.around(name), range(len(groups))
    needs = [
        {k for k in every if k == own or any(depends(nest, a, b, around) for a in groups[k] for b in groups[own])}
        for own in every
    ]
    for through in every:
        needs = [found | needs[through] if through in found else found for found in needs]
    ordered: list[list[Placed]] = []
    done: set[int] = set()
    while ready := [k for k in every if k not in done and all(k in needs[other] for other in needs[k] - done)]:
        cycle = needs[ready[0]] - done
        ordered.append([placed for k in sorted(cycle) for placed in groups[k]])
        done |= cycle
    return ordered

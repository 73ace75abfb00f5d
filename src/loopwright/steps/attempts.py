"""Trying the several ways there are to take one step, on nests of any shape."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Concatenate, ParamSpec

from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.names import Names
from loopwright.steps.naming import MAX_NUMBER
from loopwright.transform.legality import Violation, checked
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import copied, sunk
from loopwright.transform.rewrites.regroup import operator_of
from loopwright.transform.tree import Leaf, Loop, Node, leaves, map_leaves

Arguments = ParamSpec("Arguments")
MAY_REGROUP = "--reassociate allows the sum to be regrouped"


def force(
    step: Callable[Concatenate[Nest, Arguments], Nest], nest: Nest, /, *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Nest:
    """Take a step although dependences forbid it. They stay overruled, and only runs check the result.

    interchange(nest, "i", "j") is refused   ->   force(interchange, nest, "i", "j")
    """
    while True:
        try:
            return step(nest, *args, **kwargs)
        except Violation as violation:
            dependence = violation.dependence
            if dependence.name in nest.waived:
                raise
            note = f"forced past the {dependence.describe(nest.known)}"
            nest = replace(nest, waived=nest.waived | {dependence.name}, unproved=(*nest.unproved, note))


def regrouping(
    step: Callable[Concatenate[Nest, Arguments], Nest], nest: Nest, /, *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Nest:
    """Take a step, and under `--reassociate` let it change the order of a sum's terms."""
    while True:
        try:
            return step(nest, *args, **kwargs)
        except Violation as violation:
            dependence = violation.dependence
            (total, other), statement = dependence.elements, dependence.source
            is_sum = statement is dependence.sink and total == other and operator_of(statement.body, total)
            if not is_sum or dependence.name in nest.regrouped:
                raise
            if not nest.context.reassociate:
                violation.way_out = MAY_REGROUP
                raise
            nest = replace(nest, regrouped=nest.regrouped | {dependence.name}).noting(f"regroup({total.array})")


def proved(nest: Nest, step: str) -> Nest:
    """`nest` with `step` noted, if all of it gives the original's answer."""
    if any(_magnitude(counter) > MAX_NUMBER for leaf, _ in leaves(nest.tree) for counter in leaf.counters):
        raise nest.refusal(f"cannot {step}: the sizes and factors so far multiply to more than {MAX_NUMBER}")
    return checked(nest, step, frozenset(nest.model.statements))


def _magnitude(value: Affine) -> int:
    sizes = (1 if isinstance(atom, str) else atom.divisor * _magnitude(atom.numerator) for atom, _ in value.terms)
    return max((size * abs(factor) for size, (_, factor) in zip(sizes, value.terms, strict=True)), default=1)


def first_legal(ways: Iterable[Callable[[], Nest]]) -> Nest:
    """If all are refused, the first dependence that stood in the way is the reason."""
    refusals: list[Refusal] = []
    for way in ways:
        try:
            return way()
        except Refusal as refusal:
            refusals.append(refusal)
    raise next((refusal for refusal in refusals if isinstance(refusal, Violation)), refusals[0])


def span_of(nest: Nest, names: Sequence[str]) -> list[str]:
    """The loops from the outermost of `names` to the innermost."""
    top, bottom = (extreme(names, key=lambda name: len(nest.around(name))) for extreme in (min, max))
    return [*nest.around(bottom), bottom][len(nest.around(top)) :]


def when_perfect(nest: Nest, names: Sequence[str], step: Callable[[Nest], Nest]) -> Nest:
    """Take a step that needs these loops perfectly nested, and that checks its result.

    What stands between them is moved into the innermost, or else into loops of its own.
    """
    chain = span_of(nest, names)
    beside = [node for name in chain[:-1] for node in nest.loop(name).body if not _is_in(node, chain)]
    if not beside:
        return step(nest)
    ways = [_apart, _sunk] if any(isinstance(node, Loop) for node in beside) else [_sunk, _apart]
    return first_legal(partial(lambda way: step(way(nest, chain)), way) for way in ways)


def _is_in(node: Node, chain: Sequence[str]) -> bool:
    return isinstance(node, Loop) and node.name in chain


def _sunk(nest: Nest, chain: Sequence[str]) -> Nest:
    for name in chain[1:]:
        if len(nest.loop(nest.around(name)[-1]).body) > 1:
            nest = sunk(nest, name)
    return nest


def _apart(nest: Nest, chain: Sequence[str]) -> Nest:
    top, names = nest.loop(chain[0]), Names(nest.names)
    inside = list(leaves([top]))
    own = [position for position, (_, path) in enumerate(inside) if chain[-1] in path]

    def part(positions: range) -> tuple[Node, ...]:
        numbers: Iterator[int] = iter(range(len(inside)))

        def keep(leaf: Leaf) -> Leaf | None:
            return leaf if next(numbers) in positions else None

        return map_leaves([top], keep)

    before, after = part(range(own[0])), part(range(own[-1] + 1, len(inside)))
    before, after = (tuple(copied(node, names) for node in side) for side in (before, after))
    return nest.replacing(top.name, *before, *part(range(own[0], own[-1] + 1)), *after)

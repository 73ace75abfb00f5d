"""CHiLL's view of a nest: statements by number, and loops by level.

A leaf's `notes` are its statement's number, and then the values of CHiLL's counters.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO
from loopwright.ir.errors import Span
from loopwright.ir.region import Passage
from loopwright.ir.stmt import Declare, While
from loopwright.ir.walk import find
from loopwright.steps.naming import require_model
from loopwright.transform.marks import Unroll
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, leaves, map_leaves

Place = tuple[int, int]


def numbered(nest: Nest) -> tuple[Nest, int]:
    """With the number of statements that its source has."""
    require_model(nest)
    model, text = nest.model, nest.context.text
    own = [_place(each.span) for each in model.statements if not each.keeps_last_value]
    found = list(_statements(text.passages, set(own)) if text else dict.fromkeys(own, True).items())
    places, numbers = [place for place, _ in found], list(accumulate((counts for _, counts in found), initial=0))

    def number_at(place: Place) -> int:
        return numbers[bisect_right(places, place) - 1]

    if min(own) < places[0] or len(set(places)) < len(places) or any(a > b for a, b in pairwise(map(number_at, own))):
        raise nest.refusal("the statements cannot be numbered, since some come from a macro or another function")

    def noted(leaf: Leaf) -> Leaf:
        statement = leaf.statement
        number = number_at(_place(statement.span))
        values = ((name, model.variables[name]) for name in statement.counters if name in model.variables)
        upwards = (value if value.coefficient(name) > 0 else -value for name, value in values)
        return replace(leaf, notes=(Affine.of(number), *(each.substitute(leaf.binding) for each in upwards)))

    return changed(nest, noted), numbers[-1]


def _place(span: Span) -> Place:
    return span.line, span.column


def _statements(passages: Sequence[Passage], starts: Collection[Place]) -> Iterator[tuple[Place, bool]]:
    """Each with whether it counts. A branch on data counts as one, and a loop only by what is in it."""
    for passage in passages:
        if passage.inner and (_place(passage.span) not in starts or any(find(passage.code, While))):
            yield _place(passage.span), False
            yield from (each for run in passage.inner for each in _statements(run, starts))
        else:
            yield _place(passage.span), not all(isinstance(each, Declare) for each in passage.code)


def changed(nest: Nest, change: Callable[[Leaf], Leaf], within: str | None = None) -> Nest:
    if within:
        return nest.replacing(within, *map_leaves([nest.loop(within)], change))
    return replace(nest, tree=map_leaves(nest.tree, change))


def number_of(leaf: Leaf) -> int:
    return leaf.notes[0].constant


def numbers_in(nest: Nest, name: str | None = None) -> list[int]:
    return sorted({number_of(leaf) for leaf, _ in (nest.leaves_in(name) if name else leaves(nest.tree))})


def levels(nest: Nest, path: Sequence[str]) -> list[str]:
    """The copies that unrolling makes are no level."""
    return [name for name in path if not (nest.loop(name).has(Unroll) and "_copy" in name)]


def loops_around(nest: Nest, number: int) -> list[str]:
    own = (path for leaf, path in leaves(nest.tree) if number_of(leaf) == number)
    return levels(nest, next(own, ()))


def loops_for(nest: Nest, number: int) -> list[str]:
    """A shallow statement also lies in the loops that follow it, or else in those before it."""
    around = loops_around(nest, number)
    inside = nest.leaves_in(around[-1]) if around else list(leaves(nest.tree))
    place = next((at for at, (leaf, _) in enumerate(inside) if number_of(leaf) == number), len(inside))
    near = (levels(nest, path) for _, path in [*inside[place:], *reversed(inside[:place])])
    if not (deeper := next((path for path in near if len(path) > len(around)), None)):
        return around
    return max((levels(nest, path) for _, path in nest.leaves_in(deeper[len(around)])), key=len)


def completed(nest: Nest) -> Nest:
    """A leaf that a step has added belongs to the statement before it."""
    last: list[Leaf] = []

    def noted(leaf: Leaf) -> Leaf:
        last.append(leaf if leaf.notes else replace(leaf, notes=last[-1].notes[:1] if last else (ZERO,)))
        return last[-1]

    return changed(nest, noted)

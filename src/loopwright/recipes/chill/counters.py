"""The values that CHiLL's counters would have. Ours count from 0 within a tile, and in steps of 1."""

from collections.abc import Mapping
from dataclasses import replace

from loopwright.analysis.formula import TRUE, Formula, equal
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO
from loopwright.recipes.chill.numbering import changed, levels
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Loop, map_leaves


def value_of(nest: Nest, name: str) -> Affine:
    """It is a multiple of the loop's counter, plus something that the loop does not change."""
    for leaf, path in nest.leaves_in(name):
        copies = dict.fromkeys({*path} - {*levels(nest, path)}, ZERO)
        for value in (each.substitute(copies) for each in leaf.notes[1:]):
            rest = value - Affine.of(name) * value.coefficient(name)
            if name in value.names and rest.names.isdisjoint(path[path.index(name) :]):
                return value
    raise nest.refusal(f"the value of the counter of {name} cannot be told here")


def recounted(leaf: Leaf, values: Mapping[str, Affine], old: Mapping[str, Affine], within: Formula = TRUE) -> Leaf:
    """With new counters, which are CHiLL's, in place of those that had these `values`."""
    kept = tuple(each for each in leaf.notes[1:] if each not in values.values())
    moved = replace(leaf, notes=(leaf.notes[0], *kept)).substitute(old, within)
    return replace(moved, notes=(moved.notes[0], *map(Affine.of, old), *moved.notes[1:]))


def solved(name: str, value: Affine) -> tuple[Affine, Formula]:
    """The old counter, once `value` is the new one, and where it has one."""
    factor = value.coefficient(name)
    old = (Affine.of(name) - value.substitute({name: ZERO})) * (1 if factor > 0 else -1) // abs(factor)
    return old, equal(name, value.substitute({name: old}))


def as_chill_counts(nest: Nest, name: str) -> Nest:
    """The order stays."""
    if (value := value_of(nest, name)) == Affine.of(name):
        return nest
    old, exact = solved(name, value)
    return changed(nest, lambda leaf: recounted(leaf, {name: value}, {name: old}, exact), name)


def noting(nest: Nest, name: str, value: Affine) -> Nest:
    """`value` is that of a new loop."""
    return changed(nest, lambda leaf: replace(leaf, notes=(*leaf.notes, value)), name)


def with_dummy(nest: Nest, name: str) -> Nest:
    """A loop of one iteration around another, which keeps the levels as CHiLL counts them."""
    counter = nest.fresh("level")
    body = map_leaves([nest.loop(name)], lambda leaf: leaf.substitute({}, equal(counter, 0)))
    return noting(nest.replacing(name, Loop(counter, body)), counter, Affine.of(counter))

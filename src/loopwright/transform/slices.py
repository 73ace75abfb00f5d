"""A part of a nest's iterations, for telling quickly how fast a variant of a long call is."""

from dataclasses import replace

from loopwright.analysis.bounds import scan
from loopwright.analysis.formula import at_least, some
from loopwright.ir.affine import Affine
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, map_leaves

PARTS = 8


def sliced(nest: Nest) -> Nest:
    """The same order of work, for only the first values of the original's outermost counters.

    What it computes is of no use. Refuses where such a counter's bounds are not simple.
    """
    ends: dict[str, Affine] = {}
    for counter in {statement.counters[0] for statement in nest.model.statements if statement.counters}:
        within = (each for each in nest.model.statements if each.counters[:1] == (counter,))
        values, _ = scan(some(each.domain.exists(each.counters[1:]) for each in within), counter)
        if not (isinstance(values.first, Affine) and isinstance(values.last, Affine)):
            raise nest.refusal(f"the bounds of {counter} are not simple enough to take a part of it")
        ends[counter] = values.first * (PARTS - 1) + values.last

    def shortened(leaf: Leaf) -> Leaf:
        if not leaf.counters:
            return leaf
        return replace(leaf, domain=leaf.domain & at_least(ends[leaf.statement.counters[0]], leaf.counters[0] * PARTS))

    return replace(
        nest,
        tree=map_leaves(nest.tree, shortened),
        steps=(*nest.steps, "slice") if nest.steps or not nest.versions else (),
        earlier=tuple(map(sliced, nest.earlier)),
        general=nest.general and sliced(nest.general),
    )
